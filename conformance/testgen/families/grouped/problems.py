"""The problems of a grouped GEMM: the common ones, and groups as mixture-of-experts layers make them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from math import prod
from typing import ClassVar

from conformance.arch import WARP_SIZE
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.families.grouped.kernel import GroupedGemm, Grouping
from conformance.kernels.kernel import Shape
from conformance.testgen.families.collective.problems import (
    ALONG_M,
    ALONG_N,
    CollectiveProblem,
    Scheduling,
    scheduling_problems,
)
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.problems import axes, base_problem, with_common_problems
from conformance.testgen.problem import ProblemClasses
from conformance.testgen.shrinking import lower_extents

# The schedulers look at 32 groups at a time, so these take several rounds and end within one.
_MANY_GROUPS = 261


@dataclass(frozen=True)
class GroupedProblem(CollectiveProblem):
    """Groups for one launch. With no `groups` they are the batches of the plain problem."""

    CLASSES: ClassVar[ProblemClasses] = {
        **CollectiveProblem.CLASSES,
        "k_zero": lambda p: any(k == 0 for _, _, k in p.shapes),
        "empty_operands": lambda p: any(k + p.spare_k == 0 for _, _, k in p.shapes),
        "empty_groups": lambda p: any(m * n == 0 for m, n, _ in p.shapes),
        "own_scalars": lambda p: p.has_own_scalars,
        "hidden_shapes": lambda p: p.hides_shapes,
        "swizzled_groups": lambda p: p.scheduling.max_swizzle > 1,
    }

    groups: tuple[Shape, ...] = ()
    has_own_scalars: bool = False
    """Whether each group's alpha and beta come through arrays of pointers."""
    hides_shapes: bool = False
    """Whether only the device knows the shapes, as when an earlier kernel has routed the tokens."""

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return self.groups or ((self.m, self.n, self.k),) * self.batch

    @property
    def modes(self) -> dict[str, int]:
        return super().modes | {"has_own_scalars": self.has_own_scalars, "hides_shapes": self.hides_shapes}

    def with_groups(self, groups: Sequence[Shape]) -> "GroupedProblem":
        """M, N and K become the largest of any group."""
        m, n, k = map(max, zip(*groups, strict=True))
        return replace(self, m=m, n=n, k=k, groups=tuple(groups))


def grouped_problems(kernel: GroupedGemm, built: BuildFacts) -> list[GroupedProblem]:
    gemm, stages = kernel.gemm, built.read_from_binary["stages"]
    base = base_problem(gemm, GroupedProblem)
    own = [*(_arrays(kernel, base) if kernel.grouping is Grouping.ARRAY else _groups(kernel, base, stages))]
    if isinstance(gemm, CollectiveGemm):
        own += scheduling_problems(gemm, base, built.multiprocessors)
    if (kernel.arch, kernel.grouping) == (100, Grouping.ARRAY):
        # It keeps a descriptor for each multiprocessor by its number, and so must be told of all.
        own = [
            replace(each, scheduling=replace(each.scheduling, scheduled_multiprocessors=0)) for each in own
        ]
    # Pointers and strides lie on the device, where the host cannot check them.
    return [each for each in with_common_problems(gemm, base, stages, own) if not each.misaligned]


def _on(clusters: int, kernel: GroupedGemm) -> Scheduling:
    """So few blocks that each goes from group to group, on any GPU."""
    return Scheduling(scheduled_multiprocessors=clusters * prod(kernel.cluster))


def _arrays(kernel: GroupedGemm, base: GroupedProblem) -> Iterator[GroupedProblem]:
    m, n, k = axes(kernel.gemm)
    yield replace(base, purpose="many batches", m=m.step, n=n.step, k=k.step, batch=37)
    own = replace(base, has_own_scalars=True, scheduling=_on(1, kernel), launches=2)
    yield replace(own, purpose="scalars for each batch").with_groups(base.shapes * 5)


