"""The problems of a 3.x GEMM: the common ones, clusters, persistent tile schedulers and stream-K."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from math import ceil, inf, prod
from typing import ClassVar, TypeVar

from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.testgen.combination_problems import BATCH_FACTORS, Scalars
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.grids import empty_grid, most_batches, most_columns
from conformance.testgen.gemms.problems import (
    GemmProblem,
    around_waves,
    axes,
    base_problem,
    with_common_problems,
)
from conformance.testgen.problem import Limit, ProblemClasses

ALONG_M, ALONG_N = 1, 2
DATA_PARALLEL, SPLIT_K, STREAM_K = 1, 2, 3
NONDETERMINISTIC = 1
ASKED_OF_THE_DEVICE = -1
# Of K, in tiles, for one block in stream-K.
_SMALLEST_SHARE = 8


@dataclass(frozen=True)
class Scheduling:
    """The arguments of a 3.x tile scheduler. Enumerations have the numbers that CUTLASS gives them."""

    scheduled_multiprocessors: int = 0
    """0 is all. With `ASKED_OF_THE_DEVICE`, CUTLASS is not told."""
    active_clusters: int = 0
    raster: int = 0
    max_swizzle: int = 1
    decomposition: int = 0
    splits: int = 1
    reduction: int = 0


@dataclass(frozen=True)
class CollectiveProblem(GemmProblem):
    """A GEMM problem with the arguments of a 3.x tile scheduler."""

    CLASSES: ClassVar[ProblemClasses] = {
        **GemmProblem.CLASSES,
        "divided_ragged_k": lambda p: p.divides_ragged_k,
        "uncounted_multiprocessors": lambda p: p.scheduling.scheduled_multiprocessors == ASKED_OF_THE_DEVICE,
        "active_clusters": lambda p: p.scheduling.active_clusters > 0,
    }

    scheduling: Scheduling = field(default_factory=Scheduling)
    divides_ragged_k: bool = False
    """Whether the scheduler may share out a K that is no multiple of the tile's. `classified` sets it."""
    promotion_interval: int = 0
    """After how many instructions FP8 sums move to f32. 0 leaves CUTLASS's default."""

    @property
    def modes(self) -> dict[str, int]:
        return super().modes | asdict(self.scheduling) | {"promotion_interval": self.promotion_interval}


_P = TypeVar("_P", bound=CollectiveProblem)


def collective_problems(kernel: CollectiveGemm, built: BuildFacts) -> list[CollectiveProblem]:
    base, stages = base_problem(kernel, CollectiveProblem), built.read_from_binary["stages"]
    own = [
        *scheduling_problems(kernel, base, built.multiprocessors),
        *_arguments(kernel, base),
        *_grids(kernel, base),
    ]
    return [classified(kernel, problem) for problem in with_common_problems(kernel, base, stages, own)]


def _arguments(kernel: CollectiveGemm, base: _P) -> Iterator[_P]:
    m, _, k = axes(kernel)
    if kernel.stores_by_tma:
        # One block then meets the scalars of every batch.
        one = Scheduling(scheduled_multiprocessors=prod(kernel.cluster))
        batches = replace(base, m=m.extent(1, -1), batch=len(BATCH_FACTORS), scheduling=one)
        yield replace(batches, purpose="alpha and beta for each batch", scalars=Scalars.PER_BATCH)
    if 0 < kernel.fp8_span < inf and not kernel.scaling:
        # So few small products are exact however seldom they are promoted.
        long = replace(base, m=m.extent(1, -1), k=k.extent(640 / k.tile, 1))
        yield replace(long, purpose="sums promoted half as often", promotion_interval=8)
        yield replace(long, purpose="an odd promotion interval", promotion_interval=7, outside=Limit.MODE)


def _grids(kernel: CollectiveGemm, base: _P) -> Iterator[_P]:
    yield from empty_grid(kernel, base)
    yield from most_batches(kernel, base, is_persistent=not kernel.has_block_for_each_tile)
    if kernel.has_block_for_each_tile and kernel.arch == 90 and kernel.cluster[1] == 1:
        yield from most_columns(kernel, base)


def classified(kernel: CollectiveGemm, problem: CollectiveProblem) -> CollectiveProblem:
    tile = kernel.tile[2]
    is_long = ceil(problem.k / tile) >= 2 * _SMALLEST_SHARE
    divides = kernel.stream_k and (problem.scheduling.splits > 1 or is_long)
    return replace(problem, divides_ragged_k=divides and problem.k % tile > 0)


