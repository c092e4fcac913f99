"""The problems of each variant: the common ones that it can take, and its own way to split K or to batch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import ClassVar

from conformance.kernels.families.classic_gemm.kernel import ClassicGemm, Variant
from conformance.testgen.combination_problems import SPLIT_K_CLASSES, Strides
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.grids import empty_grid, most_batches, most_columns
from conformance.testgen.gemms.problems import (
    GemmProblem,
    axes,
    base_problem,
    real_problem,
    with_common_problems,
)
from conformance.testgen.gemms.threadblocks import many_tiles, several_waves, swizzle_problems
from conformance.testgen.problem import Limit, ProblemClasses


@dataclass(frozen=True)
class ClassicProblem(GemmProblem):
    """A GEMM problem with a number of slices of K. `for_variant` sets the fields that follow from that."""

    CLASSES: ClassVar[ProblemClasses] = {
        **GemmProblem.CLASSES,
        **SPLIT_K_CLASSES,
        "empty_slices": lambda p: p.has_empty_slices,
        "tight_pointers": lambda p: p.has_tight_pointers,
    }

    slices: int = 1
    parallel: bool = False
    """Whether a second kernel sums the slices of K, even if there is only one."""
    has_empty_slices: bool = False
    """Whether K is split so finely that some slice gets none of it."""
    has_tight_pointers: bool = False
    """Whether a 4-bit matrix is aligned to one access, and not to the two that `can_implement` wants."""

    @property
    def modes(self) -> dict[str, int]:
        return super().modes | {"slices": self.slices}

    @property
    def slices_through_d(self) -> int:
        return 1 if self.parallel else self.slices


def classic_problems(kernel: ClassicGemm, built: BuildFacts) -> list[ClassicProblem]:
    base = for_variant(kernel, base_problem(kernel, ClassicProblem))
    own = [*_scheduling(kernel, base, built), *empty_grid(kernel, base)]
    if kernel.variant.has_batches:
        own += [*_batches(kernel, base), *most_batches(kernel, base)]
    elif kernel.variant is Variant.PLAIN:
        split = replace(base, alpha=2, beta=-1, k=2 * kernel.tile[2], slices=2, outside=Limit.MODE)
        own.append(replace(split, purpose="split-K in a kernel without it"))
    else:
        own += _slices(kernel, base)
    if kernel.overaligns_pointers:
        # Each matrix ends where a page does, so one that is a single access starts at an odd one.
        m, n, k = kernel.extent_steps
        smallest = replace(base, m=m, n=n, k=k, strides=Strides.PACKED, has_tight_pointers=True)
        own.append(replace(smallest, purpose="pointers aligned to one access"))
    every = with_common_problems(kernel, base, kernel.stages, own)
    return [for_variant(kernel, each) for each in every if _is_taken(kernel.variant, each)]


def _is_taken(variant: Variant, problem: ClassicProblem) -> bool:
    if variant is Variant.ARRAY and problem.outside in (Limit.POINTER, Limit.BATCH_STRIDE):
        # Its pointers lie on the device, where the host cannot check them.
        return False
    return problem.batch == 1 or variant.has_batches


def for_variant(kernel: ClassicGemm, problem: ClassicProblem) -> ClassicProblem:
    """Returns the problem with the fields that follow from how this kernel deals out its tiles of K."""
    is_parallel, tile, slices = kernel.variant is Variant.PARALLEL_SPLIT_K, kernel.tile[2], problem.slices
    if is_parallel:
        # Each slice gets an equal share, rounded down, and the last one also the rest.
        is_short = problem.k // tile < slices
    else:
        # The share is rounded up, so K can end before the last slice.
        tiles = ceil(problem.k / tile)
        is_short = (slices - 1) * ceil(tiles / slices) >= tiles
    return replace(problem, parallel=is_parallel, has_empty_slices=slices > 1 and is_short)


def _scheduling(kernel: ClassicGemm, base: ClassicProblem, built: BuildFacts) -> Iterator[ClassicProblem]:
    yield many_tiles(kernel, base, built)
    if kernel.variant is Variant.SERIAL_SPLIT_K:
        waves, (_, _, k) = several_waves(kernel, base, built), axes(kernel)
        yield replace(waves, purpose="split-K in several waves", k=k.extent(1, 1), slices=2)
    yield from swizzle_problems(kernel, base)
    # Parallel split-K has a swizzle of its own, which lays the tiles along M on the grid's y.
    yield from most_columns(kernel, base, kernel.is_transposed != base.parallel, kernel.swizzle)


def _slices(kernel: ClassicGemm, base: ClassicProblem) -> Iterator[ClassicProblem]:
    _, n, k = axes(kernel)
    # Whole scalars keep an integer D's partial results whole.
    split = replace(base, alpha=2, beta=-1)
    yield replace(split, purpose="split-K in 2", slices=2, k=k.extent(2), n=n.tile + base.n, launches=2)
    yield replace(split, purpose="split-K in 3", slices=3, k=k.extent(6, -1), in_place=True)
    yield replace(split, purpose="split-K in 5", slices=5, k=k.extent(9, 1), beta=0, nan_in_c=True)
    yield replace(split, purpose="more slices than tiles of K", slices=4, k=k.extent(1, 1), launches=2)
    if base.parallel:
        yield replace(
            split, purpose="split-K in 17", slices=17, k=k.extent(17), m=base.m - kernel.output_tile[0]
        )
    if not kernel.output.is_integer:
        yield replace(
            real_problem(kernel, base),
            purpose="real values in split-K",
            slices=2,
            k=k.extent(max(2, 64 / k.tile), 1),
        )


def _batches(kernel: ClassicGemm, base: ClassicProblem) -> Iterator[ClassicProblem]:
    m, n, k = axes(kernel)
    several = replace(base, m=m.extent(1, 1), n=n.extent(1, 1), batch=2, launches=2)
    yield replace(several, purpose="batches of several tiles")
    yield replace(base, purpose="batches with C and D in one buffer", batch=3, in_place=True)
    yield replace(base, purpose="many small batches", m=m.step, n=n.step, k=k.extent(1, -1), batch=19)
