"""Arithmetic on f64 that rounds up, down or towards zero.

Each function takes the nearest result, finds on which side of it the exact one lies, and moves it by one
step if the mode asks for that side.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from conformance.execution.ptx.instructions import rounding
from conformance.execution.ptx.types import Array


def add(a: Array, b: Array, mode: str) -> Array:
    if mode == "rm":
        # The one mode in which an exact zero is negative.
        return -add(-a, -b, "rp")
    nearest, error = rounding.two_sum(a, b)
    overflows = np.isinf(nearest) & np.isfinite(a) & np.isfinite(b)
    return _step(nearest, np.where(overflows, -nearest, error), mode)


def multiply(a: Array, b: Array, mode: str) -> Array:
    return _settle(a * b, lambda result, a, b: a * b - result, mode, a, b)


def fma(a: Array, b: Array, c: Array, mode: str) -> Array:
    if mode == "rm":
        return -fma(-a, b, -c, "rp")
    return _settle(rounding.fma(a, b, c), lambda result, a, b, c: a * b + c - result, mode, a, b, c)


def divide(a: Array, b: Array, mode: str) -> Array:
    # A division by zero gives an exact infinity.
    return _settle(a / b, lambda result, a, b: a / b - result, mode, a, np.where(b == 0, np.nan, b))


def square_root(a: Array, mode: str) -> Array:
    return _settle(np.sqrt(a), lambda result, a: a - result * result, mode, a)


def _settle(nearest: Array, error_of: Callable[..., Fraction], mode: str, *sources: Array) -> Array:
    """`error_of` takes the result and the sources as fractions. It has the sign of exact less nearest."""
    rows = np.stack(np.broadcast_arrays(nearest, *sources), axis=1)
    is_finite = np.isfinite(rows)
    signs = np.where(np.isinf(nearest) & is_finite[:, 1:].all(axis=1), -nearest, 0)
    ordinary = is_finite.all(axis=1)
    errors = (error_of(*map(Fraction, row)) for row in rows[ordinary].tolist())
    signs[ordinary] = [(error > 0) - (error < 0) for error in errors]
    return _step(nearest, signs, mode)


def _step(nearest: Array, error: Array, mode: str) -> Array:
    direction = -np.sign(nearest) if mode == "rz" else {"rp": 1.0, "rm": -1.0}[mode]
    return np.where(error * direction > 0, np.nextafter(nearest, direction * np.inf), nearest)
