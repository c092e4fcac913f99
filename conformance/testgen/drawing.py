"""Draws operands again until the output could show an error."""

from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

from conformance.reference.activations import activate
from conformance.reference.casts import Values, components, limits, round_to, step_at
from conformance.reference.combination import Combination
from conformance.reference.expectation import Expectation
from conformance.testgen.problem import Data, GemmProblem
from conformance.verdict import Failure, FailureKind

# A problem with a single element can need many draws before an activation lets both terms show.
_REDRAWS = 100
# One element that shows an error is enough, and nearly always there is one here.
_CORNER = (slice(1), slice(16), slice(16))

_Reference = TypeVar("_Reference", bound=Combination)


def first_telling(
    problem: GemmProblem, draws: Iterator[tuple[_Reference, Expectation]]
) -> tuple[_Reference, Expectation]:
    for reference, expectation in islice(draws, _REDRAWS):
        if _shows_both_terms(reference, expectation) and _serves_its_purpose(problem, expectation):
            return reference, expectation
    raise Failure(FailureKind.VACUOUS, f"found no {problem.data} for which the output could show an error")


def suits_exact_comparison(reference: Combination, problem: GemmProblem) -> bool:
    """Saturation hides errors, so only one problem may leave D's range."""
    lowest, highest = limits(reference.arithmetic.output)
    linear = components(reference.linear)
    return (
        reference.is_exact()
        and (problem.slices_through_d == 1 or reference.partials_are_exact())
        and (problem.data is Data.SATURATING or bool(lowest <= linear.min() and linear.max() <= highest))
    )


def _shows_both_terms(reference: Combination, expectation: Expectation) -> bool:
    """Whether a kernel that dropped A*B, or C, would be caught."""
    arithmetic, corner = reference.arithmetic, expectation.part(_CORNER)

    def is_caught(linear: Values) -> bool:
        def shows(part: Expectation, values: Values) -> bool:
            wrong = round_to(arithmetic.output, activate(arithmetic.activation, values))
            return bool(part.rejects(wrong).any())

        return shows(corner, linear[_CORNER]) or shows(expectation, linear)

    has_product = reference.alpha != 0 and reference.has_terms
    if arithmetic.custom:
        # It need not use C at all.
        without_product = reference.custom_result(arithmetic.custom, 0 * reference.product)
        return not has_product or bool(
            expectation.rejects(round_to(arithmetic.output, without_product)).any()
        )
    return (not has_product or is_caught(reference.source_term)) and (
        reference.beta == 0 or is_caught(reference.product_term)
    )


def _serves_its_purpose(problem: GemmProblem, expectation: Expectation) -> bool:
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
    return True
