"""How Blackwell's block-scaled GEMM is tested."""

from dataclasses import replace
from functools import partial

from conformance.kernels.families.block_scaled.kernel import BlockScaledGemm
from conformance.reference.epilogues import Combination
from conformance.reference.expectation import Expectation
from conformance.testgen.combination_problems import Data
from conformance.testgen.families.block_scaled.trials import scaled_trial
from conformance.testgen.families.collective import AnyCollectiveFamily
from conformance.testgen.families.collective.problems import CollectiveProblem
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.problems import base_problem
from conformance.testgen.trial import Trial


class BlockScaledFamily(AnyCollectiveFamily[BlockScaledGemm]):
    """Tests a `BlockScaledGemm`: a 3.x GEMM with tiled scales for A and B, and perhaps for D."""

    kernel_type = BlockScaledGemm

    def problems(self, kernel: BlockScaledGemm, built: BuildFacts) -> list[CollectiveProblem]:
        problems = super().problems(kernel, built)
        if kernel.output_scales:
            # As behind padded tokens. A vector of zeros gets a scale of 0, whose reciprocal is infinite.
            base = base_problem(kernel, CollectiveProblem)
            problems.append(replace(base, purpose="whole vectors of zeros in D", data=Data.ZERO_ROWS, beta=0))
        return problems

    def lay_out(
        self,
        kernel: BlockScaledGemm,
        problem: CollectiveProblem,
        reference: Combination,
        expectation: Expectation,
    ) -> Trial:
        return scaled_trial(
            kernel, reference, expectation, partial(super().lay_out, kernel, problem, reference)
        )


FAMILIES = (BlockScaledFamily(),)
