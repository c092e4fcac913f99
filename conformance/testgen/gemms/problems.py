"""The problems that every GEMM runs. They follow from the kernel's tile, stages and declared alignment."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from typing import ClassVar, TypeVar

from conformance.activations import Activation
from conformance.elements import FP8, f16
from conformance.kernels.gemm_base import GemmKernel
from conformance.reference.epilogues import LinearEpilogue
from conformance.reference.families.user_gemm import FunctionEpilogue
from conformance.testgen.combination_problems import (
    CombinationProblem,
    Data,
    Strides,
    scalar_problems,
    value_problems,
    with_legal_scalars,
    with_real_values,
    with_unrounded_values,
)
from conformance.testgen.problem import Axis, ProblemClasses


@dataclass(frozen=True)
class GemmProblem(CombinationProblem):
    """What every kind of GEMM can vary. A family with modes of its own extends it."""

    CLASSES: ClassVar[ProblemClasses] = {
        **CombinationProblem.CLASSES,
        "empty_operands": lambda p: p.k + p.spare_k == 0,
        "batched": lambda p: p.batch > 1,
    }

    batch: int = 1
    shared: str = ""
    """The operands that all batches share through a stride of 0."""
    spare_k: int = 0
    """How much further along K the kernel may read A and B. It finds poison there."""
    has_any_scalars: bool = False
    """Whether alpha and beta may be numbers for which no operands give an exact result."""
    may_borrow_gpu: bool = False
    """Whether the reference may multiply on the GPU, if the host would take too long."""

    @property
    def modes(self) -> dict[str, int]:
        """The numbers that the host code gets besides sizes, strides and scalars."""
        return {"batch": self.batch}

    @property
    def unusual_modes(self) -> dict[str, int]:
        """Those that differ from their defaults, for a failure's text."""
        defaults = type(self)("", 0, 0, 0).modes
        return {name: value for name, value in self.modes.items() if value != defaults[name]}

    def shape(self, operand: str) -> tuple[int, int, int]:
        batches, rows, columns = super().shape(operand)
        return 1 if operand in self.shared else batches, rows, columns


_Problem = TypeVar("_Problem", bound=GemmProblem)
_Scaled = TypeVar("_Scaled", bound=CombinationProblem)


def linear_epilogue(kernel: GemmKernel) -> LinearEpilogue:
    linear = LinearEpilogue(kernel.compute_type, kernel.result_type, kernel.activation)
    custom = kernel.custom_epilogue
    return FunctionEpilogue(**vars(linear), custom=custom) if custom else linear


def with_scalars_for(kernel: GemmKernel, problem: _Scaled) -> _Scaled:
    """Returns the problem with the nearest alpha and beta that this kernel takes and that hide no error."""
    # ReLU would turn a product that is never positive into 0, and so hide any error.
    if kernel.a.kind == kernel.b.kind == "unsigned" and kernel.activation is Activation.RELU:
        problem = replace(problem, alpha=abs(problem.alpha))
    if kernel.fixed_beta is not None:
        problem = replace(
            problem, beta=kernel.fixed_beta, nan_in_c=problem.nan_in_c and not kernel.fixed_beta
        )
    return with_legal_scalars(
        problem if kernel.source_type else replace(problem, beta=0), linear_epilogue(kernel)
    )


def axes(kernel: GemmKernel) -> tuple[Axis, Axis, Axis]:
    m, n, k = map(Axis, (*kernel.output_tile, kernel.tile[2]), kernel.extent_steps)
    return m, n, k


def base_problem(kernel: GemmKernel, kind: type[_Problem]) -> _Problem:
    """The problem that all others vary: it is small, and ends within a tile in every direction."""
    m, n, k = axes(kernel)
    return kind("", m.extent(1, 1), n.extent(0.5, 1), k.extent(1, 1))


