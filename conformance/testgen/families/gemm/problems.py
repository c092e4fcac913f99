"""The problems of a 2.x `GemmUniversal`: the common ones, split-K, swizzles and stream-K."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import ClassVar

from conformance.kernels.families.gemm.kernel import Gemm, ThreadblockGemm
from conformance.testgen.combination_problems import SPLIT_K_CLASSES
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.grids import empty_grid, most_batches, most_columns
from conformance.testgen.gemms.problems import (
    GemmProblem,
    around_waves,
    axes,
    base_problem,
    real_problem,
    with_common_problems,
)
from conformance.testgen.gemms.threadblocks import many_tiles, several_waves, swizzle_problems
from conformance.testgen.problem import Axis, ProblemClasses


@dataclass(frozen=True)
class UniversalProblem(GemmProblem):
    """A GEMM problem with the modes that `GemmUniversal` takes at run time: split-K and stream-K."""

    CLASSES: ClassVar[ProblemClasses] = {
        **GemmProblem.CLASSES,
        **SPLIT_K_CLASSES,
        "array_mode": lambda p: p.array_mode,
    }

    slices: int = 1
    parallel: bool = False
    """Whether a second kernel sums the slices of K. Otherwise each adds to D in its turn."""
    stream_k_multiprocessors: int = -1
    """How many multiprocessors stream-K is told to fill; -1 is all."""
    array_mode: bool = False
    """Whether the batches come through arrays of pointers."""

    @property
    def modes(self) -> dict[str, int]:
        own = ("slices", "parallel", "stream_k_multiprocessors", "array_mode")
        return super().modes | {name: getattr(self, name) for name in own}


def universal_problems(kernel: ThreadblockGemm, built: BuildFacts) -> list[UniversalProblem]:
    base, (_, _, k) = base_problem(kernel, UniversalProblem), axes(kernel)
    own = [*_split_k(base, k, kernel), *_scheduling(base, kernel, built), *empty_grid(kernel, base)]
    own += most_batches(kernel, base)
    if not kernel.stream_k:
        own += most_columns(kernel, base, kernel.is_transposed, kernel.swizzle)
    if isinstance(kernel, Gemm):
        own.append(replace(base, purpose="arrays of pointers", batch=3, array_mode=True))
    return with_common_problems(kernel, base, kernel.stages, own)


def _split_k(base: UniversalProblem, k: Axis, kernel: ThreadblockGemm) -> Iterator[UniversalProblem]:
    # Whole scalars keep an integer D's partial results whole.
    split = replace(base, alpha=2, beta=-1)
    two = replace(split, slices=2, k=k.extent(2), n=kernel.output_tile[1] + base.n, launches=2)
    three = replace(split, slices=3, k=k.extent(3, -1), in_place=True)
    five = replace(split, slices=5, k=k.extent(4, 1), beta=0, nan_in_c=True)
    for problem in (long_enough_to_split(each, k, kernel) for each in (two, three, five)):
        yield replace(problem, purpose=f"serial split-K in {problem.slices}")
        # Stream-K kernels have no parallel mode.
        if not kernel.stream_k:
            yield replace(problem, purpose=f"parallel split-K in {problem.slices}", parallel=True)
    # Partial results that pass through FP8 have a bound as large as themselves.
    if not kernel.output.is_integer and kernel.output.bits > 8:
        real = replace(real_problem(kernel, base), slices=2, k=k.extent(64 / k.tile, 1))
        yield replace(long_enough_to_split(real, k, kernel), purpose="real values in serial split-K")


def long_enough_to_split(problem: UniversalProblem, k: Axis, kernel: ThreadblockGemm) -> UniversalProblem:
    """CUTLASS rounds a slice up to 16 bytes, or to a cache line, and silently launches fewer slices."""
    narrow, wide = sorted((kernel.a.bits, kernel.b.bits))

    def splits(depth: int) -> bool:
        fills_cache_lines = depth % (1024 // max(8, wide)) == 0
        unit = 1024 // max(8, narrow) if fills_cache_lines else 128 // narrow
        return (problem.slices - 1) * math.ceil(depth / problem.slices / unit) * unit < depth

    return replace(problem, k=next(filter(splits, count(problem.k, k.step))))


def _scheduling(
    base: UniversalProblem, kernel: ThreadblockGemm, built: BuildFacts
) -> Iterator[UniversalProblem]:
    m, n, k = axes(kernel)
    yield many_tiles(kernel, base, built)
    if not kernel.stream_k:
        wide = several_waves(kernel, base, built)
        waves = replace(wide, purpose="serial split-K in several waves", k=2 * k.step, slices=2)
        yield long_enough_to_split(waves, k, kernel)
    yield from swizzle_problems(kernel, base)
    if kernel.stream_k:
        few = replace(base, launches=2)
        yield replace(few, purpose="few tiles and a long K", k=k.extent(24, 1))
        yield replace(
            few, purpose="one tile over 8 blocks", m=m.tile, k=k.extent(32), stream_k_multiprocessors=16
        )
        ragged = replace(few, m=m.extent(2, 1), n=n.extent(2, -1), k=k.extent(12, 1))
        yield replace(
            ragged,
            purpose="stream-K beside whole waves",
            stream_k_multiprocessors=2,
            m=m.extent(4, 1),
            n=n.extent(1, -1),
        )
        yield replace(ragged, purpose="blocks that span tiles", stream_k_multiprocessors=5)
        yield replace(base, purpose="stream-K on one multiprocessor", stream_k_multiprocessors=1)
        for tiles, purpose in around_waves(6):
            spread = replace(few, m=m.step, n=n.extent(tiles, -1), k=k.extent(11, -1), needs_gpu=True)
            yield replace(spread, purpose=f"stream-K on {purpose}", stream_k_multiprocessors=6)
        # The reference of a smooth activation would take seconds for so large a D.
        if kernel.activation.is_exact:
            yield _in_cohorts(base, kernel, built)


def _in_cohorts(base: UniversalProblem, kernel: ThreadblockGemm, built: BuildFacts) -> UniversalProblem:
    """Stream-K walks its tiles in cohorts of 8 by 4 if they fill the device twice, as large layers do."""
    m, n, k = axes(kernel)
    columns = 4 * math.ceil((2 * built.multiprocessors * built.most_blocks + 32) / 16 / 4)
    along_m, along_n = (columns, 16) if kernel.is_transposed else (16, columns)
    large = replace(
        base, m=m.extent(along_m, -1), n=n.extent(along_n, -1), k=k.extent(11, -1), alpha=1, beta=0
    )
    sized = replace(large, stream_k_multiprocessors=7, needs_gpu=True, is_sized_by_device=True)
    return replace(sized, purpose="stream-K beside cohorts of tiles")
