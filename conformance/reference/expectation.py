"""What an output must be, and the two ways to compare with it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from conformance.elements import Element
from conformance.reference.casts import Values, components, round_to

# Against the error of rounding the true result once. Rounding it towards zero instead gives 2.
OVERALL_LIMIT = 1.4


@dataclass(frozen=True, eq=False)
class Expectation:
    """What one output of a right kernel holds.

    With no `bound`, each element must equal `ideal` rounded once to `element`. With one, it must lie within
    the bound, and `noise` adds a check of all elements together, which catches a bias that no single element
    shows.
    """

    element: Element
    ideal: Values
    """The result before it is rounded to `element`."""
    bound: Values | None = None
    """How far each element may lie from `ideal` before that rounding. None asks for exact equality."""
    noise: Values | None = None
    """The error to expect in each element before that rounding. None leaves out the overall check."""

    @property
    def is_exact(self) -> bool:
        return self.bound is None

    @cached_property
    def rounded(self) -> Values:
        return round_to(self.element, self.ideal)

    def rejects(self, actual: Values) -> NDArray[np.bool_]:
        """Which elements are wrong. +0 equals -0, and any NaN equals any NaN."""
        got, expected = components(actual), components(self.rounded)
        lowest, highest = self.interval
        matches = got == expected if self.is_exact else (lowest <= got) & (got <= highest)
        if matches.all():
            return np.zeros(matches.shape[:-1], np.bool_)
        return np.asarray(~(matches | (np.isnan(got) & np.isnan(expected))).all(axis=-1))

    def part(self, index: tuple[slice, ...]) -> "Expectation":
        """Returns the expectation of those elements alone, without the check of the overall error."""
        return Expectation(self.element, self.ideal[index], None if self.bound is None else self.bound[index])

    def overall_ratio(self, actual: Values) -> float:
        """The size of the whole error, where a correct kernel's is at most about 1."""
        return 0.0 if self.noise is None else float(np.linalg.norm(actual - self.ideal) / self.usual_error)

    @property
    def usual_error(self) -> float:
        assert self.noise is not None
        return float(np.hypot(np.linalg.norm(self.rounded - self.ideal), np.linalg.norm(self.noise)))

    @cached_property
    def interval(self) -> tuple[Values, Values]:
        """The lowest and the highest right value of each component."""
        if self.bound is None:
            return components(self.rounded), components(self.rounded)
        # Rounding keeps order, so rounding both ends adds no slack.
        ideal, bound = components(self.ideal), self.bound[..., None]
        return round_to(self.element, ideal - bound), round_to(self.element, ideal + bound)
