"""Sums of products, and how far a correct accumulator can stray from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from conformance.elements import Element
from conformance.reference.accumulation import ErrorRate
from conformance.reference.casts import Values

Transform = Callable[[Values], Values]


class Sum(ABC):
    """What a mainloop accumulates for each element of the result, before any epilogue.

    A subclass only says what is summed. It gets the sum itself, the test of whether a kernel must hit it
    exactly, and a bound for when it need not. All of them have the axes batch, row and column, and the batch
    axis has length 1 if every batch has the same sum.
    """

    accumulator: Element

    @abstractmethod
    def _of(self, transform: Transform) -> Values:
        """The sum once every factor has been transformed. Each transform keeps 0 at 0."""

    @property
    @abstractmethod
    def operands(self) -> dict[str, Values]:
        """The inputs by name, for a bug report."""

    @property
    def has_terms(self) -> bool:
        return True

    @cached_property
    def value(self) -> Values:
        return self._of(np.asarray)

    def is_exact(self) -> bool:
        """For integer operands: whether the accumulator holds every partial sum, in any order of adding."""
        return self.partials_satisfy(lambda size: size < 2**self.accumulator.precision)

    def partials_satisfy(self, is_small: Callable[[float], bool]) -> bool:
        """Whether `largest_partial` does. A cheap ceiling mostly settles that, and saves a second product."""
        return bool(is_small(self._ceiling) or is_small(self.largest_partial))

    @property
    def _ceiling(self) -> float:
        """Any number that `largest_partial` does not exceed."""
        return inf

    @cached_property
    def largest_partial(self) -> float:
        """No subset of any element's terms has a larger sum."""
        if self.accumulator.is_complex:
            # Gauss's method adds two real products of this size.
            return float(2 * self._magnitudes.max())
        # All the positive products, or all the negative ones.
        return float((self._magnitudes + np.abs(self.value)).max() / 2)

    def errors(self, rate: ErrorRate) -> "tuple[SumError, SumError]":
        """The worst error of an accumulator that has this rate, and its typical one."""
        # Partial sums walk at random from 0 to the value.
        walk = np.sqrt(self._of(lambda factor: size_of(factor) ** 2))
        return SumError(rate.worst, self._magnitudes), SumError(
            rate.typical, (walk + size_of(self.value)) / 2
        )

    @cached_property
    def _magnitudes(self) -> Values:
        return self._of(size_of)


@dataclass(frozen=True, eq=False)
class SumError:
    """Each element's error is `share` times its partial sum.

    An epilogue needs the partial sums too, because serial split-K rounds them to D's type.
    """

    share: float
    partial_sums: Values


def largest_size(values: Values) -> float:
    """The maximum of `size_of`, with no array of sizes for real values."""
    if np.iscomplexobj(values):
        return float(size_of(values).max(initial=0))
    return float(np.maximum(values.max(initial=0), -values.min(initial=0)))


def size_of(values: Values | complex) -> Values:
    """|re| + |im|, which bounds both parts of a product."""
    size: Values = np.abs(values.real) + np.abs(values.imag) if np.iscomplexobj(values) else np.abs(values)
    return size
