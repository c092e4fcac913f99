"""Floating-point arithmetic.

An `.approx` instruction gives the correctly rounded result, which lies within every bound of the ISA.
`mul` and `add` are never fused, although ptxas may fuse those that name no rounding mode.
"""

from collections.abc import Callable

import numpy as np

from conformance.execution.ptx.instructions import directed, rounding
from conformance.execution.ptx.instructions.table import compute, compute_costly, spelling
from conformance.execution.ptx.state.machine import Step
from conformance.execution.ptx.state.operands import Operands
from conformance.execution.ptx.types import Array

Function = Callable[..., Array]

FLOAT = r"(b?f16(?:x2)?|f32|f64)"
_FLAGS = r"(\.ftz)?(\.sat)?"

# NumPy computes narrow types in float32. That has over twice their bits, so the second rounding is harmless.
_BASIC: dict[str, Function] = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
_UNARY: dict[str, Function] = {
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "ex2": np.exp2,
    "lg2": np.log2,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
}


def _compute(
    operands: Operands,
    function: Function,
    type_name: str,
    arity: int,
    ftz: str | None,
    sat: str | None = None,
    is_costly: bool = False,
) -> Step:
    def with_flags(*sources: Array) -> Array:
        result = rounding.flush(function(*map(rounding.flush, sources))) if ftz else function(*sources)
        return rounding.saturate(result) if sat else result

    make_step = compute_costly if is_costly or ftz else compute
    return make_step(operands, with_flags if ftz or sat else function, *[type_name] * (1 + arity))


@spelling(rf"(add|sub|mul)(?:\.rn)?{_FLAGS}\.{FLOAT}")
@spelling(r"(div)\.(?:rn|full)(\.ftz)?()\.(f32|f64)")
def basic(operands: Operands, name: str, ftz: str | None, sat: str | None, type_name: str) -> Step:
    function = _BASIC[name]
    return _compute(operands, lambda a, b: rounding.canonical(function(a, b)), type_name, 2, ftz, sat)


@spelling(rf"(add|sub|mul)\.(rz|rm|rp){_FLAGS}\.f32")
def directed_single(operands: Operands, name: str, mode: str, ftz: str | None, sat: str | None) -> Step:
    def function(a: Array, b: Array) -> Array:
        first, second = a.astype(np.float64), b.astype(np.float64)
        if name == "mul":
            return rounding.canonical(rounding.narrow(first * second, a.dtype, mode))
        return rounding.add_narrow(first, second if name == "add" else -second, a.dtype, mode)

    return _compute(operands, function, "f32", 2, ftz, sat)


@spelling(r"(div|rcp|sqrt)\.(rz|rm|rp)(\.ftz)?\.f32")
def directed_quotient_or_root(operands: Operands, name: str, mode: str, ftz: str | None) -> Step:
    """Unless it is exact, float64's result is too far from any float32 to have been rounded onto one."""
    exact = (_BASIC | _UNARY)[name]

    def function(*sources: Array) -> Array:
        result = exact(*(source.astype(np.float64) for source in sources))
        return rounding.canonical(rounding.narrow(result, sources[0].dtype, mode))

    return _compute(operands, function, "f32", 1 + (name == "div"), ftz)


@spelling(r"(add|sub|mul|div|fma|rcp|sqrt)\.(rz|rm|rp)\.f64")
def directed_double(operands: Operands, name: str, mode: str) -> Step:
    functions: dict[str, tuple[Function, int]] = {
        "add": (directed.add, 2),
        "sub": (lambda a, b, mode: directed.add(a, -b, mode), 2),
        "mul": (directed.multiply, 2),
        "div": (directed.divide, 2),
        "fma": (directed.fma, 3),
        "rcp": (lambda a, mode: directed.divide(np.ones(1), a, mode), 1),
        "sqrt": (directed.square_root, 1),
    }
    function, arity = functions[name]
    return _compute(operands, lambda *sources: function(*sources, mode), "f64", arity, None, is_costly=True)


