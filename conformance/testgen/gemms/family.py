"""The base class of every family of GEMMs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any, ClassVar, TypeVar

import numpy as np

from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.keys import Provider
from conformance.reference.casts import Values
from conformance.reference.epilogues import Combination
from conformance.reference.expectation import Expectation
from conformance.reference.families import gemm as sums
from conformance.reference.families.gemm import Scales
from conformance.reference.sums import Sum
from conformance.testgen.combination_problems import Strides
from conformance.testgen.family import Family, LeftOut, OfferedShape
from conformance.testgen.gemms.drawing import Drawing, Drawn
from conformance.testgen.gemms.problems import GemmProblem, linear_epilogue, with_scalars_for
from conformance.testgen.gemms.trials import gemm_trial
from conformance.testgen.shrinking import PLAIN_VALUES, changed, may_shrink, smaller
from conformance.testgen.trial import Trial

K = TypeVar("K", bound=GemmKernel)
P = TypeVar("P", bound=GemmProblem)

# Multiply-adds of whole tiles. The CPU executor's slowest kernels take half the default timeout over these.
_MOST_ON_THE_CPU = 2**27
# One core takes some seconds for the products of a problem this large.
_MOST_ON_THE_HOST = 2**34


class AnyGemmFamily(Family[K, P]):
    """What every family of GEMMs shares: drawing operands, laying them out, shrinking, and users' shapes.

    A subclass lists its `problems`. If its kernel takes more than A, B, C and D, it extends `lay_out`. If its
    problems have modes such as split-K, `plainer_modes` tells shrinking how to take them out.
    """

    references: ClassVar[Mapping[Provider, type]] = {
        Provider.HOST_REFERENCE: sums.GemmSum,
        Provider.DEVICE_REFERENCE: sums.DeviceGemmSum,
    }

    def plainer_modes(self, problem: P) -> list[dict[str, Any]]:
        """Changes that take one of the family's own modes out of a failing problem."""
        return []

    def trial(self, kernel: K, problem: P, random: np.random.Generator) -> Trial:
        return self.lay_out(kernel, problem, *self.draw(kernel, problem, random))

    def draw(self, kernel: K, problem: P, random: np.random.Generator) -> Drawn:
        return self.drawing(kernel, problem, random).draw(problem.has_any_scalars)

    def drawing(self, kernel: K, problem: P, random: np.random.Generator) -> Drawing:
        def make_sum(a: Values, b: Values, scales: Scales | None) -> Sum:
            return sum_type(kernel.accumulator, a, b, kernel.conjugate, scales)

        sum_type: type[sums.GemmSum] = self.references[reference_provider(problem)]
        return Drawing(kernel, problem, random, make_sum, linear_epilogue(kernel))

    def lay_out(self, kernel: K, problem: P, reference: Combination, expectation: Expectation) -> Trial:
        """A subclass adds its own buffers here, and says what it expects of the launch."""
        return gemm_trial(kernel, problem, reference, expectation)

    def simpler(self, kernel: K, problem: P) -> Iterator[P]:
        batches: list[dict[str, Any]] = [{"batch": 1, "shared": ""}, {"batch": min(2, problem.batch)}]
        yield from changed(problem, *batches, *self.plainer_modes(problem), *PLAIN_VALUES)
        if may_shrink(problem):
            yield from smaller(problem, dict(zip("mnk", kernel.extent_steps, strict=True)))

    def from_shape(self, kernel: K, shape: OfferedShape) -> P | LeftOut:
        extents, tile = (shape.m, shape.n, shape.k), (*kernel.output_tile, kernel.tile[2])
        if any(extent % step for extent, step in zip(extents, kernel.extent_steps, strict=True)):
            return LeftOut.MISALIGNED
        work = shape.batch * prod(extent + -extent % size for extent, size in zip(extents, tile, strict=True))
        if work > _MOST_ON_THE_CPU and not shape.runs_on_gpu:
            return LeftOut.TOO_LARGE
        problem = self.problem_type(
            f"the shape {shape}",
            *extents,
            batch=shape.batch,
            strides=Strides.PACKED,
            has_any_scalars=True,
            may_borrow_gpu=shape.may_borrow_gpu,
        )
        given = {name: value for name in ("alpha", "beta") if (value := getattr(shape, name)) is not None}
        return with_scalars_for(kernel, replace(problem, **given))


def reference_provider(problem: GemmProblem) -> Provider:
    is_large = problem.batch * problem.m * problem.n * problem.k > _MOST_ON_THE_HOST
    borrows = is_large and problem.may_borrow_gpu and sums.has_cublas()
    return Provider.DEVICE_REFERENCE if borrows else Provider.HOST_REFERENCE
