"""Turns a convolution's problem into tensors, arguments and an expected D."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from conformance.buffers import Buffer
from conformance.elements import Element
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.kernel import labelled, spell
from conformance.layouts import Layout
from conformance.reference import casts
from conformance.reference.casts import Values
from conformance.reference.families.conv import ConvSum, Operator
from conformance.reference.families.gemm import Scales
from conformance.testgen.combination_problems import Strides
from conformance.testgen.families.conv.sizes import ConvProblem
from conformance.testgen.gemms.drawing import Drawing
from conformance.testgen.gemms.problems import linear_epilogue
from conformance.testgen.operands.destination import (
    destination_trial,
    extended,
)
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.operands.misalignment import with_misaligned_pointer
from conformance.testgen.problem import Limit
from conformance.testgen.trial import Trial

# In accesses, from the innermost stride outwards. They all differ.
_PADDING = {"A": (1, 4, 7, 9), "B": (3, 6, 8, 10), "C": (2, 11, 13, 15), "D": (5, 12, 14, 16)}
# The largest power of two that the 2.x API's 32-bit strides hold.
_FAR_STRIDE = 2**30
_SPATIAL = ("image", "window", "output", "padding", "stride", "dilation")


def conv_trial(gemm: GemmKernel, problem: ConvProblem, random: np.random.Generator) -> Trial:
    geometry = problem.geometry
    a_shape, b_shape, d_shape = geometry.tensors

    def from_matrices(a: Values, b: Values, scales: Scales | None) -> ConvSum:
        a = a[0].T if geometry.operator is Operator.WGRAD else a
        b = b[0].T if geometry.operator is Operator.FPROP else b
        return ConvSum(gemm.accumulator, a.reshape(a_shape), b.reshape(b_shape), geometry)

    reference, expectation = Drawing(gemm, problem, random, from_matrices, linear_epilogue(gemm)).draw()
    shapes = dict(zip("ABCD", (a_shape, b_shape, d_shape, d_shape), strict=True))
    strides = {name: _strides(gemm, problem, name, shape) for name, shape in shapes.items()}
    if problem.in_place:
        strides["C"] = strides["D"]
    # The stride between the rows of the matrix that an epilogue writes.
    rows = -1 if geometry.operator is Operator.WGRAD else 0
    matrix = MatrixLayout(gemm.output, Layout.ROW_MAJOR, gemm.alignment[2], problem.shape("C"))
    c, d = (replace(matrix, leading_dimension=strides[name][rows]) for name in "CD")
    trial = destination_trial(problem, reference, expectation, (c, d), gemm.output_tile)
    placed = {
        buffer: _as_tensor(buffer, gemm.output, d_shape, strides[buffer.name])
        if buffer.name in shapes
        else buffer
        for buffer in trial.buffers.values()
    }
    trial = replace(trial, buffers={name: placed[buffer] for name, buffer in trial.buffers.items()})
    operands = {
        name: _as_tensor(
            Buffer.whole(
                name, casts.encode(element, reference.operands[name]), alignment * element.bits // 8
            ),
            element,
            shapes[name],
            strides[name],
        )
        for name, element, alignment in zip("AB", (gemm.a, gemm.b), gemm.alignment, strict=False)
    }
    counts = {name: getattr(geometry, name) for name in ("images", "channels", "filters", "flipped")}
    counts["derives_output"] = problem.derives_output
    arguments = counts | {"ldc": c.leading_dimension, "ldd": d.leading_dimension}
    for name in _SPATIAL:
        arguments |= labelled(name, getattr(geometry, name), "dhw"[-len(geometry.image) :])
    for name, steps in strides.items():
        arguments |= {f"{name}_stride{axis}": step for axis, step in enumerate(steps)}
    shown = {
        **counts,
        **{name: spell(getattr(geometry, name)) for name in _SPATIAL},
        **{f"strides_{name.lower()}": spell(steps, ",") for name, steps in strides.items()},
    }
    trial = extended(trial, operands, arguments, shown)
    return with_misaligned_pointer(trial, problem.misaligned) if problem.outside is Limit.POINTER else trial


def _strides(gemm: GemmKernel, problem: ConvProblem, name: str, shape: Sequence[int]) -> tuple[int, ...]:
    """From the innermost outwards, as CUTLASS numbers them. Unless it is `uneven`, one of them is padded."""
    is_input = name in "AB"
    alignment = gemm.alignment["AB".index(name) if is_input else 2]
    is_packed = problem.strides is Strides.PACKED or name in problem.packed
    free = len(shape) - 2 if problem.geometry.operator is Operator.WGRAD and not is_input else 0
    strides, stride = list[int](), 1
    for axis, (extent, padding) in enumerate(zip(shape[:0:-1], _PADDING[name], strict=False)):
        stride = stride * extent + -stride * extent % alignment
        if not is_packed and (axis == free or name in problem.uneven):
            stride += padding * alignment
        if (axis, name, problem.outside) == (free, problem.misaligned, Limit.LEADING_DIMENSION):
            stride += alignment // 2
        strides.append(stride)
    strides[-1] += _FAR_STRIDE * (name in problem.far)
    return tuple(strides)


def _as_tensor(buffer: Buffer, element: Element, shape: Sequence[int], strides: Sequence[int]) -> Buffer:
    """The same payload, with a line for the channels of each pixel or tap."""
    offsets = np.indices(shape[:-1]).reshape(len(strides), -1).T @ strides[::-1] * element.bits // 8
    windows = shape[0] if strides[-1] >= _FAR_STRIDE else 1
    lines = buffer.lines.reshape(windows, len(offsets) // windows, -1)
    window_stride = strides[-1] * element.bits // 8 * (windows > 1)
    return replace(buffer, lines=lines, line_offsets=offsets[: lines.shape[1]], window_stride=window_stride)
