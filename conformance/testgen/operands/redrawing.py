"""Draws operands again until the output could show an error."""

from collections.abc import Iterator
from itertools import islice
from typing import Protocol, TypeVar

import numpy as np

from conformance.reference.casts import components, limits, step_at
from conformance.reference.epilogues import Combination
from conformance.reference.expectation import Expectation
from conformance.testgen.combination_problems import CombinationProblem, Data
from conformance.verdict import Failure, FailureKind

# A problem with a single element can need many draws before an activation lets both terms show.
_REDRAWS = 100
# Shrinking makes such problems, in which a NaN may well reach all of D.
_FEW_ELEMENTS = 64


class _ShowsTerms(Protocol):
    def shows_every_term(self, expectation: Expectation) -> bool: ...


_Reference = TypeVar("_Reference", bound=_ShowsTerms)


def first_that_shows_errors(
    problem: CombinationProblem, draws: Iterator[tuple[_Reference, Expectation]]
) -> tuple[_Reference, Expectation]:
    """The first of `draws` on which a kernel that dropped a term would fail, and which does what the problem
    is for.
    """
    for reference, expectation in islice(draws, _REDRAWS):
        if reference.shows_every_term(expectation) and _serves_its_purpose(problem, expectation):
            return reference, expectation
    raise Failure(FailureKind.VACUOUS, f"found no {problem.data} for which the output could show an error")


def suits_exact_comparison(reference: Combination, problem: CombinationProblem) -> bool:
    """Whether these operands have one right result, which also lies within D's range.

    Saturation hides errors, so only the problem that tests it may leave that range.
    """
    lowest, highest = limits(reference.epilogue.output)
    linear = components(reference.linear)
    return (
        reference.is_exact()
        and (problem.slices_through_d == 1 or reference.partials_are_exact())
        and (problem.data is Data.SATURATING or bool(lowest <= linear.min() and linear.max() <= highest))
    )


def _serves_its_purpose(problem: CombinationProblem, expectation: Expectation) -> bool:
    if problem.data is Data.ROUNDING:
        ideal = components(expectation.ideal)
        fractions = ideal / step_at(expectation.element, ideal) % 2
        # Ties that go down and up, and inexact values on both sides of a tie.
        below, above = fractions % 1 < 0.5, fractions % 1 > 0.5
        wanted = (fractions == 0.5, fractions == 1.5, below & (fractions % 1 > 0), above)
        return all(kind.any() for kind in wanted)
    if problem.data is Data.SATURATING:
        overflows = expectation.ideal > limits(expectation.element)[1]
        return bool(overflows.any() and not overflows.all())
    if problem.data in (Data.NANS, Data.INFINITIES) and expectation.ideal.size > _FEW_ELEMENTS:
        return bool(0 < np.isfinite(expectation.ideal).mean() < 1)
    return True
