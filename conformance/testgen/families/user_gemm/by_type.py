"""Hands a user's type to the shipped family that it belongs to, less the problems that it cannot take."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from packaging.version import Version

from conformance.activations import LEAKY_RELU_SLOPE, Activation
from conformance.kernels.families.user_gemm.answers import Answers
from conformance.kernels.families.user_gemm.built import Kind
from conformance.kernels.families.user_gemm.kernel import UsersType
from conformance.kernels.fields import overridden
from conformance.kernels.gemm_base import GemmKernel
from conformance.testgen.combination_problems import SPECIAL_CLASSES, CombinationProblem
from conformance.testgen.family import AnyFamily, BuildFacts, LeftOut, OfferedShape
from conformance.testgen.trial import Trial
from conformance.testgen.users_family import UsersFamily
from conformance.verdict import Failure, FailureKind

# Whether a class is one of these shows in the ending of its name.
_KNOWN_EPILOGUES = (
    *("LinearCombination", "LinearCombinationClamp", "LinearCombinationRelu", "LinearCombinationLeakyRelu"),
    *("LinearCombinationGeneric", "ScaledAcc", "LinCombEltAct", "LinCombBlockScaleFactor"),
)
_FLUSHING_FLAG = re.compile("use_fast_math|ftz")


@dataclass(frozen=True)
class Limits:
    """How a user's type differs from the shipped kernel that it is like."""

    lacks: frozenset[str]
    """The classes of problems that it cannot be asked for."""
    unknown_epilogue: str
    """The name of its epilogue, if neither the harness nor the user's reference says what that computes."""

    @classmethod
    def of(cls, gemm: GemmKernel, answers: Answers, flags: Iterable[str]) -> "Limits":
        is_universal = answers["kind"] == Kind.UNIVERSAL
        lacks = {
            "batched": answers["api"] == 3 and not answers["batches"],
            "parallel_split_k": is_universal and not answers["splits_in_parallel"],
            # A later slice adds to D, which it must be able to read as C.
            "serial_split_k": answers["ignores_c"]
            or (answers["kind"] == Kind.SPARSE and not answers["splits"]),
            "own_scalars": gemm.fixed_beta is not None,
            # The results of a user's function need not have ties, or reach D's limits.
            **dict.fromkeys(("rounding", "saturating"), bool(gemm.custom_epilogue)),
        }
        name = answers.text("epilogue")
        is_cutlass = not gemm.custom_epilogue and answers["activation"] and name.endswith(_KNOWN_EPILOGUES)
        is_known = gemm.custom_epilogue or is_cutlass
        # Only of CUTLASS's own epilogues is it known how they take scalars, and what they make of a NaN.
        lacks |= dict.fromkeys(("device_scalars", "null_c", *SPECIAL_CLASSES.values()), not is_cutlass)
        lacks["subnormals"] |= any(map(_FLUSHING_FLAG.search, flags))
        return cls(frozenset(each for each, holds in lacks.items() if holds), "" if is_known else name)


def gemm_in(kernel: Any) -> GemmKernel:
    gemm: GemmKernel = getattr(kernel, "gemm", kernel)
    return gemm


class UsersTypeFamily(UsersFamily[Any]):
    """Tests a `UsersType`. Its description as built is of a shipped class, and also has `limits`."""

    problem_type = CombinationProblem

    def __init__(self, kernel_type: type[UsersType], shipped: Iterable[AnyFamily]) -> None:
        self.kernel_type = kernel_type
        self._shipped = {family.kernel_type: family for family in shipped}

    def _like(self, kernel: Any) -> AnyFamily:
        return next(self._shipped[kind] for kind in type(kernel).__mro__ if kind in self._shipped)

    def as_built(self, kernel: UsersType, read_from_binary: Mapping[str, int], cutlass: Version) -> Any:
        shipped = kernel.as_built(read_from_binary)
        shipped = self._like(shipped).as_built(shipped, read_from_binary, cutlass)
        answers = Answers(kernel.type, read_from_binary)
        return overridden(shipped, limits=Limits.of(gemm_in(shipped), answers, kernel.flags_for("nvcc")))

    def problems(self, kernel: Any, built: BuildFacts) -> list[Any]:
        every = self._like(kernel).problems(kernel, built)
        return [each for each in every if not each.classes & kernel.limits.lacks]

    def trial(self, kernel: Any, problem: Any, random: np.random.Generator) -> Trial:
        trial = self._like(kernel).trial(kernel, problem, random)
        slope = LEAKY_RELU_SLOPE * (gemm_in(kernel).activation is Activation.LEAKY_RELU)
        return replace(trial, arguments=trial.arguments | {"slope": slope})

    def simpler(self, kernel: Any, problem: Any) -> Iterator[Any]:
        fixed = gemm_in(kernel).fixed_beta
        return (each for each in self._like(kernel).simpler(kernel, problem) if fixed in (None, each.beta))

    def can_draw_ahead(self, kernel: Any) -> bool:
        # A user's reference function need not be safe in threads.
        return not gemm_in(kernel).custom_epilogue

    def advice(self, kernel: Any, failure: Failure) -> str | None:
        if failure.kind is not FailureKind.MISMATCH or not (name := kernel.limits.unknown_epilogue):
            return None
        return (
            f"The harness does not know what this {name} computes, and expected alpha*A*B + beta*C with "
            "any activation that it knows. If the epilogue does more, give it a reference."
        )


class UsersGemmFamily(UsersTypeFamily):
    """Tests a `UserGemm`, which also takes the rows of `--problems`."""

    def from_shape(self, kernel: Any, shape: OfferedShape) -> Any:
        problem = self._like(kernel).from_shape(kernel, shape)
        is_lacking = not isinstance(problem, LeftOut) and problem.classes & kernel.limits.lacks
        return LeftOut.UNSUPPORTED if is_lacking else problem
