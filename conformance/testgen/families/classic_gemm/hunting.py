"""Random kernels of `device::Gemm` and its relatives, and their problems."""

from dataclasses import replace
from random import Random

from conformance.kernels.families.classic_gemm.kernel import ClassicGemm, Variant
from conformance.kernels.nearest import Fields
from conformance.testgen.families.classic_gemm.problems import ClassicProblem, for_variant
from conformance.testgen.families.gemm.hunting import SLICES, UP_TO_SM80, threadblock_fields
from conformance.testgen.gemms.problems import with_scalars_for
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.gemm_problems import varied
from conformance.testgen.hunting.problems import takes_any_extents
from conformance.testgen.hunting.spaces import Space


def _fields(choices: Choices) -> Fields:
    return threadblock_fields(choices, UP_TO_SM80) | {"variant": choices.theme("variant", Variant)}


def random_problem(kernel: ClassicGemm, pattern: ClassicProblem, random: Random) -> ClassicProblem:
    problem = varied(kernel, pattern, random, kernel.variant.has_batches)
    if pattern.slices > 1 and takes_any_extents(pattern):
        problem = replace(problem, slices=random.choice(SLICES))
    return with_scalars_for(kernel, for_variant(kernel, problem))


SPACES = (Space(ClassicGemm, 2, _fields, weight=2),)
