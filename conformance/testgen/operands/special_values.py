"""NaNs, infinities, subnormals and the largest values, made from integers whose sums are exact.

So D still has one right value, in any order of summation.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from math import frexp
from typing import TypeVar

import numpy as np

from conformance.activations import Activation
from conformance.elements import Element, e4m3
from conformance.reference.casts import Values, limits, round_to, smallest_step
from conformance.reference.epilogues import Combination
from conformance.reference.sums import Sum, size_of
from conformance.testgen.combination_problems import CombinationProblem, Data

# In each operand. Each spoils a row or a column of D, and most of D must stay finite.
_PLANTED = 4
_SHARE_OF_ZEROS = 1 / 8

_Problem = TypeVar("_Problem", bound=CombinationProblem)
SumOf = Callable[[Values, Values], Sum]


@dataclass(frozen=True)
class SpecialTypes:
    """The types whose special values a kernel must get right. None stands for an operand that has none."""

    a: Element | None
    b: Element | None
    c: Element | None
    d: Element | None

    @classmethod
    def of(cls, *elements: Element | None, ordinary: str = "") -> "SpecialTypes":
        """Types of under 8 bits have no NaN, and so few values that the other problems use them all."""
        return cls(
            *(
                each if each and not each.is_integer and each.bits >= 8 and name not in ordinary else None
                for name, each in zip("ABCD", elements, strict=True)
            )
        )


def special_problems(base: _Problem, types: SpecialTypes, activation: Activation) -> Iterator[_Problem]:
    """The variations of `base` that these types allow."""
    inputs = [each for each in (types.a, types.b, types.c) if each]
    if types.a or types.b or types.d:
        yield replace(base, purpose="subnormals", data=Data.SUBNORMAL, alpha=1)
    if not (inputs and types.d):
        return
    yield replace(base, purpose="NaNs and -0", data=Data.NANS)
    # What a complex product or a smooth activation makes of an infinity depends on how it is written.
    if activation.is_exact and not types.d.is_complex:
        if any(map(_has_infinity, inputs)):
            yield replace(base, purpose="infinities, and 0 times infinity", data=Data.INFINITIES)
        if types.a or types.b:
            yield replace(base, purpose="the largest finite values", data=Data.LARGEST, alpha=1, beta=1)


def _has_infinity(element: Element) -> bool:
    return element != e4m3


def with_special_values(
    data: Data,
    types: SpecialTypes,
    plain: Combination,
    factors: tuple[Values, Values],
    sum_of: SumOf,
    random: np.random.Generator,
) -> Combination:
    """`plain` has the sum of the integers in `factors`. K is A's last axis, and B's last but one.

    Each batch gets a C of its own, so the problem must not share that.
    """
    if data is Data.SUBNORMAL:
        return _subnormal(types, plain, *factors, sum_of)
    if data is Data.LARGEST:
        return _largest(types, plain, *factors, sum_of, random)
    a, b, c = (
        _with_non_finite(data, element, values, random) if element else values
        for element, values in zip((types.a, types.b, types.c), (*factors, plain.c), strict=True)
    )
    return replace(plain, sum=sum_of(a, b), c=c)


def _with_non_finite(data: Data, element: Element, values: Values, random: np.random.Generator) -> Values:
    zeros = random.choice([0.0, -0.0], values.shape)
    changed = np.where(random.random(values.shape) < _SHARE_OF_ZEROS, zeros, values)
    if data is Data.INFINITIES and not _has_infinity(element):
        return changed
    # A kernel that reads past an edge, and multiplies by 0 to make up for it, finds the first or the last.
    places = [0, changed.size - 1, *random.integers(changed.size, size=_PLANTED - 2)]
    infinities = random.permutation([np.inf, -np.inf] * (_PLANTED // 2))
    changed.flat[places] = infinities if data is Data.INFINITIES else changed.flat[places] * np.nan
    return changed


def _exponent(value: float) -> int:
    """Of the largest power of two that it reaches. A logarithm would round up just below the next."""
    return frexp(value)[1] - 1


def _tiniest(element: Element) -> int:
    return _exponent(smallest_step(element))


def _in_turn(values: list[float], a: Values) -> Values:
    """One of them for each step along K."""
    return np.resize(values, a.shape[-1])


def _subnormal(types: SpecialTypes, plain: Combination, a: Values, b: Values, sum_of: SumOf) -> Combination:
    """Along K, A and B take turns to be subnormal, and the other is then large. Alpha makes D subnormal."""
    accumulator, epilogue = plain.sum.accumulator, plain.epilogue
    rooms = [
        _exponent(limits(element)[1] / size_of(values).max(initial=1)) if element else 0
        for element, values in ((types.a, a), (types.b, b))
    ]
    # For each operand that takes a turn, its exponent. The products stay normal in the accumulator.
    turns = {
        side: _tiniest(element)
        for side, element in enumerate((types.a, types.b))
        if element and _tiniest(element) + rooms[1 - side] >= _tiniest(accumulator) + accumulator.precision
    }
    of_products = min([0, *(tiny + rooms[1 - side] for side, tiny in turns.items())])
    of_a = [2.0 ** (tiny if side == 0 else of_products - tiny) for side, tiny in turns.items()] or [1.0]
    of_b = [2.0 ** (tiny if side == 1 else of_products - tiny) for side, tiny in turns.items()] or [1.0]
    of_d = 0
    if types.d and epilogue.activation in (Activation.IDENTITY, Activation.RELU):
        # No step of the epilogue may round, and C must hold its share.
        fraction = max(Fraction(each.real).denominator for each in (plain.alpha, plain.beta))
        least = _tiniest(epilogue.compute) + _exponent(fraction)
        of_d = max(least, *(_tiniest(each) for each in (types.c, types.d) if each))
    return replace(
        plain,
        sum=sum_of(a * _in_turn(of_a, a), b * _in_turn(of_b, a)[:, None]),
        c=plain.c * 2.0**of_d,
        alpha=plain.alpha * 2.0 ** (of_d - of_products),
    )


def _largest(
    types: SpecialTypes, plain: Combination, a: Values, b: Values, sum_of: SumOf, random: np.random.Generator
) -> Combination:
    """Each sum has one term, of factors that are 1 or -1. A and B take turns to be as large as they can."""
    sizes = [
        (limits(each)[1], 1.0)[:: 1 - 2 * side] for side, each in enumerate((types.a, types.b)) if each
    ] or [(1.0, 1.0)]
    of_a, of_b = (_in_turn([pair[side] for pair in sizes], a) for side in (0, 1))
    # Where C or D is narrower, alpha brings the products into its range.
    room = min(limits(each)[1] for each in (types.c, plain.epilogue.output) if each)
    alpha = plain.alpha * 2.0 ** min(0, _exponent(room / max(map(max, sizes))))
    large = replace(plain, sum=sum_of(a * of_a, b * of_b[:, None]), c=np.zeros(plain.c.shape), alpha=alpha)
    if not types.c:
        return large
    # Half of C is as large, and cancels the product.
    c = -round_to(types.c, large.product_term)
    return replace(large, c=np.where(random.random(c.shape) < 0.5, c, 0))
