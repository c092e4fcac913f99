"""The errors of operations on single elements.

The figures for CUDA's functions cover their fast forms, such as `__expf`, as the CUDA C++ Programming Guide
gives them. A last place is at most two roundoffs.
"""

from collections.abc import Callable
from functools import partial, reduce
from math import erf, erfc, sqrt
from typing import Any, NamedTuple

import numpy as np

from conformance.elements import ELEMENTS, Element
from conformance.reference.casts import Values, limits, round_to, smallest_step, unit_roundoff
from conformance.reference.tracking.arithmetic import Arithmetic
from conformance.reference.tracking.tracked import Tracked, Unfollowed, finite_size, follows

# One would do for the reference's own order. Another order, or a mode that truncates, may need the second.
ROUNDINGS = 2
_ROUNDINGS_OF_A_DIVISION = 8
_TANH_APPROX = 2.0**-10
_MOST_FACTORS = 16
_BY_STORAGE = {each.storage: each for each in ELEMENTS.values() if each.name not in ("tf32", "ue4m3")}


def reals(arithmetic: Arithmetic, *given: Any) -> list[Tracked]:
    return [Tracked.of(arithmetic, each).as_real() for each in given]


def _basic(result: Tracked) -> Tracked:
    return result.rounded(ROUNDINGS * result.arithmetic.roundoff, result.arithmetic.compute.precision)


def _between(arithmetic: Arithmetic, value: Values, low: Values, high: Values, fineness: Any) -> Tracked:
    """A result that adds no error of its own, and that an operand's errors can move from `low` to `high`."""
    error = np.where(low == high, 0, np.maximum(np.abs(high - value), np.abs(value - low)))
    return Tracked(arithmetic, value, error, finite_size(value), fineness)


@follows("add")
def add(arithmetic: Arithmetic, first: Any, second: Any) -> Tracked:
    a, b = reals(arithmetic, first, second)
    fineness = np.maximum(a.fineness, b.fineness)
    return _basic(Tracked(arithmetic, a.value + b.value, a.error + b.error, a.reach + b.reach, fineness))


@follows("subtract")
def subtract(arithmetic: Arithmetic, first: Any, second: Any) -> Tracked:
    return add(arithmetic, first, negative(arithmetic, second))


@follows("negative")
def negative(arithmetic: Arithmetic, given: Any) -> Tracked:
    (x,) = reals(arithmetic, given)
    return Tracked(arithmetic, -x.value, *(part.copy() for part in x.parts[1:]))


@follows("absolute", "fabs")
def absolute(arithmetic: Arithmetic, given: Any) -> Tracked:
    (x,) = reals(arithmetic, given)
    return Tracked(arithmetic, np.abs(x.value), *(part.copy() for part in x.parts[1:]))


@follows("positive", "conjugate")
def unchanged(arithmetic: Arithmetic, given: Tracked) -> Any:
    return given.each_part(np.copy)


@follows("multiply")
def multiply(arithmetic: Arithmetic, first: Any, second: Any) -> Tracked:
    a, b = reals(arithmetic, first, second)
    error = a.error * b.reach + b.error * a.reach + a.error * b.error
    return _basic(Tracked(arithmetic, a.value * b.value, error, a.reach * b.reach, a.fineness * b.fineness))


@follows("square")
def square(arithmetic: Arithmetic, given: Any) -> Tracked:
    return multiply(arithmetic, given, given)


@follows("divide")
def divide(arithmetic: Arithmetic, first: Any, second: Any) -> Tracked:
    """Never exact: a kernel may multiply by an approximate reciprocal, or update a mean step by step."""
    a, b = reals(arithmetic, first, second)
    arithmetic.seen.is_curved = True
    least, reach = np.abs(b.value) - b.error, a.reach / np.abs(b.value)
    error = np.where(least > 0, (a.error + reach * b.error) / least, np.inf)
    quotient = Tracked(arithmetic, a.value / b.value, error, reach, np.inf)
    return quotient.rounded(_ROUNDINGS_OF_A_DIVISION * arithmetic.roundoff)


@follows("reciprocal")
def reciprocal(arithmetic: Arithmetic, given: Any) -> Tracked:
    return divide(arithmetic, 1, given)


class _Curve(NamedTuple):
    """A function, and the error of a kernel's evaluation of it, in roundoffs."""

    function: Callable[[Values], Values]
    relative: float
    for_each_unit: float = 0
    """More relative error for each unit of the argument, which a fast form multiplies by a constant first."""
    absolute: float = 0
    lowest: float = -np.inf
    """Where its domain starts."""
    is_monotonic: bool = True
    """If not, its slope is at most 1."""


_erf, _erfc = (np.vectorize(each, otypes=[np.float64]) for each in (erf, erfc))

