"""The errors of sums, of sums of products, and of the other reductions."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from conformance.reference.casts import Values
from conformance.reference.tracking.arithmetic import Arithmetic
from conformance.reference.tracking.elementwise import ROUNDINGS, curved, divide, reals, square, subtract
from conformance.reference.tracking.tracked import (
    KEEP_THEIR_RULE,
    Tracked,
    Unfollowed,
    finite_size,
    follows,
    unwrapped,
)


def _summed(x: Tracked, add: Callable[[Values], Values], fineness: Values, terms: int) -> Tracked:
    arithmetic = x.arithmetic
    total = Tracked(arithmetic, add(x.value), add(x.error), add(x.reach), fineness)
    rate = np.expm1((terms + ROUNDINGS) * np.log1p(arithmetic.roundoff))
    return total.rounded(rate, arithmetic.compute.precision)


def _count(x: Tracked, axis: Any) -> int:
    return x.value.size if axis is None else prod(np.take(x.shape, np.atleast_1d(axis)).tolist())


@follows("sum")
def total(
    arithmetic: Arithmetic, a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False
) -> Tracked:
    (x,) = reals(arithmetic, a)
    fineness = np.max(x.fineness, axis, keepdims=keepdims, initial=0)
    return _summed(x, partial(np.sum, axis=axis, keepdims=keepdims), fineness, _count(x, axis))


@follows("cumsum")
def running_total(arithmetic: Arithmetic, a: Any, axis: int | None = None, dtype: Any = None) -> Tracked:
    (x,) = reals(arithmetic, a)
    return _summed(x, partial(np.cumsum, axis=axis), x.fineness.max(initial=0), _count(x, axis))


@follows("add.reduceat")
def segment_totals(arithmetic: Arithmetic, a: Any, indices: Any, axis: int = 0) -> Tracked:
    (x,), starts = reals(arithmetic, a), unwrapped(indices, "an index")
    add = partial(np.add.reduceat, indices=starts, axis=axis)
    return _summed(x, add, x.fineness.max(initial=0), _count(x, axis))


@follows("bincount")
def totals_by_bin(arithmetic: Arithmetic, x: Any, weights: Any, minlength: int = 0) -> Tracked:
    (terms,), bins = reals(arithmetic, weights), unwrapped(x, "an index")
    add = partial(np.bincount, bins, minlength=minlength)
    return _summed(terms, add, terms.fineness.max(initial=0), int(add().max(initial=0)))


@follows("trace")
def trace(arithmetic: Arithmetic, a: Tracked, *axes: Any, **named: Any) -> Tracked:
    return total(arithmetic, a.diagonal(*axes, **named), -1)


@follows("add.at")
def add_at(arithmetic: Arithmetic, target: Any, index: Any, given: Any) -> None:
    if not isinstance(target, Tracked) or target.is_integer:
        raise Unfollowed("add.at into a plain array or one of integers")
    (x,), counts = reals(arithmetic, given), np.zeros(target.shape, np.int64)
    index = unwrapped(index, "an index")
    for part, addend in zip((*target.parts[:3], counts), (*x.parts[:3], np.array(1)), strict=True):
        np.add.at(part, index, addend)
    np.maximum.at(target.fineness, index, x.fineness)
    target[...] = _summed(target, np.asarray, target.fineness, int(counts.max(initial=0)))


KEEP_THEIR_RULE.add("add.at")


@follows("mean")
def mean(
    arithmetic: Arithmetic, a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False
) -> Tracked:
    return divide(arithmetic, total(arithmetic, a, axis, keepdims=keepdims), _count(a, axis))


@follows("var")
def variance(
    arithmetic: Arithmetic, a: Any, axis: Any = None, dtype: Any = None, ddof: int = 0, keepdims: bool = False
) -> Tracked:
    squares = square(arithmetic, subtract(arithmetic, a, mean(arithmetic, a, axis, keepdims=True)))
    return divide(arithmetic, total(arithmetic, squares, axis, keepdims=keepdims), _count(a, axis) - ddof)


@follows("std")
def deviation(arithmetic: Arithmetic, *given: Any, **options: Any) -> Tracked:
    return curved("sqrt", arithmetic, variance(arithmetic, *given, **options))


@follows("norm")
def length(
    arithmetic: Arithmetic, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False
) -> Tracked:
    if ord is not None and (ord != 2 or not isinstance(axis, int)):
        raise Unfollowed(f"norm with ord={ord}")
    return curved("sqrt", arithmetic, total(arithmetic, square(arithmetic, x), axis, keepdims=keepdims))


def extreme(choose: Any, arithmetic: Arithmetic, a: Any, axis: Any = None, keepdims: bool = False) -> Tracked:
    (x,) = reals(arithmetic, a)
    low, value, high = (choose(x.value + sign * x.error, axis, keepdims=keepdims) for sign in (-1, 0, 1))
    error = np.where(low == high, 0, np.maximum(high - value, value - low))
    return Tracked(arithmetic, value, error, finite_size(value), np.max(x.fineness, axis, keepdims=keepdims))


follows("max", "amax")(partial(extreme, np.max))
follows("min", "amin")(partial(extreme, np.min))

for _name, _rule in {
    "add": total,
    "maximum": partial(extreme, np.max),
    "minimum": partial(extreme, np.min),
}.items():
    follows(f"{_name}.reduce")(
        lambda arithmetic, a, axis=0, dtype=None, keepdims=False, rule=_rule: rule(
            arithmetic, a, axis, keepdims=keepdims
        )
    )


def _as_factor(x: Tracked) -> Tracked:
    """A tensor core may drop the low bits of an f32."""
    bits = x.arithmetic.operand_bits
    if bits == x.arithmetic.compute.precision:
        return x
    fits = (x.error == 0) & (x.reach * x.fineness <= 2.0**bits)
    error = x.error + np.where(fits, 0, 2.0 ** (1 - bits) * (x.reach + x.error))
    return Tracked(x.arithmetic, x.value, error, x.reach, x.fineness)


def _products(arithmetic: Arithmetic, multiply: Callable[..., Values], *given: Any) -> Tracked:
    """`multiply` sums products of one element of each operand, so it can sum their reaches as well."""
    factors = list(map(_as_factor, reals(arithmetic, *given)))
    reach, error = multiply(*(each.reach for each in factors)), np.zeros(())
    for place, wrong in enumerate(factors):
        if wrong.error.any():
            before, after = (each.reach + each.error for each in factors[:place]), factors[place + 1 :]
            error = error + multiply(*before, wrong.error, *(each.reach for each in after))
    fineness = prod(float(each.fineness.max(initial=0)) for each in factors)
    result = Tracked(arithmetic, multiply(*(each.value for each in factors)), error, reach, fineness)
    if multiply is np.matmul:
        terms = factors[0].shape[-1]
    else:
        terms = int(np.max(multiply(*(np.ones(each.shape) for each in factors)), initial=0))
    rate = arithmetic.product_rate(terms) + ROUNDINGS * (len(factors) - 2) * arithmetic.roundoff
    return result.rounded(rate, arithmetic.sum_bits)


@follows("matmul")
def matrix_product(arithmetic: Arithmetic, a: Any, b: Any) -> Tracked:
    return _products(arithmetic, np.matmul, a, b)


def _of_two(function: Any, arithmetic: Arithmetic, a: Any, b: Any, *more: Any, **options: Any) -> Tracked:
    return _products(arithmetic, lambda first, second: function(first, second, *more, **options), a, b)


for _function in (
    np.dot,
    np.inner,
    np.outer,
    np.vdot,
    np.vecdot,
    np.tensordot,
    np.kron,
    np.convolve,
    np.correlate,
):
    follows(_function.__name__)(partial(_of_two, _function))


@follows("einsum")
def einsum(arithmetic: Arithmetic, subscripts: Any, *given: Any, **_: Any) -> Tracked:
    if not isinstance(subscripts, str):
        raise Unfollowed("einsum with lists for subscripts")
    return _products(arithmetic, partial(np.einsum, subscripts, optimize=True), *given)
