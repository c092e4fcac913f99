"""How grouped and pointer-array GEMMs are tested."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.kernels.families.grouped.kernel import GroupedGemm
from conformance.testgen.families.block_scaled import BlockScaledFamily
from conformance.testgen.families.blockwise import BlockwiseFamily
from conformance.testgen.families.collective.problems import Scheduling
from conformance.testgen.families.grouped.problems import (
    GroupedProblem,
    fewer_or_smaller_groups,
    grouped_problems,
)
from conformance.testgen.families.grouped.trials import grouped_trial
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.wrappers import WrapperFamily
from conformance.testgen.shrinking import PLAIN_VALUES, changed
from conformance.testgen.trial import Trial


class GroupedFamily(WrapperFamily[GroupedGemm, GroupedProblem]):
    """Tests a `GroupedGemm`. Each group is drawn and judged as a plain GEMM of the same kind would be."""

    kernel_type = GroupedGemm
    problem_type = GroupedProblem

    def problems(self, kernel: GroupedGemm, built: BuildFacts) -> list[GroupedProblem]:
        return grouped_problems(kernel, built)

    def trial(self, kernel: GroupedGemm, problem: GroupedProblem, random: np.random.Generator) -> Trial:
        plain: Any = self.plain
        if kernel.gemm.scaling:
            plain = BlockScaledFamily() if kernel.scales else BlockwiseFamily()
        return replace(grouped_trial(kernel, problem, plain, random), refills=kernel.api == 3)

    def simpler(self, kernel: GroupedGemm, problem: GroupedProblem) -> Iterator[GroupedProblem]:
        modes: list[dict[str, Any]] = [{"hides_shapes": False}, {"has_own_scalars": False}]
        yield from changed(problem, *modes, {"scheduling": Scheduling()})
        if problem.groups:
            yield from fewer_or_smaller_groups(kernel, problem)
            yield from changed(problem, *PLAIN_VALUES)
        else:
            yield from super().simpler(kernel, problem)


FAMILIES = (GroupedFamily(),)