_CURVES = {
    "exp": _Curve(np.exp, 6, 2.4),
    "exp2": _Curve(np.exp2, 6),
    "expm1": _Curve(np.expm1, 6, 2.4, absolute=8),
    "log": _Curve(np.log, 6, absolute=8, lowest=0),
    "log2": _Curve(np.log2, 6, absolute=8, lowest=0),
    "log10": _Curve(np.log10, 6, absolute=8, lowest=0),
    "log1p": _Curve(np.log1p, 6, absolute=10, lowest=-1),
    "sqrt": _Curve(np.sqrt, 4, lowest=0),
    "cbrt": _Curve(np.cbrt, 4),
    "tanh": _Curve(np.tanh, 4, absolute=16),
    "sinh": _Curve(np.sinh, 8, 2.4, absolute=8),
    "arctan": _Curve(np.arctan, 4),
    "sin": _Curve(np.sin, 4, absolute=8, is_monotonic=False),
    "cos": _Curve(np.cos, 4, absolute=8, is_monotonic=False),
    # These four are SciPy's.
    "erf": _Curve(_erf, 4, absolute=4),
    "erfc": _Curve(_erfc, 8, absolute=8),
    "ndtr": _Curve(lambda x: _erfc(-x / sqrt(2)) / 2, 8, absolute=8),
    "expit": _Curve(lambda x: 1 / (1 + np.exp(-x)), 16, 2.4),
}


def curved(name: str, arithmetic: Arithmetic, given: Any) -> Tracked:
    (x,), curve = reals(arithmetic, given), _CURVES[name]
    arithmetic.seen.is_curved = True
    value, argument = curve.function(x.value), finite_size(x.value)
    absolute = curve.absolute * arithmetic.roundoff
    if curve.is_monotonic:
        ends = (curve.function(np.maximum(curve.lowest, x.value + sign * x.error)) for sign in (-1, 1))
        error = _between(arithmetic, value, *ends, np.inf).error + absolute  # type: ignore[call-arg]
    else:
        # A fast form reduces its argument with one rounded multiplication.
        error = x.error + absolute + 4 * arithmetic.roundoff * argument
    rate = (curve.relative + curve.for_each_unit * argument) * arithmetic.roundoff
    if arithmetic.approximates_tanh and name in ("tanh", "expit"):
        error = error + _TANH_APPROX * (np.abs(value) if name == "tanh" else 1)
    result = Tracked(arithmetic, value, error, finite_size(value), np.inf).rounded(rate)
    # The value itself may have underflowed in float64.
    result.error += arithmetic.underflow
    return result


for _name in _CURVES:
    follows(_name)(partial(curved, _name))


@follows("power", "float_power")
def power(arithmetic: Arithmetic, base: Any, exponent: Any) -> Tracked:
    times = Tracked.of(arithmetic, exponent)
    if not times.shape and not times.error and 2 * times.value % 1 == 0 < abs(times.value) <= _MOST_FACTORS:
        whole, half = divmod(int(abs(2 * times.value)), 2)
        factors = [*reals(arithmetic, base) * whole, *([curved("sqrt", arithmetic, base)] if half else [])]
        product = reduce(partial(multiply, arithmetic), factors)
        return reciprocal(arithmetic, product) if times.value < 0 else product
    return curved("exp2", arithmetic, multiply(arithmetic, curved("log2", arithmetic, base), times))


@follows("logaddexp")
def log_of_sum(arithmetic: Arithmetic, first: Any, second: Any) -> Tracked:
    gap = absolute(arithmetic, subtract(arithmetic, first, second))
    rest = curved("log1p", arithmetic, curved("exp", arithmetic, negative(arithmetic, gap)))
    return add(arithmetic, extreme(np.maximum, arithmetic, first, second), rest)


def extreme(choose: np.ufunc, arithmetic: Arithmetic, first: Any, second: Any) -> Tracked:
    a, b = reals(arithmetic, first, second)
    low, value, high = (choose(a.value + sign * a.error, b.value + sign * b.error) for sign in (-1, 0, 1))
    return _between(arithmetic, value, low, high, np.maximum(a.fineness, b.fineness))


for _choose in (np.maximum, np.minimum, np.fmax, np.fmin):
    follows(_choose.__name__)(partial(extreme, _choose))


@follows("clip")
def clip(arithmetic: Arithmetic, given: Any, a_min: Any = None, a_max: Any = None, **named: Any) -> Tracked:
    result = Tracked.of(arithmetic, given)
    for choose, limit in ((np.maximum, named.get("min", a_min)), (np.minimum, named.get("max", a_max))):
        result = result if limit is None else extreme(choose, arithmetic, result, limit)
    return result


