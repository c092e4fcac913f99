"""How convolutions are tested."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from conformance.kernels.families.conv.kernel import Conv, Conv2d, Conv3d
from conformance.kernels.keys import Provider
from conformance.reference.families.conv import ConvSum
from conformance.testgen.families.conv.problems import conv_problems
from conformance.testgen.families.conv.shrinking import simpler_convolutions
from conformance.testgen.families.conv.sizes import ConvProblem, Sizes
from conformance.testgen.families.conv.trials import conv_trial
from conformance.testgen.family import BuildFacts, Family
from conformance.testgen.trial import Trial


class ConvFamily(Family[Conv, ConvProblem]):
    """Tests a `Conv2d` or a `Conv3d`. Its operands are drawn as a GEMM's, and laid out as tensors."""

    problem_type = ConvProblem
    references: ClassVar[Mapping[Provider, type]] = {Provider.HOST_REFERENCE: ConvSum}

    def __init__(self, kernel_type: type[Conv]) -> None:
        self.kernel_type = kernel_type

    def problems(self, kernel: Conv, built: BuildFacts) -> list[ConvProblem]:
        return conv_problems(kernel, built.multiprocessors)

    def trial(self, kernel: Conv, problem: ConvProblem, random: np.random.Generator) -> Trial:
        return replace(conv_trial(kernel.gemm, problem, random), grid_depth=kernel.slices)

    def simpler(self, kernel: Conv, problem: ConvProblem) -> Iterator[ConvProblem]:
        return simpler_convolutions(Sizes.of(kernel), problem)


FAMILIES = (ConvFamily(Conv2d), ConvFamily(Conv3d))
