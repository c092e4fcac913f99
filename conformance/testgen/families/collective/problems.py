"""The problems of a 3.x GEMM: the common ones, clusters, persistent tile schedulers and stream-K."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from math import ceil, prod
from typing import ClassVar, TypeVar

from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.problems import GemmProblem, axes, base_problem, with_common_problems
from conformance.testgen.problem import ProblemClasses

ALONG_M, ALONG_N = 1, 2
DATA_PARALLEL, SPLIT_K, STREAM_K = 1, 2, 3
# Of K, in tiles, for one block in stream-K.
_SMALLEST_SHARE = 8


@dataclass(frozen=True)
class Scheduling:
    """The arguments of a 3.x tile scheduler. Enumerations have the numbers that CUTLASS gives them."""

    scheduled_multiprocessors: int = 0
    """0 is all."""
    active_clusters: int = 0
    raster: int = 0
    max_swizzle: int = 1
    decomposition: int = 0
    splits: int = 1


@dataclass(frozen=True)
class CollectiveProblem(GemmProblem):
    """A GEMM problem with the arguments of a 3.x tile scheduler."""

    CLASSES: ClassVar[ProblemClasses] = {
        **GemmProblem.CLASSES,
        "divided_ragged_k": lambda p: p.divides_ragged_k,
    }

    scheduling: Scheduling = field(default_factory=Scheduling)
    divides_ragged_k: bool = False
    """Whether the scheduler may share out a K that is no multiple of the tile's. `classified` sets it."""

    @property
    def modes(self) -> dict[str, int]:
        return super().modes | asdict(self.scheduling)


_P = TypeVar("_P", bound=CollectiveProblem)


def collective_problems(kernel: CollectiveGemm, built: BuildFacts) -> list[CollectiveProblem]:
    base, stages = base_problem(kernel, CollectiveProblem), built.read_from_binary["stages"]
    own = scheduling_problems(kernel, base, built.multiprocessors)
    return [classified(kernel, problem) for problem in with_common_problems(kernel, base, stages, own)]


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
