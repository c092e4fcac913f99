"""The problems that every GEMM runs. They follow from the kernel's tile, stages and declared alignment."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import cycle

from conformance.elements import f16
from conformance.kernels.gemm_base import GemmKernel
from conformance.testgen.problem import Axis, Data, GemmProblem, Strides
from conformance.testgen.value_problems import (
    arithmetic_of,
    scalar_problems,
    value_problems,
    with_real_values,
    with_scalars_for,
    with_unrounded_values,
)


def axes(kernel: GemmKernel) -> tuple[Axis, Axis, Axis]:
    m, n, k = map(Axis, (*kernel.output_tile, kernel.tile[2]), kernel.extent_steps)
    return m, n, k


def base_problem(kernel: GemmKernel) -> GemmProblem:
    """Small, and ragged in every direction."""
    m, n, k = axes(kernel)
    return GemmProblem("", m.extent(1, 1), n.extent(0.5, 1), k.extent(1, 1))


def with_common_problems(kernel: GemmKernel, stages: int, own: Iterable[GemmProblem]) -> list[GemmProblem]:
    """What every GEMM must get right, and after that the problems that belong to its API."""
    base, (m, n, k) = base_problem(kernel), axes(kernel)
    every = [
        *_extents(base, m, n, k, stages),
        *scalar_problems(base),
        *_strides(base, m, n),
        *value_problems(base, arithmetic_of(kernel)),
        *_sums(base, k, kernel),
        *own,
    ]
    return [with_scalars_for(kernel, problem) for problem in every if _applies(problem, kernel)]


def _applies(problem: GemmProblem, kernel: GemmKernel) -> bool:
    if kernel.custom_epilogue and (problem.parallel or problem.data in (Data.ROUNDING, Data.SATURATING)):
        # No reduction kernel has that epilogue, and its results need not have ties or reach D's limits.
        return False
    if problem.in_place:
        return kernel.source_type == kernel.output
    return bool(kernel.source_type) or not (problem.nan_in_c or problem.alpha == 0)


def _extents(base: GemmProblem, m: Axis, n: Axis, k: Axis, stages: int) -> Iterator[GemmProblem]:
    yield GemmProblem("one whole tile", m.tile, n.tile, k.tile, strides=Strides.PACKED)
    yield GemmProblem("the smallest legal", m.step, n.step, k.step, strides=Strides.PACKED)
    yield GemmProblem("several tiles", m.extent(2, 1), n.extent(1, 3), k.extent(2, 1), strides=Strides.PACKED)
    edges = cycle(
        [
            (m.extent(1, -1), n.extent(1, 1)),
            (m.extent(1, 1), n.extent(1, -1)),
            (m.step, n.extent(2, 1)),
            (m.extent(1, -1), n.extent(1, -1)),
            (m.extent(2), n.step),
        ]
    )
    depths = {
        "K below one tile": k.extent(1, -1),
        "the smallest K": k.step,
        "K just short of the stages": k.extent(stages, -1),
        "K that fills the stages": k.extent(stages),
        "K just past the stages": k.extent(stages, 1),
        "K that wraps the stages twice": k.extent(2 * stages + 0.5, 1),
    }
    for (purpose, depth), (rows, columns) in zip(depths.items(), edges, strict=False):
        yield GemmProblem(purpose, rows, columns, depth)
    yield replace(base, purpose="K of 0", k=0)
    yield replace(base, purpose="K of 0 in larger operands", k=0, spare_k=k.extent(stages))


def _strides(base: GemmProblem, m: Axis, n: Axis) -> Iterator[GemmProblem]:
    yield replace(base, purpose="batches", batch=3)
    yield replace(base, purpose="batches that share A and C", batch=2, shared="AC", alpha=-1, beta=1)
    yield replace(base, purpose="batches that share B", batch=2, shared="B", strides=Strides.PACKED)
    # Each far line takes a page of its own on a GPU, so there are few.
    few = replace(base, m=max(m.step, 16) + m.step, n=max(n.step, 8) + n.step)
    yield replace(few, purpose="lines gigabytes apart", strides=Strides.FAR_LINES)
    yield replace(few, purpose="batches gigabytes apart", batch=3, strides=Strides.FAR_BATCHES)


def _sums(base: GemmProblem, k: Axis, kernel: GemmKernel) -> Iterator[GemmProblem]:
    if 0 < kernel.fp8_span < math.inf:
        long = replace(base, k=k.extent(2048 / k.tile, 1), alpha=1, data=Data.POSITIVE)
        yield replace(long, purpose="sums that only f32 holds")
    if not kernel.result_type.is_integer:
        yield real_problem(kernel)
        if kernel.multiplier.narrows_to:
            yield with_unrounded_values(base)


def real_problem(kernel: GemmKernel) -> GemmProblem:
    # A narrow accumulator's bound grows past its result if K is long.
    depth = 64 if kernel.accumulator == f16 or kernel.fp8_span == math.inf else 256
    k = axes(kernel)[2]
    return with_real_values(replace(base_problem(kernel), k=k.extent(depth / k.tile, 1)))
