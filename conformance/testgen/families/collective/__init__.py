"""How a 3.x GEMM is tested."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.reference.epilogues import Combination
from conformance.reference.expectation import Expectation
from conformance.testgen.families.collective.problems import (
    CollectiveProblem,
    Scheduling,
    classified,
    collective_problems,
)
from conformance.testgen.family import BuildFacts, LeftOut, OfferedShape
from conformance.testgen.gemms.family import AnyGemmFamily
from conformance.testgen.shrinking import changed
from conformance.testgen.trial import Trial

K = TypeVar("K", bound=CollectiveGemm)


class AnyCollectiveFamily(AnyGemmFamily[K, CollectiveProblem]):
    """What all 3.x GEMMs share. Those with scales run the same problems, and add buffers to each trial."""

    problem_type = CollectiveProblem

    def problems(self, kernel: K, built: BuildFacts) -> list[CollectiveProblem]:
        return collective_problems(kernel, built)

    def lay_out(
        self, kernel: K, problem: CollectiveProblem, reference: Combination, expectation: Expectation
    ) -> Trial:
        return replace(super().lay_out(kernel, problem, reference, expectation), refills=True)

    def simpler(self, kernel: K, problem: CollectiveProblem) -> Iterator[CollectiveProblem]:
        plainer = changed(problem, {"scheduling": Scheduling()}, {"promotion_interval": 0})
        for each in (*plainer, *super().simpler(kernel, problem)):
            yield classified(kernel, each)

    def from_shape(self, kernel: K, shape: OfferedShape) -> CollectiveProblem | LeftOut:
        problem = super().from_shape(kernel, shape)
        return problem if isinstance(problem, LeftOut) else classified(kernel, problem)


class CollectiveFamily(AnyCollectiveFamily[CollectiveGemm]):
    """Tests a dense `CollectiveGemm`."""

    kernel_type = CollectiveGemm


FAMILIES = (CollectiveFamily(),)
