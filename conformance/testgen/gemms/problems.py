"""The problems that every GEMM runs. They follow from the kernel's tile, stages and declared alignment."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, ClassVar, TypeVar

from conformance.activations import Activation
from conformance.elements import FP8, f16, tf32
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.multipliers import Math
from conformance.reference.epilogues import LinearEpilogue
from conformance.reference.families.user_gemm import FunctionEpilogue
from conformance.testgen.combination_problems import (
    CombinationProblem,
    Data,
    Scalars,
    Strides,
    scalar_problems,
    value_problems,
    with_legal_scalars,
    with_real_values,
    with_unrounded_values,
)
from conformance.testgen.operands.special_values import SpecialTypes, special_problems
from conformance.testgen.problem import Axis, Limit, ProblemClasses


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


def around_waves(wave: int) -> Iterator[tuple[int, str]]:
    """Counts of tiles between which a stream-K scheduler changes its mind, and the words for each."""
    yield wave // 2, "half a wave"
    yield wave - 1, "just under a wave"
    yield wave, "a whole wave"
    yield wave + 1, "just over a wave"
    yield 2 * wave - 1, "just under 2 waves"
    # The 2.x scheduler also weighs whether the last wave completes a multiprocessor's load of blocks.
    yield from ((count * wave + 1, f"just over {count} waves") for count in (2, 3, 5))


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
        *special_problems(base, special_types(kernel), kernel.activation),
        *own,
        *_shapes_of_models(base, m, n, k, kernel),
        *_misaligned(base, kernel),
    ]
    return [with_scalars_for(kernel, problem) for problem in every if applies(problem, kernel)]


def special_types(kernel: GemmKernel, ordinary: str = "") -> SpecialTypes:
    narrow = tf32 if kernel.math is Math.FAST_F32 else kernel.multiplier.narrows_to
    # A D that is divided by scales of its own has no special values.
    d = kernel.output if kernel.result_type == kernel.output else None
    return SpecialTypes.of(narrow or kernel.a, narrow or kernel.b, kernel.source_type, d, ordinary=ordinary)


def applies(problem: CombinationProblem, kernel: GemmKernel) -> bool:
    """Whether the kernel's epilogue has what the problem varies."""
    if problem.scalars is not Scalars.BY_VALUE:
        # LinearCombinationLeakyRelu takes no pointers.
        return kernel.api == 3 or kernel.activation is not Activation.LEAKY_RELU
    if problem.null_c:
        return bool(kernel.source_type) and not kernel.fixed_beta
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


def _shapes_of_models(base: _Problem, m: Axis, n: Axis, k: Axis, kernel: GemmKernel) -> Iterator[_Problem]:
    """One extent is tiny and the others are long, as in decoding, routing and low-rank updates."""
    layer = replace(base, alpha=1, beta=0, strides=Strides.PACKED, needs_gpu=True)
    depth = k.extent(1024 / k.tile)
    yield replace(layer, purpose="a tiny M in a large layer", m=m.step, n=n.extent(2048 / n.tile), k=depth)
    yield replace(layer, purpose="a tiny N in a large layer", m=m.extent(1024 / m.tile, 1), n=n.step, k=depth)
    # The reference of a smooth activation would take seconds for so large a D.
    if kernel.activation.is_exact:
        rows, columns = m.extent(1024 / m.tile), n.extent(1024 / n.tile)
        yield replace(layer, purpose="a tiny K in a large layer", m=rows, n=columns, k=k.step)


def _misaligned(base: _Problem, kernel: GemmKernel) -> Iterator[_Problem]:
    """Each is off by half of its alignment, which the mildest of wrong checks would let through."""
    steps = dict(zip("mnk", kernel.extent_steps, strict=True))
    small = replace(base, m=3 * steps["m"], n=3 * steps["n"], k=3 * steps["k"])
    for name, step in steps.items():
        # Half a vector of a D with scales has no defined scale.
        if step > 1 and (name == "k" or kernel.result_type == kernel.output):
            off: dict[str, Any] = {name: 3 * step + step // 2}
            yield replace(small, purpose=f"a misaligned {name.upper()}", outside=Limit.EXTENT, **off)
    elements = (kernel.a, kernel.b, kernel.source_type, kernel.output)
    alignments = (*kernel.alignment[:2], kernel.source_alignment, kernel.alignment[2])
    for name, element, alignment in zip("ABCD", elements, alignments, strict=True):
        if element and alignment // 2 * element.bits >= 8:
            one = replace(small, misaligned=name)
            yield replace(one, purpose=f"a misaligned pointer to {name}", outside=Limit.POINTER)
            yield replace(one, purpose=f"misaligned lines of {name}", outside=Limit.LEADING_DIMENSION)
            yield replace(one, purpose=f"misaligned batches of {name}", outside=Limit.BATCH_STRIDE, batch=2)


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
