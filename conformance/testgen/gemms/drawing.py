"""Draws the values of A, B and C for one GEMM problem."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from conformance.elements import FP8, Element, e5m2
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.multipliers import Math, OpClass
from conformance.reference import accumulation
from conformance.reference.accumulation import ErrorRate
from conformance.reference.casts import Values, limits, round_to
from conformance.reference.epilogues import Combination, LinearEpilogue
from conformance.reference.expectation import Expectation
from conformance.reference.families.conv import ConvSum
from conformance.reference.families.gemm import Scales
from conformance.reference.sums import Sum
from conformance.testgen.combination_problems import (
    BATCH_FACTORS,
    SPECIAL_CLASSES,
    CombinationProblem,
    Data,
    Scalars,
)
from conformance.testgen.gemms.problems import special_types
from conformance.testgen.operands.redrawing import first_that_shows_errors, suits_exact_comparison
from conformance.testgen.operands.special_values import with_special_values

# Two tf32 values hold 22 bits of an f32.
_THREE_TF32_BITS = 22
_LARGEST_SCALE = 16

MakeSum = Callable[[Values, Values, Scales | None], Sum]
"""From A and B as batches of matrices, and their scales."""
Drawn = tuple[Combination, Expectation]


@dataclass(frozen=True)
class _Strength:
    """How large integer operands are, and how many products of each sum are not zero."""

    a: int
    b: int
    terms: int
    scale: int = 1


@dataclass(frozen=True)
class Drawing:
    """Chooses the values of one problem whose sums are products of A and B.

    Most problems get integers, as large and as dense as the kernel can sum with no rounding, so that D can be
    compared bit for bit. The others get real values and a derived bound.
    """

    kernel: GemmKernel
    problem: CombinationProblem
    random: np.random.Generator
    make_sum: MakeSum
    epilogue: LinearEpilogue

    def draw(self, has_any_scalars: bool = False) -> Drawn:
        """Operands that can show an error, and what they must give."""
        if has_any_scalars:
            return first_that_shows_errors(self.problem, self._integers_with_any_scalars())
        draws = self._reals() if self.problem.has_real_values else self._integers()
        with np.errstate(invalid="ignore", over="ignore"):
            reference, expectation = first_that_shows_errors(self.problem, draws)
        is_per_batch = self.problem.scalars is Scalars.PER_BATCH
        return reference, _batch_by_batch(reference) if is_per_batch else expectation

    def _integers(self) -> Iterator[Drawn]:
        """The largest and densest integers for which the kernel's arithmetic is exact."""
        strength: _Strength | None = self._first_strength()
        while strength:
            if reference := self._exact_reference(strength):
                yield reference, reference.exact()
            else:
                strength = self._weaker(strength)

    def _integers_with_any_scalars(self) -> Iterator[Drawn]:
        """The sums are exact. If the scalars make the epilogue round, the bound allows for that alone."""
        given, compute = (self.problem.alpha, self.problem.beta), self.kernel.compute_type
        alpha, beta = (round_to(compute, np.array(scalar + 0.0)).item() for scalar in given)
        # The operands are drawn for the next larger powers of two, with which an epilogue can be exact.
        # Beta matters to that only where D must not overflow.
        drawn_alpha, drawn_beta = (
            math.copysign(2.0 ** math.ceil(math.log2(abs(scalar))), scalar.real) if scalar else 0
            for scalar in (alpha, beta * self.kernel.output.is_integer)
        )
        plain = replace(self, problem=replace(self.problem, alpha=drawn_alpha, beta=drawn_beta))
        for drawn, _ in plain._integers():
            rescaled = alpha * drawn.alpha / drawn_alpha if alpha else 0
            reference = replace(drawn, alpha=rescaled, beta=beta)
            if reference.is_exact():
                yield reference, reference.exact()
            else:
                yield reference, replace(reference.within(ErrorRate(0, 0), 1), noise=None)

    def _reals(self) -> Iterator[Drawn]:
        kernel, problem = self.kernel, self.problem
        narrow = kernel.multiplier.narrows_to if problem.data is Data.REAL else None
        while True:
            a = self._real_matrix("A", kernel.a, narrow)
            b = self._real_matrix("B", kernel.b, narrow)
            c = self._real_matrix("C", kernel.source_type or kernel.result_type, None)
            reference = self._reference(a, b, c, self._scales(self._real_scales), rescale=True)
            yield reference, reference.within(self.error_rate(), problem.slices_through_d)

    def _first_strength(self) -> _Strength:
        kernel, problem = self.kernel, self.problem
        if problem.data is Data.LARGEST:
            return _Strength(1, 1, terms=1)
        size = {Data.ROUNDING: 32, Data.SATURATING: 32, Data.POSITIVE: 8}.get(problem.data, 4)
        if problem.data is Data.ROUNDING and kernel.result_type == e5m2:
            # Among larger sums, its steps are so wide that there is hardly a tie.
            return _Strength(2, 2, problem.k, 2 if kernel.scaling else 1)
        wide = 2 ** (kernel.accumulator.precision - 3)
        a = min(wide if problem.data is Data.WIDE_A else size, self._widest(kernel.a))
        b = min(wide if problem.data is Data.WIDE_B else size, self._widest(kernel.b))
        return _Strength(a, b, problem.k, _LARGEST_SCALE if kernel.scaling else 1)

    def _widest(self, element: Element) -> int:
        if self.kernel.math is Math.FAST_F32:
            return int(2**_THREE_TF32_BITS)
        exact = int(2 ** (self.kernel.multiplier.narrows_to or element).precision)
        return exact if element.is_integer else int(min(exact, limits(element)[1]))

    def _weaker(self, strength: _Strength) -> _Strength | None:
        """Smaller values first, then fewer terms, and an operand that is meant to be wide last."""
        # Values of size 1 with no sign would all be equal, and hide any mix-up among them.
        least_a, least_b = (
            1 if self._is_signed(element) else 2 for element in (self.kernel.a, self.kernel.b)
        )
        a = strength.a if self.problem.data is Data.WIDE_A else min(strength.a, max(least_a, strength.a // 2))
        b = strength.b if self.problem.data is Data.WIDE_B else min(strength.b, max(least_b, strength.b // 2))
        steps = (
            replace(strength, scale=strength.scale // 2) if strength.scale > max(a, b, 2) else strength,
            replace(strength, a=a) if strength.a >= strength.b else strength,
            replace(strength, b=b),
            replace(strength, a=a),
            replace(strength, terms=min(strength.terms, max(1, strength.terms // 2))),
            replace(strength, a=max(1, strength.a // 2), b=max(1, strength.b // 2)),
        )
        return next((step for step in steps if step != strength), None)

    def _exact_reference(self, strength: _Strength) -> Combination | None:
        kernel, problem = self.kernel, self.problem
        a = self._integer_matrix("A", kernel.a, strength.a)
        b = self._integer_matrix("B", kernel.b, strength.b)
        if strength.terms < problem.k:
            if problem.data is Data.WIDE_B:
                a = a * self._thinning(a.shape[1], a.shape[2], strength.terms)
            else:
                b = b * self._thinning(b.shape[2], b.shape[1], strength.terms).T
        if problem.data is Data.SATURATING:
            # Rows have from one term to all, so that sums fall on both sides of D's limits.
            _, rows, depth = a.shape
            a = a * (self.random.permutation(depth) < np.geomspace(1, depth, rows)[:, None])
        if problem.data is Data.ZERO_ROWS:
            a[:, : a.shape[1] // 2] = 0
        # Scales make large sums, and FP8 has a short range. Fewer terms would fit too, and test less.
        fits_by_alpha = bool(kernel.scaling) or kernel.output in FP8
        keeps_alpha = problem.data in (Data.ROUNDING, Data.SATURATING) or problem.slices_through_d > 1
        rescale = self.epilogue.is_curved or (fits_by_alpha and not keeps_alpha)
        source = kernel.source_type or kernel.result_type
        largest_c = (
            2 if rescale else min(64, 2 ** max(1, min(source.precision, kernel.result_type.precision) - 4))
        )
        scales = self._scales(partial(self._integer_scales, strength.scale))
        c, state = self._integer_matrix("C", source, largest_c), self.random.bit_generator.state
        reference = self._reference(a, b, c, scales, rescale)
        if not (self._fits_fp8_sums(a, b, reference.sum) and suits_exact_comparison(reference, problem)):
            return None
        if problem.data not in SPECIAL_CLASSES:
            return reference

        def sum_of(special_a: Values, special_b: Values) -> Sum:
            # What `make_sum` draws itself, such as a pattern of sparsity, must be what was found exact.
            later, self.random.bit_generator.state = self.random.bit_generator.state, state
            total = self.make_sum(special_a, special_b, scales)
            self.random.bit_generator.state = later
            return total

        types = special_types(kernel, problem.ordinary)
        return with_special_values(problem.data, types, reference, (a, b), sum_of, self.random)

    def _fits_fp8_sums(self, a: Values, b: Values, total: Sum) -> bool:
        if not self.kernel.fp8_span:
            return True
        if isinstance(total, ConvSum):
            # Its tensors are not the factors, and the order of its taps is the kernel's choice.
            return bool(total.largest_partial < 2**accumulation.FP8_SUM_BITS)
        return accumulation.fp8_sums_are_exact(a, b, self.kernel.fp8_span)

    def _scales(self, draw: Callable[[Element, int], Values]) -> Scales | None:
        problem, scaling = self.problem, self.kernel.scaling
        if not scaling:
            return None
        extents = (problem.m, problem.n, problem.k)
        m, n, k = (-(-extent // reach) for extent, reach in zip(extents, scaling.granularity, strict=True))
        a, b = np.split(draw(scaling.element, problem.batch * (m + n) * k), [problem.batch * m * k])
        return Scales(a.reshape(problem.batch, m, k), b.reshape(problem.batch, k, n), scaling.granularity)

    def _integer_scales(self, largest: int, element: Element, count: int) -> Values:
        """Each value comes equally often, so a few scales all differ."""
        values = np.unique(round_to(element, np.arange(1.0, largest + 1)))
        return self.random.permutation(np.resize(self.random.permutation(values), count))

    def _real_scales(self, element: Element, count: int) -> Values:
        return round_to(element, 2 ** self.random.uniform(-2, 2, count))

    def _thinning(self, lines: int, depth: int, terms_of_k: int) -> Values:
        """Keeps that share of each line, and spreads it so that every position is used."""
        terms = max(1, terms_of_k * depth // self.problem.k)
        kept: Values = (self.random.permutation(depth) - terms * np.arange(lines)[:, None]) % depth < terms
        return kept

    def _reference(
        self, a: Values, b: Values, c: Values, scales: Scales | None, rescale: bool
    ) -> Combination:
        kernel, problem = self.kernel, self.problem
        if problem.nan_in_c and not (kernel.source_type or kernel.output).is_integer:
            c = c * np.nan
        c = np.broadcast_to(c, (problem.batch, problem.m, problem.n))
        reference = self.epilogue.on(self.make_sum(a, b, scales), c, problem.alpha, problem.beta)
        if rescale:
            # Smooth activations are flat far from 0, and a tolerance must not swallow C.
            spread = float(np.sqrt(np.mean(np.abs(reference.product_term) ** 2)))
            return replace(reference, alpha=problem.alpha * 2.0 ** -int(np.log2(max(spread, 1))))
        return reference

    def _is_signed(self, element: Element) -> bool:
        """Negative values would saturate an unsigned D, which only one problem wants."""
        may_go_negative = self.kernel.output.kind != "unsigned" or self.problem.data is Data.SATURATING
        return element.kind != "unsigned" and may_go_negative and self.problem.data is not Data.POSITIVE

    def _integer_matrix(self, operand: str, element: Element, size: int) -> Values:
        """Never zero, so that every product counts."""
        shape = (*self.problem.shape(operand), 1 + element.is_complex)
        # Both types give the same numbers, and the narrow one gives them sooner.
        kind = np.int32 if size < 2**31 else np.int64
        values = self.random.integers(-size if self._is_signed(element) else 0, size, shape, kind)
        values += values >= 0
        if size > (highest := limits(element)[1]):
            np.minimum(values, int(highest), out=values)
        return _from_components(values.astype(np.float64))

    def _real_matrix(self, operand: str, element: Element, narrow: Element | None) -> Values:
        if element.is_integer:
            return self._integer_matrix(operand, element, self._widest(element))
        # Below 1, FP6 and FP4 have next to no values.
        largest = limits(element)[1] if element.bits < 8 else 1
        values = self.random.uniform(
            -largest, largest, (*self.problem.shape(operand), 1 + element.is_complex)
        )
        return _from_components(round_to(narrow or element, values))

    def error_rate(self) -> ErrorRate:
        """Of the kernel's sums of real values. Integers are summed exactly."""
        kernel, problem = self.kernel, self.problem
        if kernel.accumulator.is_integer:
            return ErrorRate(0, 0)
        terms = problem.k * (2 if kernel.a.is_complex else 1)
        accumulator, narrow = kernel.accumulator, kernel.multiplier.narrows_to
        if kernel.opclass is OpClass.SIMT or accumulator.precision == 53:
            # Maxwell's f16 multiplies and adds in two steps. Gauss's method adds before and after.
            rate = accumulation.rounded_sums(terms + 3, accumulator) * (
                2 if kernel.math is Math.GAUSSIAN else 1
            )
        elif kernel.fp8_span:
            rate = accumulation.fp8_sums(terms, kernel.fp8_span)
        else:
            bits = narrow.bits if narrow else min(32, max(kernel.a.bits, kernel.b.bits))
            rate = accumulation.tensor_core_sums(terms, kernel.arch, bits, accumulator)
        if kernel.scaling and kernel.scaling.element.kind == "float" and not kernel.fp8_span:
            # Each block's sum is multiplied by the product of two scales, and added in f32.
            rate += accumulation.rounded_sums(-(-terms // kernel.scaling.granularity[2]) + 2, accumulator)
        if kernel.math is Math.FAST_F32:
            # Three products, which leave out the product of the low halves and round those halves.
            rate = rate * 3 + accumulation.narrowed_operands(_THREE_TF32_BITS - 1)
        if problem.data is Data.UNROUNDED and narrow:
            rate += accumulation.narrowed_operands(narrow.precision)
        # Sums from other warps and other blocks, of which each covers at least a tile of K.
        partial_sums = kernel.partial_sums - 1 + kernel.stream_k * -(-problem.k // kernel.tile[2])
        partial_sums += problem.slices - problem.slices_through_d
        return rate + accumulation.rounded_sums(partial_sums, accumulator)


def _batch_by_batch(reference: Combination) -> Expectation:
    """With `BATCH_FACTORS`, which change no magnitude and so keep an exact result exact."""
    parts = [
        replace(reference, alpha=reference.alpha * of_alpha, beta=reference.beta * of_beta).exact()
        for of_alpha, of_beta in BATCH_FACTORS
    ]
    batches = np.arange(len(reference.c))
    own = (batches % len(parts), batches)
    bound = None if parts[0].is_exact else np.array([each.bound for each in parts])[own]
    return Expectation(parts[0].element, np.array([each.ideal for each in parts])[own], bound)


def _from_components(values: Values) -> Values:
    return (values.view(np.complex128) if values.shape[-1] == 2 else values)[..., 0]
