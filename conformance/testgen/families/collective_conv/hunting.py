"""Random convolutions for Hopper, and their problems."""

from random import Random

from conformance.kernels.families.collective_conv.kernel import (
    SHARED_WITH_GEMM,
    CollectiveConv,
    CollectiveConv2d,
    CollectiveConv3d,
)
from conformance.kernels.nearest import Fields
from conformance.reference.families.conv import Operator
from conformance.testgen.families.collective.hunting import collective_fields
from conformance.testgen.families.collective_conv import can_be_asked, is_offered
from conformance.testgen.families.conv.hunting import random_convolution
from conformance.testgen.families.conv.sizes import ConvProblem, Sizes
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.spaces import Space


def _fields(choices: Choices) -> Fields:
    gemm = collective_fields(choices, archs=[90])
    return {name: gemm[name] for name in SHARED_WITH_GEMM} | {"operator": choices.theme("operator", Operator)}


def random_problem(kernel: CollectiveConv, pattern: ConvProblem, random: Random) -> ConvProblem | None:
    problem = random_convolution(Sizes(kernel.gemm, kernel.operator, kernel.rank), pattern, random)
    return problem if problem and can_be_asked(problem) and is_offered(problem) else None


SPACES = (Space(CollectiveConv2d, 3, _fields, weight=0.7), Space(CollectiveConv3d, 3, _fields, weight=0.5))
