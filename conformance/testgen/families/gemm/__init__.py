"""How a 2.x `GemmUniversal` is tested."""

from dataclasses import replace
from typing import Any

from conformance.kernels.families.gemm.kernel import Gemm
from conformance.reference.epilogues import Combination
from conformance.reference.expectation import Expectation
from conformance.testgen.families.gemm.problems import UniversalProblem, universal_problems
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.family import AnyGemmFamily
from conformance.testgen.gemms.trials import with_pointer_arrays
from conformance.testgen.trial import Trial


class GemmFamily(AnyGemmFamily[Gemm, UniversalProblem]):
    """Tests a `Gemm`. One kernel serves batches and both kinds of split-K, so its problems have them all."""

    kernel_type = Gemm
    problem_type = UniversalProblem

    def problems(self, kernel: Gemm, built: BuildFacts) -> list[UniversalProblem]:
        return universal_problems(kernel, built)

    def lay_out(
        self, kernel: Gemm, problem: UniversalProblem, reference: Combination, expectation: Expectation
    ) -> Trial:
        trial = super().lay_out(kernel, problem, reference, expectation)
        trial = with_pointer_arrays(kernel, problem, trial) if problem.array_mode else trial
        return trial if kernel.stream_k else replace(trial, grid_depth=problem.batch * problem.slices)

    def plainer_modes(self, problem: UniversalProblem) -> list[dict[str, Any]]:
        return [
            {"slices": 1, "parallel": False},
            {"slices": min(2, problem.slices)},
            {"stream_k_multiprocessors": -1},
            {"array_mode": False},
        ]


FAMILIES = (GemmFamily(),)
