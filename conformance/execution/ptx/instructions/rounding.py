"""Correctly rounded floating-point arithmetic that NumPy lacks: directed modes and fused multiply-add."""

from fractions import Fraction

import numpy as np

from conformance.execution.ptx.types import Array, DType, float_limits

TO_INTEGER = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}

_CANONICAL_NANS = {2: 0x7FFF, 4: 0x7FFFFFFF}
_SPLITTER = 2.0**27 + 1


def narrow(values: Array, dtype: DType, mode: str) -> Array:
    """Rounds float64 values once."""
    if mode == "rn" and dtype.kind == "f":
        return values.astype(dtype)
    limits = float_limits(dtype)
    step = np.ldexp(1.0, np.maximum(np.frexp(values)[1] - 1, limits.minexp) - limits.nmant)
    rounded = TO_INTEGER[mode](values / step) * step
    # A finite value overflows only in a direction in which the mode rounds away from zero.
    lowest = -np.inf if mode in ("rn", "rm") else -float(limits.max)
    highest = np.inf if mode in ("rn", "rp") else float(limits.max)
    return np.where(np.isfinite(values), np.clip(rounded, lowest, highest), values).astype(dtype)


def canonical(values: Array) -> Array:
    """Every NaN narrower than f64 becomes the one that a GPU gives: all ones but the sign."""
    if values.itemsize == 8 or not np.count_nonzero(is_nan := np.isnan(values)):
        return values
    return np.where(is_nan, _CANONICAL_NANS[values.itemsize], values.view(f"u{values.itemsize}")).view(
        values.dtype
    )


def to_tf32(values: Array, mode: str) -> Array:
    """Returns the bits of float32 values with the 13 lowest rounded away."""
    bits = values.view(np.uint32)
    increment = 0xFFF + (bits >> 13 & 1) if mode == "rn" else 0x1000 * (mode == "rna")
    return np.where(np.isnan(values), np.uint32(0x7FFFE000), (bits + increment) >> 13 << 13)


def to_accumulator(sums: Array, dtype: DType, saturates: bool = False) -> Array:
    """Rounds the float64 sums of a matrix product once. Integers wrap, unless they saturate."""
    if dtype.kind == "f":
        return sums.astype(dtype)
    if saturates:
        sums = np.minimum(np.maximum(sums, -(2.0**31)), 2.0**31 - 1)
    return sums.astype(np.int64).astype(dtype)


def flush(values: Array) -> Array:
    """Subnormal values become a zero of their sign."""
    return np.where(np.abs(values) < float_limits(values.dtype).tiny, values * values.dtype.type(0), values)


def saturate(values: Array) -> Array:
    """Clamps to [0, 1], with NaN as 0."""
    clamped: Array = np.where(values > 0, np.minimum(values, values.dtype.type(1)), values.dtype.type(0))
    return clamped


def relu(values: Array) -> Array:
    """Whatever is negative becomes 0. NaN stays."""
    return np.where(values <= 0, values.dtype.type(0), values)


def add_narrow(a: Array, b: Array, dtype: DType, mode: str) -> Array:
    """The sum of float64 values, rounded once to a narrower type."""
    if mode == "rm":
        # The one mode in which an exact zero is negative.
        return canonical(-add_narrow(-a, -b, dtype, "rp"))
    if mode != "rn":
        return canonical(narrow(_sum_rounded_to_odd(a, b), dtype, mode))
    total = a + b
    result = total.astype(dtype)
    # If the narrow type holds the float64 sum, whatever that sum lost was far too small to matter.
    if not (count := np.count_nonzero(doubtful := result != total)):
        return result
    if nans := np.count_nonzero(is_nan := np.isnan(total)):
        np.putmask(result.view(f"u{dtype.itemsize}"), is_nan, _CANONICAL_NANS[dtype.itemsize])
        if nans == count:
            return result
        doubtful ^= is_nan
    if dtype.kind == "f":
        # Otherwise it matters only if the sum has landed on a tie, whose low bits are all zero.
        doubtful &= total.view(np.int64) & (1 << 28) - 1 == 0
    if np.count_nonzero(doubtful):
        return canonical(narrow(_sum_rounded_to_odd(a, b), dtype, mode))
    return result


def fma(a: Array, b: Array, c: Array, mode: str = "rn") -> Array:
    if a.dtype == np.float64:
        return a * b + c if multiplies_exactly(a) and multiplies_exactly(b) else _fma_double(a, b, c)
    return add_narrow(a.astype(np.float64) * b.astype(np.float64), c.astype(np.float64), a.dtype, mode)


def multiplies_exactly(values: Array) -> bool:
    """Whether float32 holds the values, so that float64 holds their products."""
    return not np.count_nonzero(np.abs(values - values.astype(np.float32)) > 0)


def _fma_double(a: Array, b: Array, c: Array) -> Array:
    """Boldo and Melquiond's emulation, which holds while nothing overflows or underflows."""
    a, b, c = np.broadcast_arrays(a, b, c)
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product_error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, total_error = two_sum(c, product)
    result = np.where(product_error == 0, total, total + _sum_rounded_to_odd(total_error, product_error))

    finite = np.isfinite(a) & np.isfinite(b)
    is_plain = ~finite | (a == 0) | (b == 0)
    result = np.where(is_plain, total, np.where(np.isfinite(c), result, c))
    extreme = ~is_plain & np.isfinite(c) & ((np.abs(product) < 2.0**-900) | ~np.isfinite(result))
    for index in map(tuple, np.argwhere(extreme)):
        exact = Fraction(a[index]) * Fraction(b[index]) + Fraction(c[index])
        overflows = abs(exact) >= 2**1024 - 2**970
        result[index] = (np.inf if exact > 0 else -np.inf) if overflows else float(exact)
    return result


def _halves(values: Array) -> tuple[Array, Array]:
    scaled = values * _SPLITTER
    high = scaled - (scaled - values)
    return high, values - high


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _sum_rounded_to_odd(a: Array, b: Array) -> Array:
    """An inexact sum gets an odd last bit, so that rounding it again is as good as rounding once."""
    total, error = two_sum(a, b)
    needs_nudge = (np.abs(error) > 0) & (total.view(np.int64) & 1 == 0)
    return np.where(needs_nudge, np.nextafter(total, np.copysign(np.inf, error)), total)
