"""The plain problems of a family that has kernels of both APIs."""

from dataclasses import dataclass
from typing import Any, ClassVar

from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.gemm.kernel import ThreadblockGemm
from conformance.kernels.gemm_base import GemmKernel
from conformance.testgen.families.collective.problems import (
    CollectiveProblem,
    Scheduling,
    collective_problems,
)
from conformance.testgen.families.gemm.problems import UniversalProblem, universal_problems
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.grids import is_at_the_grids_limits
from conformance.testgen.gemms.problems import GemmProblem
from conformance.testgen.problem import ProblemClasses


@dataclass(frozen=True)
class EitherProblem(UniversalProblem, CollectiveProblem):
    """It has the modes of both APIs, and a kernel varies those of its own."""

    CLASSES: ClassVar[ProblemClasses] = {**UniversalProblem.CLASSES, **CollectiveProblem.CLASSES}


def plain_problems(gemm: GemmKernel, built: BuildFacts) -> list[GemmProblem]:
    """Without the arrays of pointers and the grid's limits, for which a wrapper's own tensors do not suit."""
    if isinstance(gemm, CollectiveGemm):
        every: list[GemmProblem] = [*collective_problems(gemm, built)]
    else:
        assert isinstance(gemm, ThreadblockGemm)
        every = [each for each in universal_problems(gemm, built) if not each.array_mode]
    return [each for each in every if not is_at_the_grids_limits(each)]


def plainer_modes(problem: EitherProblem) -> list[dict[str, Any]]:
    """Changes that take one mode out of a failing problem."""
    slices = [{"slices": count} for count in (1, min(2, problem.slices))]
    return [*slices, {"scheduling": Scheduling()}, {"stream_k_multiprocessors": -1}]
