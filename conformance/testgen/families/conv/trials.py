"""Turns a convolution's problem into tensors, arguments and an expected D."""

from collections.abc import Sequence
from itertools import accumulate
from operator import mul

import numpy as np

from conformance.buffers import Buffer
from conformance.elements import Element
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.kernel import labelled, spell
from conformance.layouts import Layout
from conformance.reference import casts
from conformance.reference.casts import Values
from conformance.reference.families.conv import ConvSum, Geometry, Operator
from conformance.reference.families.gemm import Scales
from conformance.testgen.combination_problems import Strides
from conformance.testgen.families.conv.problems import ConvProblem
from conformance.testgen.gemms.drawing import Drawing
from conformance.testgen.gemms.problems import linear_epilogue
from conformance.testgen.operands.destination import (
    destination_trial,
    extended,
    source_and_destination,
    with_strides,
)
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.trial import Trial

# In accesses, from the innermost stride outwards. They all differ.
_PADDING = {"A": (1, 4, 7, 9), "B": (3, 6, 8, 10)}
_SPATIAL = ("image", "window", "output", "padding", "stride", "dilation")


def conv_trial(gemm: GemmKernel, problem: ConvProblem, random: np.random.Generator) -> Trial:
    geometry = problem.geometry
    a_shape, b_shape, d_shape = geometry.tensors

    def from_matrices(a: Values, b: Values, scales: Scales | None) -> ConvSum:
        a = a[0].T if geometry.operator is Operator.WGRAD else a
        b = b[0].T if geometry.operator is Operator.FPROP else b
        return ConvSum(gemm.accumulator, a.reshape(a_shape), b.reshape(b_shape), geometry)

    reference, expectation = Drawing(gemm, problem, random, from_matrices, linear_epilogue(gemm)).draw()
    matrix = MatrixLayout(gemm.output, Layout.ROW_MAJOR, gemm.alignment[2], problem.shape("C"))
    c, d = source_and_destination(problem, matrix, matrix)
    if "D" in problem.packed:
        d = with_strides("D", matrix, Strides.PACKED)
        c = d if problem.in_place else c
    trial = destination_trial(problem, reference, expectation, (c, d), gemm.output_tile)

    strides = {
        "A": _operand_strides(gemm, problem, "A"),
        "B": _operand_strides(gemm, problem, "B"),
        **{name: _output_strides(geometry, d_shape, layout) for name, layout in (("C", c), ("D", d))},
    }
    operands = {
        "A": _tensor("A", gemm.a, gemm.alignment[0], reference.operands["A"], strides["A"]),
        "B": _tensor("B", gemm.b, gemm.alignment[1], reference.operands["B"], strides["B"]),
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
    return extended(trial, operands, arguments, shown)


def _operand_strides(gemm: GemmKernel, problem: ConvProblem, name: str) -> tuple[int, ...]:
    """From the innermost outwards, as CUTLASS numbers them."""
    index = "AB".index(name)
    access = 0 if problem.strides is Strides.PACKED or name in problem.packed else gemm.alignment[index]
    strides, stride = [], 1
    for extent, padding in zip(problem.geometry.tensors[index][:0:-1], _PADDING[name], strict=False):
        stride = stride * extent + padding * access
        strides.append(stride)
        access *= name in problem.uneven
    return tuple(strides)


def _output_strides(geometry: Geometry, shape: Sequence[int], matrix: MatrixLayout) -> tuple[int, ...]:
    """The epilogue writes a matrix, so only the stride between its rows is free."""
    if geometry.operator is Operator.WGRAD:
        return *accumulate(shape[:1:-1], mul), matrix.leading_dimension
    return tuple(accumulate(shape[-2:0:-1], mul, initial=matrix.leading_dimension))


def _tensor(name: str, element: Element, alignment: int, values: Values, strides: Sequence[int]) -> Buffer:
    offsets = np.indices(values.shape[:-1]).reshape(len(strides), -1).T @ strides[::-1]
    lines = casts.encode(element, values.reshape(1, len(offsets), -1))
    return Buffer(name, lines, offsets * element.bits // 8, alignment * element.bits // 8)
