"""Random grouped GEMMs, and random groups for them."""

from dataclasses import replace
from random import Random

from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.grouped.kernel import GroupedGemm, Grouping
from conformance.kernels.kernel import Shape
from conformance.kernels.nearest import Fields
from conformance.testgen.families.block_scaled.hunting import block_scaled_fields
from conformance.testgen.families.blockwise.hunting import blockwise_fields
from conformance.testgen.families.collective.hunting import collective_fields, random_scheduling
from conformance.testgen.families.gemm.hunting import UP_TO_SM80, threadblock_fields
from conformance.testgen.families.grouped.problems import GroupedProblem
from conformance.testgen.gemms.problems import with_scalars_for
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.gemm_problems import MOST_STEPS, random_shape, varied
from conformance.testgen.hunting.problems import takes_any_extents, with_random_options
from conformance.testgen.hunting.spaces import Space


def _threadblock_fields(choices: Choices) -> Fields:
    fields = threadblock_fields(choices, (*UP_TO_SM80, 89), lambda _, a, b: not a.is_complex)
    grouping = choices.pick("grouping", (Grouping.ON_DEVICE, Grouping.PRECOMPUTED))
    return fields | {"swizzle": None, "grouping": grouping}


def _collective_fields(choices: Choices) -> Fields:
    if not choices.theme("has_scales", {False: 3, True: 1}):
        fields = collective_fields(choices, archs=(90, 100))
    elif choices.theme("arch", (90, 100)) == 90:
        fields = blockwise_fields(choices, [90])
    else:
        fields = block_scaled_fields(choices, [100])
    grouping = choices.pick("grouping", {Grouping.ON_DEVICE: 2, Grouping.ARRAY: 1})
    return fields | {"stream_k": False, "grouping": grouping}


def random_problem(kernel: GroupedGemm, pattern: GroupedProblem, random: Random) -> GroupedProblem | None:
    gemm = kernel.gemm
    if not pattern.groups:
        problem = varied(gemm, pattern, random)
    elif takes_any_extents(pattern):
        problem = with_random_options(pattern, random).with_groups(_groups(kernel, pattern, random))
    else:
        return None
    if isinstance(gemm, CollectiveGemm):
        scheduling = random_scheduling(gemm, pattern, random)
    else:
        scheduling = replace(pattern.scheduling, scheduled_multiprocessors=random.choice((0, 1, 2, 3, 7)))
    if (kernel.arch, kernel.grouping) == (100, Grouping.ARRAY):
        # It keeps a descriptor for each multiprocessor by its number, and so must be told of all.
        scheduling = replace(scheduling, scheduled_multiprocessors=0)
    return with_scalars_for(gemm, replace(problem, scheduling=scheduling))


def _groups(kernel: GroupedGemm, pattern: GroupedProblem, random: Random) -> list[Shape]:
    """An extent is 0 in some groups only if it is in some of the pattern's. One group always has work."""
    count = random.choice((1, 2, 3, 4, 5, 8, 13, 31, 32, 33))
    groups = [random_shape(kernel.gemm, random, MOST_STEPS // 2 // count) for _ in range(count)]
    if kernel.grouping is Grouping.ARRAY:
        return groups[:1] * count
    may_be_empty = [0 in extents for extents in zip(*pattern.groups, strict=True)]
    for index in random.sample(range(count), random.randrange(count)):
        m, n, k = (
            0 if may and random.random() < 0.7 else extent
            for may, extent in zip(may_be_empty, groups[index], strict=True)
        )
        groups[index] = m, n, k
    return groups


SPACES = (Space(GroupedGemm, 2, _threadblock_fields), Space(GroupedGemm, 3, _collective_fields, weight=2))