def _groups(kernel: GroupedGemm, base: GroupedProblem, stages: int) -> Iterator[GroupedProblem]:
    m, n, k = axes(kernel.gemm)
    few = replace(base, scheduling=_on(3, kernel))

    def experts(*tokens: int) -> list[Shape]:
        return [(count * m.step, base.n, base.k) for count in tokens]

    past_a_tile = m.extent(1, 1) // m.step
    unequal = [
        (m.extent(2, 1), n.extent(1, 1), k.extent(0.5, 1)),
        (m.step, n.step, k.extent(stages + 1, 1)),
        (m.extent(1, -1), n.extent(2, -1), k.step),
        (m.step, n.step, k.step),
        (m.tile, n.tile, k.tile),
    ]
    routed = experts(0, 0, 3, 0, past_a_tile, 0, 0, 0, 1, 0)
    yield replace(base, purpose="very unequal groups", launches=2).with_groups(unequal)
    yield replace(base, purpose="every group on one cluster", scheduling=_on(1, kernel)).with_groups(unequal)
    yield replace(few, purpose="groups in place", in_place=True, alpha=1, beta=1).with_groups(unequal[1:])
    yield replace(few, purpose="empty groups first, between and last").with_groups(routed)
    yield replace(base, purpose="groups with no columns").with_groups([(base.m, 0, base.k), *experts(2)] * 2)
    no_k = replace(base, scheduling=_on(1, kernel)).with_groups(
        [*experts(3), (base.m, base.n, 0), *experts(2)]
    )
    yield replace(no_k, purpose="K of 0 in one group")
    yield replace(no_k, purpose="K of 0 in one group of larger operands", spare_k=k.extent(stages))
    # Most are empty, as with many experts and few tokens. The last has work, so none can be dropped unseen.
    tokens = [*islice(cycle([1, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0]), _MANY_GROUPS - 1), 1]
    tokens[64:130] = [0] * 66
    many = [(count * m.step, n.step, k.step) for count in tokens]
    yield replace(base, purpose="hundreds of groups", scheduling=_on(8, kernel)).with_groups(many)
    yield replace(base, purpose="one whole round of groups").with_groups([*many[:31], many[0]])
    if kernel.grouping is Grouping.ON_DEVICE:
        yield replace(few, purpose="shapes known only on the device", hides_shapes=True).with_groups(routed)
    if isinstance(kernel.gemm, Gemm):
        if kernel.grouping is Grouping.PRECOMPUTED:
            # The host's schedule is fetched in pieces of one tile for each thread.
            tiles = WARP_SIZE * prod(kernel.gemm.warp_count) + 1
            one = replace(base, purpose="a schedule longer than one fetch", scheduling=_on(1, kernel))
            yield one.with_groups([(m.step, n.step, k.step)] * tiles)
        return
    own = replace(base, has_own_scalars=True, scheduling=_on(1, kernel))
    yield replace(own, purpose="scalars for each group").with_groups([*unequal[1:], *experts(0, 2)])
    for name, raster, width in (("M", ALONG_M, 2), ("N", ALONG_N, 4)):
        swizzled = replace(_on(4, kernel), raster=raster, max_swizzle=width)
        yield replace(base, purpose=f"groups swizzled along {name}", scheduling=swizzled).with_groups(
            unequal[:3]
        )


def fewer_or_smaller_groups(kernel: GroupedGemm, problem: GroupedProblem) -> Iterator[GroupedProblem]:
    """Takes out runs of groups, the longest first, and then lowers the extents of those that remain."""
    groups = problem.groups
    options = list[tuple[Shape, ...]]()
    for kept in lower_extents(len(groups), 1):
        cut = len(groups) - kept
        options += [(*groups[:start], *groups[start + cut :]) for start in range(0, len(groups), cut)]
    for index, shape in enumerate(groups):
        for axis, step in enumerate(kernel.gemm.extent_steps):
            for extent in lower_extents(shape[axis], step):
                m, n, k = (extent if place == axis else kept for place, kept in enumerate(shape))
                if kernel.grouping is Grouping.ARRAY:
                    options.append(((m, n, k),) * len(groups))
                else:
                    options.append((*groups[:index], (m, n, k), *groups[index + 1 :]))
    return (problem.with_groups(each) for each in options if any(m * n for m, n, _ in each))