def stepped(step: Callable[[Values], Values], arithmetic: Arithmetic, given: Any) -> Tracked:
    (x,) = reals(arithmetic, given)
    return _between(arithmetic, step(x.value), step(x.value - x.error), step(x.value + x.error), 1.0)


for _step in (np.rint, np.floor, np.ceil, np.trunc, np.sign):
    follows(_step.__name__)(partial(stepped, _step))


@follows("round", "around")
def nearest_whole(arithmetic: Arithmetic, given: Any, decimals: int = 0) -> Tracked:
    if decimals:
        raise Unfollowed("round to decimal places")
    return stepped(np.rint, arithmetic, given)


def _truth(arithmetic: Arithmetic, value: Values, is_open: Values) -> Tracked:
    return Tracked(arithmetic, value, 1.0 * np.asarray(is_open), 1.0 * np.asarray(value), 1.0)


def compared(compare: np.ufunc, arithmetic: Arithmetic, first: Any, second: Any) -> Tracked:
    a, b = reals(arithmetic, first, second)
    slack = a.error + b.error
    return _truth(arithmetic, compare(a.value, b.value), (slack > 0) & (np.abs(a.value - b.value) <= slack))


for _compare in (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal):
    follows(_compare.__name__)(partial(compared, _compare))


def logical(combine: np.ufunc, arithmetic: Arithmetic, *given: Any) -> Tracked:
    operands = [Tracked.of(arithmetic, each) for each in given]
    if any(each.value.dtype.kind != "b" for each in operands):
        raise Unfollowed(f"{combine.__name__} on numbers that may have been rounded")
    is_open = reduce(np.logical_or, (each.error > 0 for each in operands))
    return _truth(arithmetic, combine(*(each.value for each in operands)), is_open)


for _combine in (np.logical_and, np.logical_or, np.logical_not, np.bitwise_and, np.bitwise_or, np.invert):
    follows(_combine.__name__)(partial(logical, _combine))


@follows("where")
def where(arithmetic: Arithmetic, condition: Any, *choices: Any) -> Any:
    test = Tracked.of(arithmetic, condition)
    if not choices:
        return np.where(test.plain("where"))
    a, b = reals(arithmetic, *choices)
    value, error, reach, fineness = (
        np.where(test.value, *each) for each in zip(a.parts, b.parts, strict=True)
    )
    either = np.abs(a.value - b.value) + np.maximum(a.error, b.error)
    return Tracked(arithmetic, value, np.where(test.error > 0, either, error), reach, fineness)


@follows("astype")
def converted(arithmetic: Arithmetic, given: Tracked, dtype: Any, **_: Any) -> Any:
    kind = np.dtype(dtype)
    if kind.kind == "b":
        return given != 0
    if kind.kind in "iu":
        whole = given if given.is_integer else stepped(np.trunc, arithmetic, given)
        result = Tracked.exactly(arithmetic, whole.value.astype(kind))
        result.error += whole.error
        return result
    if kind.name not in _BY_STORAGE or kind.kind == "c":
        raise Unfollowed(f"a conversion to {kind.name}")
    return narrowed(given, _BY_STORAGE[kind.name])


def narrowed(given: Tracked, element: Element) -> Tracked:
    """As a kernel stores it in `element`.

    A value with an error keeps its ideal value and gets a larger error. A kernel may well round it at another
    scale than the reference does, as attention does before it normalises.
    """
    x, arithmetic = given.as_real(), given.arithmetic
    if element.is_integer or element.kind == "scale":
        return (
            stepped(partial(round_to, element), arithmetic, x) if element.is_integer else _scale(x, element)
        )
    if element.precision >= arithmetic.compute.precision and element.bits >= arithmetic.compute.bits:
        return unchanged(arithmetic, x)  # type: ignore[no-any-return]
    x = clip(arithmetic, x, *limits(element)) if element.bits <= 8 else x
    certain = Tracked.exactly(arithmetic, round_to(element, x.value))
    widest = finite_size(x.value) + x.error
    error = x.error + np.maximum(unit_roundoff(element) * widest, smallest_step(element) / 2)
    loose = (
        x.value,
        np.where(widest > limits(element)[1] * 2 ** (element.bits <= 8), np.inf, error),
        widest,
        np.inf,
    )
    return Tracked(
        arithmetic, *(np.where(x.error == 0, *each) for each in zip(certain.parts, loose, strict=True))
    )


def _scale(x: Tracked, element: Element) -> Tracked:
    low, value, high = (round_to(element, x.value + sign * x.error) for sign in (-1, 0, 1))
    return _between(x.arithmetic, value, low, high, Tracked.exactly(x.arithmetic, value).fineness)
