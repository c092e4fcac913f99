"""D = activation(alpha*sum + beta*C), and the conditions under which a kernel must hit it exactly."""

import textwrap
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np

from conformance.activations import Activation, CustomEpilogue
from conformance.elements import Element
from conformance.reference.accumulation import ErrorRate
from conformance.reference.activations import STEEPEST_SLOPE, activate, activation_error
from conformance.reference.casts import Values, limits, smallest_step, unit_roundoff
from conformance.reference.expectation import Expectation
from conformance.verdict import Failure, FailureKind

Transform = Callable[[Values], Values]

_MOST_FRAMES = 8


@dataclass(frozen=True)
class Arithmetic:
    accumulator: Element
    compute: Element
    output: Element
    activation: Activation
    conjugate: tuple[bool, bool] = (False, False)
    custom: CustomEpilogue | None = None
    """It takes the place of the linear combination and the activation."""


class Combination(ABC):
    """Subclasses are dataclasses with these fields, and say what is summed. C has a leading batch axis."""

    arithmetic: Arithmetic
    c: Values
    alpha: complex
    beta: complex

    @abstractmethod
    def _sum(self, transform: Transform) -> Values:
        """The sum for each element of D, once every factor has been transformed. 0 stays 0."""

    @property
    def has_terms(self) -> bool:
        return True

    @property
    def operands(self) -> dict[str, Values]:
        given = {name: getattr(self, name, None) for name in ("a", "b", "partitions", "c")}
        return {name.upper(): values for name, values in given.items() if values is not None}

    @cached_property
    def product(self) -> Values:
        return np.broadcast_to(self._sum(np.asarray), self.c.shape)

    @cached_property
    def product_term(self) -> Values:
        return self.alpha * self.product

    @cached_property
    def source_term(self) -> Values:
        # As in BLAS, beta = 0 means that C is not read.
        return self.beta * self.c if self.beta else np.zeros_like(self.c)

    @cached_property
    def linear(self) -> Values:
        return self.product_term + self.source_term

    def with_scalars(self, alpha: complex, beta: complex) -> Self:
        """It keeps the sums, which are the costly part."""
        changed = copy(self)
        vars(changed).update(alpha=alpha, beta=beta)
        for stale in ("product_term", "source_term", "linear", "_ideal"):
            vars(changed).pop(stale, None)
        return changed

    def is_exact(self) -> bool:
        """For integer operands: whether nothing rounds before the activation, in any order of summation."""
        arithmetic = self.arithmetic
        return self._largest_partial_sum < 2**arithmetic.accumulator.precision and self._holds(
            arithmetic.compute, float(_size(self.product).max())
        )

    def partials_are_exact(self) -> bool:
        """Whether D's type holds the result of any part of K, as split-K needs."""
        return self._holds(self.arithmetic.output, self._largest_partial_sum)

    def exact(self) -> Expectation:
        """For operands of which `is_exact` holds."""
        arithmetic = self.arithmetic
        if arithmetic.custom:
            return self._custom_expectation(arithmetic.custom, None)
        if arithmetic.activation.is_exact:
            return Expectation(arithmetic.output, self._ideal)
        error = activation_error(arithmetic.activation, arithmetic.compute, self.linear)
        return Expectation(arithmetic.output, self._ideal, error)

    def within(self, rate: ErrorRate, slices: int) -> Expectation:
        """For any operands. `slices` is the number of partial results that pass through D's type."""
        arithmetic, alpha = self.arithmetic, _size(self.alpha)
        # The conversion from the accumulator, two products and a sum; twice as many for complex values.
        roundings = 3 * unit_roundoff(arithmetic.compute) * (2 if arithmetic.output.is_complex else 1)
        through_output = (slices > 1) * slices * (unit_roundoff(arithmetic.output) + roundings)
        floats = (each for each in (arithmetic.compute, arithmetic.output) if not each.is_integer)
        underflow = slices * 2 * max(map(smallest_step, floats), default=0)
        slope = 1 if arithmetic.activation.is_exact else STEEPEST_SLOPE
        own_error = activation_error(arithmetic.activation, arithmetic.compute, self.linear)
        source, product = _size(self.source_term), _size(self.product)

        def error(share: float, partial_sum: Values) -> Values:
            accumulated = alpha * share * partial_sum
            epilogue = roundings * (alpha * product + accumulated + source)
            partials = through_output * (alpha * partial_sum + accumulated + source)
            total: Values = slope * (accumulated + epilogue + partials + underflow) + own_error
            return total

        # Partial sums walk at random from 0 to the product.
        walk = np.sqrt(self._sum(lambda factor: _size(factor) ** 2))
        bound, noise = error(rate.worst, self._magnitudes), error(rate.typical, (walk + product) / 2)
        if arithmetic.accumulator.precision == 53:
            # The reference has no more precision than the kernel.
            bound, noise = 2 * bound, 2 * noise
        if arithmetic.custom:
            return self._custom_expectation(arithmetic.custom, bound)
        return Expectation(arithmetic.output, self._ideal, bound, noise)

    def custom_result(self, custom: CustomEpilogue, product: Values) -> Values:
        # Copies, because the function may work in place. With beta = 0, C may be NaN.
        c = np.array(self.c if self.beta else np.zeros_like(self.c))
        scalars = (
            each if self.arithmetic.output.is_complex else each.real for each in (self.alpha, self.beta)
        )
        try:
            result = np.asarray(custom.function(np.array(product), c, *scalars))
        except Exception as error:
            raise _raised_by_reference(error) from None
        if result.dtype.kind not in "biufc":
            raise Failure(FailureKind.VACUOUS, f"the reference must return numbers, not {result.dtype}")
        if result.shape != c.shape:
            headline = f"the reference must return an array of the shape {c.shape}, not {result.shape}"
            raise Failure(FailureKind.VACUOUS, headline)
        return result.astype(self.product.dtype)

    def _custom_expectation(self, custom: CustomEpilogue, linear_bound: Values | None) -> Expectation:
        """The function's slope is unknown, so it is evaluated at both ends of what the product can be."""
        output, ideal = self.arithmetic.output, self.custom_result(custom, self.product)
        if linear_bound is None and not custom.ulps:
            return Expectation(output, ideal)
        size = _size(ideal) + _size(self.product_term) + _size(self.source_term)
        bound = 2 * custom.ulps * unit_roundoff(self.arithmetic.compute) * size
        if linear_bound is not None:
            reach = linear_bound / (abs(self.alpha) or 1)
            ends = (self.custom_result(custom, self.product + sign * reach) for sign in (-1, 1))
            bound = bound + np.maximum(*(_size(end - ideal) for end in ends))
        return Expectation(output, ideal, bound)

    @cached_property
    def _ideal(self) -> Values:
        return activate(self.arithmetic.activation, self.linear)

    @cached_property
    def _magnitudes(self) -> Values:
        return self._sum(_size)

    @cached_property
    def _largest_partial_sum(self) -> float:
        if self.arithmetic.accumulator.is_complex:
            # Gauss's method adds two real products of this size.
            return float(2 * self._magnitudes.max())
        # All the positive products, or all the negative ones.
        return float((self._magnitudes + np.abs(self.product)).max() / 2)

    def _holds(self, element: Element, largest_sum: float) -> bool:
        """Whether `element` holds any integer up to `largest_sum`, and every step of the epilogue on it."""
        largest = _size(self.alpha) * largest_sum + float(_size(self.source_term).max())
        parts = (part for scalar in (self.alpha, self.beta) for part in (scalar.real, scalar.imag))
        step = 1 / max(Fraction(part).denominator for part in parts)
        return bool(
            step >= smallest_step(element)
            and max(largest_sum, largest / step) < 2**element.precision
            and largest <= limits(element)[1]
        )


def _size(values: Values | complex) -> Values:
    """|re| + |im|, which bounds both parts of a product."""
    size: Values = np.abs(values.real) + np.abs(values.imag) if np.iscomplexobj(values) else np.abs(values)
    return size


def _raised_by_reference(error: Exception) -> Failure:
    """With the frames of the user's function alone."""
    frames = traceback.format_list(traceback.extract_tb(error.__traceback__)[1:][:_MOST_FRAMES])
    headline = f"the reference raised {type(error).__name__}: {textwrap.shorten(str(error), 300)}"
    return Failure(FailureKind.VACUOUS, headline, {"traceback": textwrap.dedent("".join(frames))})
