"""The inputs of a conversion: all that a narrow type has, and for a wide one those where the result turns."""

from functools import lru_cache

import numpy as np

from conformance.elements import Element
from conformance.reference.casts import Values
from conformance.reference.families.conversion import (
    FORMATS,
    Codes,
    Format,
    IntegerFormat,
    Rounding,
    rounded,
)

_MOST_BITS_IN_FULL = 16
_RANDOM_INPUTS = 2048


@lru_cache(maxsize=4)
def fixed_inputs(source: Element, target: Element) -> Codes:
    """In the order of their codes."""
    given, wanted = FORMATS[source], FORMATS[target]
    if given.bits <= _MOST_BITS_IN_FULL:
        return _landmarks(given)
    turns = _codes_near(given, _turning_points(wanted))
    neighbours = [turns + np.uint64(steps * _last_place(given) % 2**64) for steps in (-1, 0, 1)]
    every = np.concatenate([_landmarks(given), *neighbours]) & np.uint64((1 << given.bits) - 1)
    every.sort()
    return np.asarray(every[np.append(True, every[1:] != every[:-1])])


def random_inputs(source: Element, target: Element, random: np.random.Generator) -> Codes:
    """Any bits at all, and as many values across the target's range. A narrow source needs none."""
    given, wanted = FORMATS[source], FORMATS[target]
    if given.bits <= _MOST_BITS_IN_FULL:
        return np.zeros(0, np.uint64)
    anything, in_range = (
        random.integers(1 << each.bits, size=_RANDOM_INPUTS, dtype=np.uint64) for each in (given, wanted)
    )
    values = wanted.values(in_range) * random.uniform(0.5, 1, _RANDOM_INPUTS)
    return np.concatenate([anything, _codes_near(given, values)])


def _landmarks(of: Format) -> Codes:
    """Every code of a narrow type. A wide one has those around each power of two, and NaNs of each bit."""
    if of.bits <= _MOST_BITS_IN_FULL:
        return np.arange(1 << of.bits, dtype=np.uint64)
    if isinstance(of, IntegerFormat):
        around = (2.0 ** np.arange(of.bits)[:, None] + np.arange(-3, 4)).ravel()
        return of.codes(np.concatenate([around, -around]))
    last, shift = (1 << of.mantissa_bits) - 1, of.mantissa_bits + of.unused_bits
    top = (1 << of.exponent_bits) - 1
    fields = [(exponent, end) for exponent in range(top + 1) for end in (0, 1, 2, last - 1, last)]
    fields += [(exponent, 1 << bit) for exponent in (0, top) for bit in range(of.mantissa_bits)]
    codes = np.array(
        [exponent << shift | mantissa << of.unused_bits for exponent, mantissa in fields], np.uint64
    )
    codes = np.concatenate([codes, codes | np.uint64(1 << of.bits - 1)])
    return np.concatenate([codes, codes | np.uint64(_last_place(of) - 1)]) if of.unused_bits else codes


def _turning_points(of: Format) -> Values:
    """Its landmarks, and the ties on both sides of each, with the first value past its range."""
    values = np.abs(of.values(_landmarks(of)))
    values = np.unique(values[np.isfinite(values)])
    with np.errstate(over="ignore"):
        above, below = (np.ldexp(0.5, of.step_exponents(each)) for each in (values, np.nextafter(values, 0)))
        points = np.unique(np.concatenate([values, values + above, values - below, values + 2 * above]))
    return np.concatenate([points, -points])


def _codes_near(of: Format, values: Values) -> Codes:
    """Of those values that lie in its range."""
    return of.codes(rounded(values[(of.lowest <= values) & (values <= of.highest)], of, Rounding.TOWARD_ZERO))


def _last_place(of: Format) -> int:
    return 1 if isinstance(of, IntegerFormat) else 1 << of.unused_bits
