"""The base class of the families whose kernels are built around a plain GEMM."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar, TypeVar

from conformance.kernels.families.wrapper import GemmWrapper
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.keys import Provider
from conformance.testgen.family import BuildFacts, Family, LeftOut, OfferedShape
from conformance.testgen.gemms.family import AnyGemmFamily
from conformance.testgen.gemms.problems import GemmProblem

K = TypeVar("K", bound=GemmWrapper)
P = TypeVar("P", bound=GemmProblem)


class PlainSteps(AnyGemmFamily[GemmKernel, P]):
    """Draws, lays out and shrinks another family's problems as those of a plain GEMM."""

    def __init__(self, problem_type: type[P]) -> None:
        self.problem_type = problem_type

    def problems(self, kernel: GemmKernel, built: BuildFacts) -> list[P]:
        raise NotImplementedError("the wrapper's family lists the problems")


class WrapperFamily(Family[K, P]):
    """Tests a `GemmWrapper`. A subclass starts from what `plain` makes of the wrapped GEMM."""

    references: ClassVar[Mapping[Provider, type]] = AnyGemmFamily.references

    @cached_property
    def plain(self) -> PlainSteps[P]:
        return PlainSteps(self.problem_type)

    def simpler(self, kernel: K, problem: P) -> Iterator[P]:
        return self.plain.simpler(kernel.gemm, problem)

    def from_shape(self, kernel: K, shape: OfferedShape) -> P | LeftOut:
        return self.plain.from_shape(kernel.gemm, shape)
