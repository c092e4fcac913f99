"""Random extents and batches for any GEMM."""

from dataclasses import replace
from math import ceil
from random import Random
from typing import TypeVar

from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.kernel import Shape
from conformance.testgen.combination_problems import SPECIAL_CLASSES, Scalars
from conformance.testgen.gemms.problems import GemmProblem, axes
from conformance.testgen.hunting.problems import extent, takes_any_extents, with_random_options

_P = TypeVar("_P", bound=GemmProblem)

MOST_STEPS = 160
"""Tiles of D times tiles of K. The CPU executor must end each problem well within the timeout."""
_MOST_ELEMENTS = 1 << 19


def random_shape(kernel: GemmKernel, random: Random, most_steps: int = MOST_STEPS) -> Shape:
    """Any one direction may be long: for a swizzle or clusters, or to wrap the stages and to be shared."""
    while True:
        reaches = (*(random.choice((1, 2, 3, 5, 10)) for _ in "mn"), random.choice((1, 3, 6, 12, 40)))
        m, n, k = (extent(axis, reach, random) for axis, reach in zip(axes(kernel), reaches, strict=True))
        fewest = steps_of(kernel, kernel.extent_steps)
        if steps_of(kernel, (m, n, k)) <= max(most_steps, fewest) and m * n <= _MOST_ELEMENTS:
            return m, n, k


def steps_of(kernel: GemmKernel, shape: Shape) -> int:
    m, n, k = (ceil(size / axis.tile) for size, axis in zip(shape, axes(kernel), strict=True))
    return m * n * max(1, k)


def varied(kernel: GemmKernel, pattern: _P, random: Random, takes_batches: bool = True) -> _P:
    """The pattern with other extents, batches, strides and scalars. The caller makes the scalars legal."""
    problem = with_random_options(pattern, random)
    has_batches = pattern.batch > 1 or (takes_batches and pattern.slices == 1 and random.random() < 0.25)
    # Scalars for each batch are listed for just so many.
    if has_batches and pattern.scalars is not Scalars.PER_BATCH:
        has_own_c = pattern.in_place or pattern.data in SPECIAL_CLASSES
        shared = random.choice(("", "", "A", "B", *(() if has_own_c else ("C", "AC", "BC"))))
        problem = replace(problem, batch=random.choice((2, 2, 3, 4, 7)), shared=shared)
    m, n, k = random_shape(kernel, random, MOST_STEPS // problem.batch)
    if takes_any_extents(pattern):
        return replace(problem, m=m, n=n, k=k if pattern.k else 0)
    wider = replace(problem, m=max(m, pattern.m), n=max(n, pattern.n))
    return wider if wider.batch * steps_of(kernel, (wider.m, wider.n, wider.k)) <= MOST_STEPS else problem
