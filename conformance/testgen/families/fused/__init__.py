"""How GEMMs with a fused epilogue are tested."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conformance.kernels.families.fused.kernel import FusedGemm
from conformance.testgen.families.collective.either_api import plainer_modes
from conformance.testgen.families.fused.drawing import draw_fused
from conformance.testgen.families.fused.problems import FusedProblem, for_tree, fused_problems
from conformance.testgen.families.fused.trials import with_tensors
from conformance.testgen.family import BuildFacts, LeftOut, OfferedShape
from conformance.testgen.gemms.wrappers import WrapperFamily
from conformance.testgen.shrinking import changed
from conformance.testgen.trial import Trial


class FusedFamily(WrapperFamily[FusedGemm, FusedProblem]):
    """Tests a `FusedGemm`. A, B and C are drawn as for its plain GEMM, and its tree gives the outputs."""

    kernel_type = FusedGemm
    problem_type = FusedProblem

    def problems(self, kernel: FusedGemm, built: BuildFacts) -> list[FusedProblem]:
        return fused_problems(kernel, built)

    def trial(self, kernel: FusedGemm, problem: FusedProblem, random: np.random.Generator) -> Trial:
        plain, fused = draw_fused(kernel, problem, self.plain.drawing(kernel.gemm, problem, random))
        trial = self.plain.lay_out(kernel.gemm, problem, plain, fused.expectations["D"])
        depth = problem.batch * problem.slices if kernel.api == 2 and not kernel.stream_k else None
        return with_tensors(kernel, problem, fused, replace(trial, refills=kernel.api == 3, grid_depth=depth))

    def simpler(self, kernel: FusedGemm, problem: FusedProblem) -> Iterator[FusedProblem]:
        plainer = changed(problem, *plainer_modes(problem))
        return (for_tree(kernel, each) for each in (*plainer, *super().simpler(kernel, problem)))

    def from_shape(self, kernel: FusedGemm, shape: OfferedShape) -> FusedProblem | LeftOut:
        problem = super().from_shape(kernel, shape)
        if isinstance(problem, LeftOut):
            return problem
        taken = for_tree(kernel, problem)
        return taken if taken.n == problem.n else LeftOut.UNSUPPORTED


FAMILIES = (FusedFamily(),)
