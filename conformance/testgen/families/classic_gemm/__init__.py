"""How `device::Gemm` and its relatives are tested."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from conformance.kernels.families.classic_gemm.kernel import ClassicGemm, Variant
from conformance.reference.epilogues import Combination
from conformance.reference.expectation import Expectation
from conformance.testgen.families.classic_gemm.problems import ClassicProblem, classic_problems, for_variant
from conformance.testgen.family import BuildFacts, LeftOut, OfferedShape
from conformance.testgen.gemms.family import AnyGemmFamily
from conformance.testgen.gemms.trials import with_pointer_arrays
from conformance.testgen.trial import Trial


class ClassicGemmFamily(AnyGemmFamily[ClassicGemm, ClassicProblem]):
    """Tests a `ClassicGemm`. Each variant runs the common problems that it can take, and its own mode.

    The array variant also gets four guarded arrays of pointers to its matrices.
    """

    kernel_type = ClassicGemm
    problem_type = ClassicProblem

    def problems(self, kernel: ClassicGemm, built: BuildFacts) -> list[ClassicProblem]:
        return classic_problems(kernel, built)

    def lay_out(
        self, kernel: ClassicGemm, problem: ClassicProblem, reference: Combination, expectation: Expectation
    ) -> Trial:
        trial = super().lay_out(kernel, problem, reference, expectation)
        buffers = trial.buffers
        if kernel.variant is Variant.ARRAY:
            buffers = with_pointer_arrays(kernel, problem, trial).buffers
        elif kernel.overaligns_pointers and not problem.has_tight_pointers:
            # Otherwise CUTLASS would refuse most problems: see the known issue four_bit_pointers.
            roomy = {each: replace(each, alignment=2 * each.alignment) for each in buffers.values()}
            buffers = {name: roomy[each] for name, each in buffers.items()}
        return replace(trial, buffers=buffers, grid_depth=problem.batch * problem.slices)

    def plainer_modes(self, problem: ClassicProblem) -> list[dict[str, Any]]:
        return [{"slices": 1}, {"slices": min(2, problem.slices)}]

    def simpler(self, kernel: ClassicGemm, problem: ClassicProblem) -> Iterator[ClassicProblem]:
        return (for_variant(kernel, each) for each in super().simpler(kernel, problem))

    def from_shape(self, kernel: ClassicGemm, shape: OfferedShape) -> ClassicProblem | LeftOut:
        if shape.batch > 1 and not kernel.variant.has_batches:
            return LeftOut.UNSUPPORTED
        problem = super().from_shape(kernel, shape)
        return problem if isinstance(problem, LeftOut) else for_variant(kernel, problem)


FAMILIES = (ClassicGemmFamily(),)
