"""Turns a GEMM problem into buffers, arguments and an expected D."""

from dataclasses import replace

from conformance.buffers import Address, Buffer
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
from conformance.testgen.operands.misalignment import with_misaligned_pointer, with_misaligned_stride
from conformance.testgen.problem import Limit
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
    trial = extended(trial, operands, {**strides, **batch_strides, **problem.modes}, shown)
    if problem.outside is Limit.POINTER:
        return with_misaligned_pointer(trial, problem.misaligned)
    return _without_rows(trial) if problem.outside is Limit.EMPTY_GRID else trial


def with_pointer_arrays(kernel: GemmKernel, problem: GemmProblem, trial: Trial) -> Trial:
    """The arrays start at the second matrix and end with the first, so no stride can stand in for them."""
    order, buffers = [*range(1, problem.batch), 0], dict(trial.buffers)
    for name, element in zip("ABCD", (kernel.a, kernel.b, kernel.output, kernel.output), strict=True):
        stride = int(trial.arguments[f"stride_{name.lower()}"]) * element.bits // 8
        label, places = f"pointers_to_{name}", [Address(name, place * stride) for place in order]
        has_it = name in trial.buffers
        buffers[label] = Buffer.of_addresses(label, places) if has_it else Buffer.of_nulls(label, len(order))
    return replace(trial, buffers=buffers)


def _without_rows(trial: Trial) -> Trial:
    """D becomes an input, which must stay as it is."""
    buffers = {name: replace(buffer, writable=False) for name, buffer in trial.buffers.items()}
    description = f"m=0 {trial.description.partition(' ')[2]}"
    return replace(
        trial, description=description, arguments=trial.arguments | {"m": 0}, buffers=buffers, outputs=()
    )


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
    every = {
        "A": with_strides("A", a, problem.strides),
        "B": with_strides("B", b, problem.strides),
        "C": c,
        "D": d,
    }
    if off := every.get(problem.misaligned):
        every[problem.misaligned] = with_misaligned_stride(off, problem.outside)
    return every
