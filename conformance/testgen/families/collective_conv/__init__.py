"""How Hopper's convolutions are tested."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from conformance.kernels.families.collective_conv.kernel import (
    CollectiveConv,
    CollectiveConv2d,
    CollectiveConv3d,
)
from conformance.kernels.kernel import labelled
from conformance.kernels.keys import Provider
from conformance.reference.families.conv import ConvSum, Geometry, Operator
from conformance.testgen.combination_problems import Strides
from conformance.testgen.families.conv.problems import common_convolutions, for_kernel
from conformance.testgen.families.conv.shrinking import simpler_convolutions
from conformance.testgen.families.conv.sizes import ConvProblem, Sizes
from conformance.testgen.families.conv.trials import conv_trial
from conformance.testgen.family import BuildFacts, Family
from conformance.testgen.problem import Limit
from conformance.testgen.trial import Trial


class CollectiveConvFamily(Family[CollectiveConv, ConvProblem]):
    """Tests a `CollectiveConv2d` or 3d with the problems of the 2.x convolutions, as far as it takes them."""

    problem_type = ConvProblem
    references: ClassVar[Mapping[Provider, type]] = {Provider.HOST_REFERENCE: ConvSum}

    def __init__(self, kernel_type: type[CollectiveConv]) -> None:
        self.kernel_type = kernel_type

    def problems(self, kernel: CollectiveConv, built: BuildFacts) -> list[ConvProblem]:
        sizes = Sizes(kernel.gemm, kernel.operator, kernel.rank)
        every = [
            *common_convolutions(sizes, built.read_from_binary["stages"], built.multiprocessors),
            *_own(sizes),
        ]
        if kernel.operator is Operator.WGRAD:
            # It refuses gaps in the output's gradient and in the filter's.
            every = [
                replace(each, outside=each.outside or Limit.MODE)
                if {"A", "D"} & {*each.uneven, *each.far}
                else replace(each, packed="AD")
                for each in every
            ]
        return for_kernel(kernel.gemm, filter(can_be_asked, every), is_offered)

    def trial(self, kernel: CollectiveConv, problem: ConvProblem, random: np.random.Generator) -> Trial:
        trial = conv_trial(kernel.gemm, problem, random)
        far = labelled("far_padding", _far_padding(problem.geometry), "dhw"[-kernel.rank :])
        return replace(trial, arguments=trial.arguments | far, refills=True)

    def simpler(self, kernel: CollectiveConv, problem: ConvProblem) -> Iterator[ConvProblem]:
        every = simpler_convolutions(Sizes(kernel.gemm, kernel.operator, kernel.rank), problem)
        return (each for each in every if can_be_asked(each) and (each.may_be_refused or is_offered(each)))


def _own(sizes: Sizes) -> Iterator[ConvProblem]:
    along_m, along_n, _ = sizes.gemm.cluster
    ragged = sizes.tiled(
        "clusters that overhang both edges", 2 * along_m + 1, sizes.width.extent(along_n + 1, -1)
    )
    yield replace(ragged, launches=2)
    # One copy then runs through several images, and starts and ends within a row.
    yield sizes.problem("many small images", images=29, image=(2, 2, 3), strides=Strides.PACKED)
    yield sizes.problem(
        "less padding on the far side of every axis", window=(3, 3, 4), padding=(1, 2, 3), cropped=True
    )


def _far_padding(geometry: Geometry) -> tuple[int, ...]:
    return tuple(
        near - geometry.cropped * stride
        for near, stride in zip(geometry.padding, geometry.stride, strict=True)
    )


def can_be_asked(problem: ConvProblem) -> bool:
    """CUTLASS always works out the output's extents here, from the padding on both sides."""
    return not problem.derives_output and min(_far_padding(problem.geometry)) >= 0


def is_offered(problem: ConvProblem) -> bool:
    geometry = problem.geometry
    # A descriptor has 16 bits for the corners of all axes together.
    limit = 2 ** (16 // len(geometry.image) - 1)
    reaches = ((taps - 1) * step for taps, step in zip(geometry.window, geometry.dilation, strict=True))
    return (
        not geometry.flipped
        and (geometry.operator is not Operator.DGRAD or max(geometry.stride) == 1)
        and max(reaches) < limit
    )


FAMILIES = (CollectiveConvFamily(CollectiveConv2d), CollectiveConvFamily(CollectiveConv3d))