def with_common_problems(
    kernel: GemmKernel, base: _Problem, stages: int, own: Iterable[_Problem]
) -> list[_Problem]:
    """What every GEMM must get right, as variations of `base`, and after that the family's `own` problems."""
    m, n, k = axes(kernel)
    every = [
        *_extents(base, m, n, k, stages),
        *scalar_problems(base),
        *_strides(base, m, n),
        *value_problems(base, linear_epilogue(kernel)),
        *_sums(base, k, kernel),
        *own,
    ]
    return [with_scalars_for(kernel, problem) for problem in every if _applies(problem, kernel)]


def _applies(problem: GemmProblem, kernel: GemmKernel) -> bool:
    if problem.in_place:
        return kernel.source_type == kernel.output
    if problem.alpha == 0 == kernel.fixed_beta:
        return False
    return bool(kernel.source_type) or not (problem.nan_in_c or problem.alpha == 0)


def _extents(base: _Problem, m: Axis, n: Axis, k: Axis, stages: int) -> Iterator[_Problem]:
    kind = type(base)
    yield kind("one whole tile", m.tile, n.tile, k.tile, strides=Strides.PACKED)
    yield kind("the smallest legal", m.step, n.step, k.step, strides=Strides.PACKED)
    yield kind("several tiles", m.extent(2, 1), n.extent(1, 3), k.extent(2, 1), strides=Strides.PACKED)
    edges = cycle(
        [
            (m.extent(1, -1), n.extent(1, 1)),
            (m.extent(1, 1), n.extent(1, -1)),
            (m.step, n.extent(2, 1)),
            (m.extent(1, -1), n.extent(1, -1)),
            (m.extent(2), n.step),
        ]
    )
    depths = {
        "K below one tile": k.extent(1, -1),
        "the smallest K": k.step,
        "K just short of the stages": k.extent(stages, -1),
        "K that fills the stages": k.extent(stages),
        "K just past the stages": k.extent(stages, 1),
        "K that wraps the stages twice": k.extent(2 * stages + 0.5, 1),
    }
    for (purpose, depth), (rows, columns) in zip(depths.items(), edges, strict=False):
        yield kind(purpose, rows, columns, depth)
    yield replace(base, purpose="K of 0", k=0)
    yield replace(base, purpose="K of 0 in larger operands", k=0, spare_k=k.extent(stages))


def _strides(base: _Problem, m: Axis, n: Axis) -> Iterator[_Problem]:
    yield replace(base, purpose="batches", batch=3)
    yield replace(base, purpose="batches that share A and C", batch=2, shared="AC", alpha=-1, beta=1)
    yield replace(base, purpose="batches that share B", batch=2, shared="B", strides=Strides.PACKED)
    # Each far line takes a page of its own on a GPU, so there are few.
    few = replace(base, m=max(m.step, 16) + m.step, n=max(n.step, 8) + n.step)
    yield replace(few, purpose="lines gigabytes apart", strides=Strides.FAR_LINES)
    yield replace(few, purpose="batches gigabytes apart", batch=3, strides=Strides.FAR_BATCHES)


def _sums(base: _Problem, k: Axis, kernel: GemmKernel) -> Iterator[_Problem]:
    if 0 < kernel.fp8_span < math.inf:
        long = replace(base, k=k.extent(2048 / k.tile, 1), alpha=1, data=Data.POSITIVE)
        if kernel.activation is Activation.RELU and (kernel.scaling or kernel.output in FP8):
            # Alpha brings these sums near 1, so a negative beta*C would leave nothing above 0.
            long = replace(long, beta=1)
        yield replace(long, purpose="sums that only f32 holds")
    if not kernel.result_type.is_integer:
        yield real_problem(kernel, base)
        if kernel.multiplier.narrows_to:
            yield with_unrounded_values(base)


def real_problem(kernel: GemmKernel, base: _Problem) -> _Problem:
    # A narrow accumulator's bound grows past its result if K is long.
    depth = 64 if kernel.accumulator == f16 or kernel.fp8_span == math.inf else 256
    k = axes(kernel)[2]
    return with_real_values(replace(base, k=k.extent(depth / k.tile, 1)))