def scheduling_problems(kernel: CollectiveGemm, base: _P, multiprocessors: int) -> Iterator[_P]:
    m, n, _ = axes(kernel)
    many = replace(base, m=m.extent(2 * multiprocessors + 1, -1), n=n.extent(0, 1), is_sized_by_device=True)
    yield replace(many, purpose="more tiles than multiprocessors")

    (along_m, along_n, _), blocks = kernel.cluster, prod(kernel.cluster)
    ragged = replace(base, m=m.extent(2 * along_m, 1), n=n.extent(along_n + 1, -1), launches=2)
    yield replace(ragged, purpose="clusters that overhang both edges")
    # A persistent block then takes tile after tile, and its pipelines go on from where they stood.
    few = Scheduling(scheduled_multiprocessors=blocks)
    yield replace(ragged, purpose="every tile and batch on one cluster", batch=2, scheduling=few)

    wide = replace(base, m=m.extent(3 * along_m, 1), n=n.extent(3 * along_n, 1))
    swizzled = Scheduling(scheduled_multiprocessors=4 * blocks, active_clusters=3)
    yield replace(
        wide, purpose="swizzled along M", scheduling=replace(swizzled, raster=ALONG_M, max_swizzle=2)
    )
    yield replace(
        wide, purpose="swizzled along N", scheduling=replace(swizzled, raster=ALONG_N, max_swizzle=4)
    )
    # As when a caller passes on what cudaOccupancyMaxActiveClusters says, whatever the problem.
    idle = Scheduling(scheduled_multiprocessors=3 * blocks, active_clusters=3)
    one = replace(
        base,
        m=kernel.tile[0] * along_m // (1 + kernel.expected_schedule.has("2sm")),
        n=n.extent(along_n),
        beta=1,
    )
    yield replace(one, purpose="more clusters than tiles for them", scheduling=idle)
    asked = Scheduling(scheduled_multiprocessors=ASKED_OF_THE_DEVICE)
    yield replace(base, purpose="multiprocessors left to CUTLASS", m=m.step, scheduling=asked)

    # A swizzle is as wide as asked only with 6 tiles in both directions.
    square = replace(base, m=m.extent(5, 1), n=n.extent(5, 1), k=kernel.extent_steps[2], needs_gpu=True)
    yield replace(square, purpose="the widest swizzle", scheduling=Scheduling(max_swizzle=8))
    wave = multiprocessors // blocks
    for clusters, words in ((wave - 1, "just under"), (wave, "exactly"), (wave + 1, "just over")):
        row = replace(square, m=m.step, n=n.extent(clusters * along_n, -1), is_sized_by_device=True)
        yield replace(row, purpose=f"{words} a wave of tiles")
    if kernel.stream_k:
        yield from _stream_k(kernel, replace(base, launches=2))


def _stream_k(kernel: CollectiveGemm, base: _P) -> Iterator[_P]:
    m, n, k = axes(kernel)
    # The scheduler keeps no more splits than its multiprocessors can hold at once.
    room = 16 * prod(kernel.cluster)
    for splits, depth in {2: k.extent(2), 3: k.extent(7, -1), 5: k.extent(4, 1)}.items():
        split = Scheduling(room, decomposition=SPLIT_K, splits=splits)
        yield replace(base, purpose=f"split-K in {splits}", k=depth, scheduling=split)

    def streamed(clusters: int) -> Scheduling:
        return Scheduling(clusters * prod(kernel.cluster), decomposition=STREAM_K)

    along_m, along_n, _ = kernel.cluster
    yield replace(base, purpose="few tiles and a long K", k=k.extent(24, 1))
    yield replace(base, purpose="one tile over 4 blocks", m=m.tile, k=k.extent(32), scheduling=streamed(4))
    five = replace(base, m=m.extent(5 * along_m, -1), n=n.extent(along_n, -1), k=k.extent(18, 1))
    yield replace(five, purpose="blocks that span tiles", scheduling=streamed(3))
    yield replace(five, purpose="stream-K beside whole waves", scheduling=streamed(2))
    whole = replace(five, k=k.extent(18))
    yield replace(whole, purpose="blocks that span tiles of a whole K", scheduling=streamed(3))
    yield replace(base, purpose="stream-K in batches", batch=3, k=k.extent(18, 1), scheduling=streamed(4))
    yield replace(base, purpose="stream-K turned off", scheduling=Scheduling(decomposition=DATA_PARALLEL))
    # Integers give the same bits in any order of adding.
    unordered = replace(streamed(4), reduction=NONDETERMINISTIC)
    yield replace(base, purpose="stream-K in any order", m=m.tile, k=k.extent(32), scheduling=unordered)
    too_many = Scheduling(room, splits=7)
    yield replace(base, purpose="more splits than tiles of K", k=k.extent(3), scheduling=too_many)
    crowded = Scheduling(2 * prod(kernel.cluster), splits=2 * prod(kernel.cluster) + 1)
    long = replace(base, m=m.step, n=n.step, k=k.extent(17), needs_gpu=True)
    yield replace(long, purpose="more splits than multiprocessors", scheduling=crowded)
    # It divides its blocks into groups by rows of tiles, evenly if it can.
    for rows, words in ((2, "even"), (3, "uneven")):
        square = replace(long, m=m.extent(rows * along_m, -1), n=n.extent(3 * along_n, -1))
        yield replace(square, purpose=f"stream-K in {words} groups", scheduling=streamed(4))
    for clusters, purpose in around_waves(4):
        row = replace(long, n=n.extent(clusters * along_n, -1))
        chosen = Scheduling(4 * prod(kernel.cluster))
        yield replace(row, purpose=f"the scheduler's choice for {purpose}", scheduling=chosen)
