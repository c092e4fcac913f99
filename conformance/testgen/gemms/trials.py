"""Turns a GEMM problem into buffers, arguments and an expected D."""

from dataclasses import replace

from conformance.kernels.gemm_base import GemmKernel
from conformance.reference.epilogues import Combination
from conformance.reference.expectation import Expectation
from conformance.testgen.gemms.problems import GemmProblem
from conformance.testgen.operands.destination import (
    destination_trial,
    extended,
    source_and_destination,
    with_strides,
)
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.trial import Trial


def gemm_trial(
    kernel: GemmKernel, problem: GemmProblem, reference: Combination, expectation: Expectation
) -> Trial:
    """Returns the trial that holds A, B, C and D, their strides, and the problem's modes."""
    layouts = _layouts(kernel, problem)
    source = layouts["C"] if kernel.source_type else None
    trial = destination_trial(problem, reference, expectation, (source, layouts["D"]), kernel.output_tile)
    operands = {
        name: layout.input(
            name, layout.poison() if problem.spare_k else layout.encode(reference.operands[name])
        )
        for name, layout in layouts.items()
        if name in "AB"
    }
    strides = {f"ld{name.lower()}": layout.leading_dimension for name, layout in layouts.items()}
    batch_strides = {f"stride_{name.lower()}": layout.batch_stride for name, layout in layouts.items()}
    shown = {
        **problem.unusual_modes,
        **strides,
        **(batch_strides if problem.batch > 1 else {}),
    }
    return extended(trial, operands, {**strides, **batch_strides, **problem.modes}, shown)


def _layouts(kernel: GemmKernel, problem: GemmProblem) -> dict[str, MatrixLayout]:
    shape, layouts = replace(problem, k=problem.k + problem.spare_k).shape, kernel.layouts
    a = MatrixLayout(kernel.a, layouts.a, kernel.alignment[0], shape("A"))
    b = MatrixLayout(kernel.b, layouts.b, kernel.alignment[1], shape("B"))
    c, d = source_and_destination(
        problem,
        MatrixLayout(
            kernel.source_type or kernel.output, layouts.output, kernel.source_alignment, shape("C")
        ),
        MatrixLayout(
            kernel.output, layouts.output, kernel.alignment[2], (problem.batch, problem.m, problem.n)
        ),
    )
    return {
        "A": with_strides("A", a, problem.strides),
        "B": with_strides("B", b, problem.strides),
        "C": c,
        "D": d,
    }
