"""Epilogues: what a kernel makes of its sums, and what it must then write."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from conformance.activations import Activation
from conformance.elements import Element
from conformance.reference.accumulation import ErrorRate
from conformance.reference.activations import STEEPEST_SLOPE, activate, activation_error
from conformance.reference.casts import Values, limits, round_to, smallest_step, unit_roundoff
from conformance.reference.expectation import Expectation
from conformance.reference.sums import Sum, SumError, largest_size, size_of


class EpilogueResult(ABC):
    """An epilogue applied to a sum, with any operands of its own such as C.

    The sum says how wrong an accumulator may be. A subclass says what its epilogue makes of the sum and of
    that error, so any epilogue can follow any sum.
    """

    sum: Sum

    @property
    @abstractmethod
    def operands(self) -> dict[str, Values]:
        """The inputs of the sum and of the epilogue by name, for a bug report."""

    @abstractmethod
    def is_exact(self) -> bool:
        """For integer operands: whether nothing rounds before the last step, in any order of summation."""

    @abstractmethod
    def exact(self) -> Expectation:
        """Returns the one right value of each element. Call it only if `is_exact` holds."""

    @abstractmethod
    def within(self, rate: ErrorRate, slices: int) -> Expectation:
        """Returns each element with a bound. `slices` partial results are rounded to D's type on the way."""

    @abstractmethod
    def shows_every_term(self, expectation: Expectation) -> bool:
        """Whether `expectation` would reject a kernel that dropped the sum, or any other operand."""


@dataclass(frozen=True)
class LinearEpilogue:
    """D = activation(alpha*sum + beta*C), evaluated in `compute` and rounded to `output`."""

    compute: Element
    output: Element
    activation: Activation = Activation.IDENTITY

    @property
    def is_curved(self) -> bool:
        """Whether it may be flat far from 0, where it would hide errors in large sums."""
        return not self.activation.is_exact

    def on(self, sum: Sum, c: Values, alpha: complex, beta: complex) -> "Combination":
        return Combination(self, sum, c, alpha, beta)


# One element that shows an error is enough, and nearly always there is one here.
_CORNER = (slice(1), slice(16), slice(16))


@dataclass(frozen=True, eq=False)
class Combination(EpilogueResult):
    """A linear epilogue applied to a sum and to C, which has an entry for every batch."""

    epilogue: LinearEpilogue
    sum: Sum
    c: Values
    alpha: complex
    beta: complex

    @property
    def operands(self) -> dict[str, Values]:
        return self.sum.operands | {"C": self.c}

    @cached_property
    def product(self) -> Values:
        return np.broadcast_to(self.sum.value, self.c.shape)

    @cached_property
    def product_term(self) -> Values:
        return self.alpha * self.product

    @cached_property
    def source_term(self) -> Values:
        # As in BLAS, beta = 0 means that C is not read.
        return self.beta * self.c if self.beta else np.broadcast_to(self.c.dtype.type(), self.c.shape)

    @cached_property
    def linear(self) -> Values:
        """The activation's argument."""
        return self.product_term + self.source_term

    def is_exact(self) -> bool:
        return self.sum.is_exact() and self._holds(self.epilogue.compute, largest_size(self.product))

    def partials_are_exact(self) -> bool:
        """Whether D's type holds the result of any part of K, as serial split-K needs."""
        return self.sum.partials_satisfy(partial(self._holds, self.epilogue.output))

    def exact(self) -> Expectation:
        epilogue = self.epilogue
        if epilogue.activation.is_exact:
            return Expectation(epilogue.output, self._ideal)
        error = activation_error(epilogue.activation, epilogue.compute, self.linear)
        return Expectation(epilogue.output, self._ideal, error)

    def within(self, rate: ErrorRate, slices: int) -> Expectation:
        epilogue, alpha = self.epilogue, size_of(self.alpha)
        # The conversion from the accumulator, two products and a sum; twice as many for complex values.
        roundings = 3 * unit_roundoff(epilogue.compute) * (2 if epilogue.output.is_complex else 1)
        through_output = (slices > 1) * slices * (unit_roundoff(epilogue.output) + roundings)
        floats = (each for each in (epilogue.compute, epilogue.output) if not each.is_integer)
        underflow = slices * 2 * max(map(smallest_step, floats), default=0)
        slope = 1 if epilogue.activation.is_exact else STEEPEST_SLOPE
        own_error = activation_error(epilogue.activation, epilogue.compute, self.linear)
        source, product = size_of(self.source_term), size_of(self.product)

        def carried(error: SumError) -> Values:
            accumulated = alpha * error.share * error.partial_sums
            combined = roundings * (alpha * product + accumulated + source)
            partials = through_output * (alpha * error.partial_sums + accumulated + source)
            total: Values = slope * (accumulated + combined + partials + underflow) + own_error
            return total

        bound, noise = map(carried, self.sum.errors(rate))
        if self.sum.accumulator.precision == 53:
            # The reference has no more precision than the kernel.
            bound, noise = 2 * bound, 2 * noise
        return Expectation(epilogue.output, self._ideal, bound, noise)

    def shows_every_term(self, expectation: Expectation) -> bool:
        epilogue, corner = self.epilogue, expectation.part(_CORNER)

        def rejects(part: Expectation, linear: Values) -> bool:
            return bool(part.rejects(round_to(epilogue.output, activate(epilogue.activation, linear))).any())

        def is_caught(linear: Values) -> bool:
            return rejects(corner, linear[_CORNER]) or rejects(expectation, linear)

        return (not self._has_product or is_caught(self.source_term)) and (
            self.beta == 0 or is_caught(self.product_term)
        )

    @property
    def _has_product(self) -> bool:
        return self.alpha != 0 and self.sum.has_terms

    @cached_property
    def _ideal(self) -> Values:
        return activate(self.epilogue.activation, self.linear)

    def _holds(self, element: Element, largest_sum: float) -> bool:
        """Whether `element` holds any integer up to `largest_sum`, and every step of the epilogue on it."""
        largest = size_of(self.alpha) * largest_sum + largest_size(self.source_term)
        parts = (part for scalar in (self.alpha, self.beta) for part in (scalar.real, scalar.imag))
        step = 1 / max(Fraction(part).denominator for part in parts)
        return bool(
            step >= smallest_step(element)
            and max(largest_sum, largest / step) < 2**element.precision
            and largest <= limits(element)[1]
        )
