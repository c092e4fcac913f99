"""Random threadblock epilogues, and their problems."""

from random import Random

from conformance.elements import f16, f32, f64, s8
from conformance.kernels.families.epilogue.kernel import Epilogue
from conformance.kernels.multipliers import Math
from conformance.kernels.nearest import Fields
from conformance.testgen.combination_problems import CombinationProblem
from conformance.testgen.families.gemm.hunting import UP_TO_SM80, threadblock_fields
from conformance.testgen.families.reduction.hunting import random_sum
from conformance.testgen.gemms.problems import linear_epilogue
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.spaces import Space
from conformance.testgen.problem import Axis

_OF_THE_GEMM = ("arch", "output", "accumulator", "tile", "opclass", "warps", "compute")


def _fields(choices: Choices) -> Fields:
    gemm = threadblock_fields(
        choices,
        UP_TO_SM80,
        lambda row, a, b: a == b and a in (f16, f32, f64, s8) and row.math is Math.DEFAULT,
    )
    return {name: gemm[name] for name in _OF_THE_GEMM} | {"alignment": gemm["alignment"][2]}


def random_problem(
    kernel: Epilogue, pattern: CombinationProblem, random: Random
) -> CombinationProblem | None:
    m, n = Axis(kernel.tile[0], 1), Axis(kernel.tile[1], kernel.alignment)
    return random_sum(m, n, linear_epilogue(kernel.gemm), pattern, random)


SPACES = (Space(Epilogue, 2, _fields, weight=0.6),)
