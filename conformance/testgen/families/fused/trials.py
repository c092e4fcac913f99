"""Adds the tensors of a fusion to a GEMM's trial."""

from dataclasses import replace

import numpy as np

from conformance.buffers import Buffer
from conformance.elements import Element
from conformance.fusions import INPUTS, OUTPUTS, REDUCTIONS, Node, Op
from conformance.kernels.families.fused.kernel import FusedGemm
from conformance.layouts import Layout
from conformance.reference.comparison import Output
from conformance.reference.expectation import Expectation
from conformance.reference.families.fused import Fused, sums_along_k
from conformance.testgen.combination_problems import Strides
from conformance.testgen.families.fused.problems import FusedProblem
from conformance.testgen.operands.destination import with_strides
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.trial import Trial

# In accesses, between the vectors of two batches.
_VECTOR_PADDING = 3


def with_tensors(kernel: FusedGemm, problem: FusedProblem, fused: Fused, trial: Trial) -> Trial:
    """`trial` holds A, B, C and D."""
    for node in kernel.tree.having(*INPUTS):
        values = np.asarray(fused.inputs[node.tensor])
        layout = _layout_of(kernel, problem, node, values.shape)
        trial = _with_buffer(trial, layout.input(node.tensor, layout.encode(values)), layout)
        trial = replace(trial, operands={**trial.operands, node.tensor: values})
    for node in kernel.tree.having(*OUTPUTS):
        expectation = fused.expectations[node.tensor]
        layout = _layout_of(kernel, problem, node, expectation.ideal.shape)
        identity = None
        if kernel.api == 2 and node.op in REDUCTIONS:
            # These combine with what is there by atomics, whose order can change an inexact sum.
            identity = -np.inf if node.op in (Op.ROW_MAX, Op.COLUMN_MAX) else 0
            trial = trial if expectation.is_exact else replace(trial, launches=1)
        trial = _with_output(kernel, trial, node.tensor, expectation, layout, identity)
    if operand := kernel.fuser.summed_operand:
        values = np.broadcast_to(fused.sum.operands[operand], (problem.batch, *problem.shape(operand)[1:]))
        sums = sums_along_k(values, 2 if operand == "A" else 1, kernel.output, problem.slices)
        layout = _vector(kernel.output, 1, sums.ideal.shape, is_padded=problem.strides is not Strides.PACKED)
        trial = _with_output(kernel, trial, "sums", sums, layout)
    return trial


def _layout_of(kernel: FusedGemm, problem: FusedProblem, node: Node, shape: tuple[int, ...]) -> MatrixLayout:
    assert node.element
    batches, rows, columns = shape
    alignment = kernel.alignment_of(node)
    if all(node.op.varies):
        matrix = MatrixLayout(node.element, kernel.layouts.output, alignment, (batches, rows, columns))
        return with_strides(node.op.value, matrix, problem.strides)
    # The host code fills a reduction's output from its first element to its last, so it has no gaps.
    is_padded = problem.strides is not Strides.PACKED and node.op not in REDUCTIONS
    return _vector(node.element, alignment, shape, is_padded)


def _vector(element: Element, alignment: int, shape: tuple[int, ...], is_padded: bool) -> MatrixLayout:
    batches, rows, columns = shape
    length = rows * columns
    stride = length + -length % alignment + is_padded * _VECTOR_PADDING * alignment
    layout = Layout.ROW_MAJOR if rows == 1 else Layout.COLUMN_MAJOR
    return MatrixLayout(element, layout, alignment, (batches, rows, columns), length, stride * (batches > 1))


def _with_buffer(trial: Trial, buffer: Buffer, layout: MatrixLayout) -> Trial:
    strides = {f"ld{buffer.name}": layout.leading_dimension, f"stride_{buffer.name}": layout.batch_stride}
    return replace(trial, buffers=trial.buffers | {buffer.name: buffer}, arguments=trial.arguments | strides)


def _with_output(
    kernel: FusedGemm,
    trial: Trial,
    name: str,
    expectation: Expectation,
    layout: MatrixLayout,
    before: float | None = None,
) -> Trial:
    """Without `before` it starts as poison."""
    tile = kernel.gemm.output_tile
    lines = layout.poison() if before is None else layout.encode(np.full(layout.shape, before))
    buffer = layout.output(name, lines, min(layout.line_count, tile[layout.layout is Layout.COLUMN_MAJOR]))
    output = Output(name, expectation, layout.decode, tile, layout=layout.layout)
    return replace(_with_buffer(trial, buffer, layout), outputs=(*trial.outputs, output))