@spelling(r"fma\.rn(\.ftz)?\.relu\.(b?f16(?:x2)?)")
def fused_or_zero(operands: Operands, ftz: str | None, type_name: str) -> Step:
    return _compute(
        operands, lambda a, b, c: rounding.relu(rounding.fma(a, b, c)), type_name, 3, ftz, is_costly=True
    )


@spelling(rf"(?:fma|mad)\.(rn){_FLAGS}\.{FLOAT}")
@spelling(rf"(?:fma|mad)\.(rz|rm|rp){_FLAGS}\.(f32)")
def fused(operands: Operands, mode: str, ftz: str | None, sat: str | None, type_name: str) -> Step:
    return _compute(
        operands, lambda a, b, c: rounding.fma(a, b, c, mode), type_name, 3, ftz, sat, is_costly=True
    )


@spelling(r"(rcp|sqrt)\.rn(\.ftz)?\.(f32|f64)")
@spelling(r"(rcp|sqrt|rsqrt|ex2|lg2|sin|cos)\.approx(\.ftz)?\.(f32)")
@spelling(r"(ex2|tanh)\.approx()\.(b?f16(?:x2)?|f32)")
@spelling(r"(ex2)\.approx(\.ftz)\.(bf16|bf16x2)")
@spelling(r"(rsqrt)\.approx()\.(f64)")
def unary(operands: Operands, name: str, ftz: str | None, type_name: str) -> Step:
    function = _UNARY[name]
    return _compute(
        operands,
        lambda a: rounding.canonical(function(a.astype(np.float64)).astype(a.dtype)),
        type_name,
        1,
        ftz,
    )


@spelling(r"div\.approx(\.ftz)?\.f32")
def approximate_division(operands: Operands, ftz: str | None) -> Step:
    # The reciprocal of a divisor past 2**126 is flushed to zero.
    def function(a: Array, b: Array) -> Array:
        return rounding.canonical(np.where(np.abs(b) > 2.0**126, a * np.sign(b) * 0, a / b))

    return _compute(operands, function, "f32", 2, ftz)


@spelling(r"(rcp|rsqrt)\.approx\.ftz\.f64")
def coarse_reciprocal(operands: Operands, name: str) -> Step:
    """It reads and writes only the upper word."""

    def upper(values: Array) -> Array:
        return (values.view(np.uint64) >> 32 << 32).view(np.float64)

    def function(a: Array) -> Array:
        result = upper(_UNARY[name](upper(a)))
        return np.where(np.isnan(result), np.uint64(0x7FFFFFFF << 32), result.view(np.uint64)).view(
            np.float64
        )

    return _compute(operands, function, "f64", 1, ".ftz")


@spelling(rf"(abs|neg)(\.ftz)?\.{FLOAT}")
def sign(operands: Operands, name: str, ftz: str | None, type_name: str) -> Step:
    return _compute(operands, np.abs if name == "abs" else np.negative, type_name, 1, ftz)


@spelling(r"copysign\.(f32|f64)")
def copy_sign(operands: Operands, type_name: str) -> Step:
    return _compute(operands, lambda a, b: np.copysign(b, a), type_name, 2, None)


@spelling(rf"(min|max)(\.ftz)?(\.NaN)?\.{FLOAT}")
def extreme(operands: Operands, name: str, ftz: str | None, keeps_nan: str | None, type_name: str) -> Step:
    choose = {"min": (np.fmin, np.minimum), "max": (np.fmax, np.maximum)}[name][bool(keeps_nan)]

    def function(a: Array, b: Array) -> Array:
        # PTX orders -0 below +0, and NumPy leaves it open.
        return rounding.canonical(
            np.where(a == b, np.where(np.signbit(a) == (name == "min"), a, b), choose(a, b))
        )

    return _compute(operands, function, type_name, 2, ftz)
