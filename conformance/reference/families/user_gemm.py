"""An epilogue that a user gives as a NumPy function."""

import textwrap
import traceback
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from conformance.activations import CustomEpilogue
from conformance.reference.accumulation import ErrorRate
from conformance.reference.casts import Values, round_to, unit_roundoff
from conformance.reference.epilogues import Combination, LinearEpilogue
from conformance.reference.expectation import Expectation
from conformance.reference.sums import Sum, size_of
from conformance.verdict import Failure, FailureKind

_MOST_FRAMES = 8
_OURS = f"{Path(__file__).parents[2]}/"


@dataclass(frozen=True, kw_only=True)
class FunctionEpilogue(LinearEpilogue):
    """The user's function takes the place of the linear combination and the activation."""

    custom: CustomEpilogue

    @property
    def is_curved(self) -> bool:
        return True

    def on(self, sum: Sum, c: Values, alpha: complex, beta: complex) -> Combination:
        return _FunctionResult(self, sum, c, alpha, beta)


class _FunctionResult(Combination):
    epilogue: FunctionEpilogue

    def exact(self) -> Expectation:
        return self._expectation(None)

    def within(self, rate: ErrorRate, slices: int) -> Expectation:
        return self._expectation(super().within(rate, slices).bound)

    def shows_every_term(self, expectation: Expectation) -> bool:
        """Only the sum has to show, because the function need not use C at all."""
        without_product = round_to(self.epilogue.output, self._evaluate(0 * self.product))
        return not self._has_product or bool(expectation.rejects(without_product).any())

    def _expectation(self, linear_bound: Values | None) -> Expectation:
        """The function's slope is unknown, so it is evaluated at both ends of what the product can be."""
        epilogue, ideal = self.epilogue, self._evaluate(self.product)
        if linear_bound is None and not epilogue.custom.ulps:
            return Expectation(epilogue.output, ideal)
        size = size_of(ideal) + size_of(self.product_term) + size_of(self.source_term)
        bound = 2 * epilogue.custom.ulps * unit_roundoff(epilogue.compute) * size
        if linear_bound is not None:
            reach = linear_bound / (abs(self.alpha) or 1)
            ends = (self._evaluate(self.product + sign * reach) for sign in (-1, 1))
            bound = bound + np.maximum(*(size_of(end - ideal) for end in ends))
        return Expectation(epilogue.output, ideal, bound)

    def _evaluate(self, product: Values) -> Values:
        # Copies, because the function may work in place. With beta = 0, C may be NaN.
        c = np.array(self.c if self.beta else np.zeros_like(self.c))
        scalars = (each if self.epilogue.output.is_complex else each.real for each in (self.alpha, self.beta))
        try:
            result = np.asarray(self.epilogue.custom.function(np.array(product), c, *scalars))
        except Exception as error:
            raise raised_by_user("the reference", error) from None
        if result.dtype.kind not in "biufc":
            raise Failure(FailureKind.VACUOUS, f"the reference must return numbers, not {result.dtype}")
        if result.shape != c.shape:
            headline = f"the reference must return an array of the shape {c.shape}, not {result.shape}"
            raise Failure(FailureKind.VACUOUS, headline)
        return result.astype(self.product.dtype)


def raised_by_user(what: str, error: Exception) -> Failure:
    """Describes an exception of the user's function, without the frames of the harness."""
    theirs = (
        each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(_OURS)
    )
    frames = traceback.format_list(list(theirs)[:_MOST_FRAMES])
    headline = f"{what} raised {type(error).__name__}: {textwrap.shorten(str(error), 300)}"
    return Failure(FailureKind.VACUOUS, headline, {"traceback": textwrap.dedent("".join(frames))})
