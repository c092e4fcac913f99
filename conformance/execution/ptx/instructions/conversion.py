"""`cvt` between integers and floats, and its packing forms."""

from collections.abc import Callable

import numpy as np

from conformance.execution.ptx.instructions import directed, rounding
from conformance.execution.ptx.instructions.elements import ELEMENT_BITS, values_of
from conformance.execution.ptx.instructions.table import compute, spelling
from conformance.execution.ptx.state.machine import Step
from conformance.execution.ptx.state.operands import Operands, register_bits
from conformance.execution.ptx.types import DTYPES, Array, Unsupported, bits_of, float_limits

_INTEGER = r"([su](?:8|16|32|64))"
_FLOAT = r"(b?f16|f32|f64)"
_NARROW = r"(e4m3|e5m2|e2m3|e3m2|e2m1)"
_MODE = r"(rn|rz|rm|rp)"


def _convert(operands: Operands, function: Callable[[Array], Array], result: str, source: str) -> Step:
    destination, origin = operands.take(2)
    (target, widen), read = operands.widening(destination, result), operands.reader(origin, source)
    if register_bits(destination) == bits_of(result):
        return lambda machine: machine.write(target, function(read(machine.registers)))
    return lambda machine: machine.write(target, widen(function(read(machine.registers))))


@spelling(rf"cvt(\.sat)?\.{_INTEGER}\.{_INTEGER}")
def between_integers(operands: Operands, sat: str | None, result: str, source: str) -> Step:
    dtype, ranges = DTYPES[result], [np.iinfo(DTYPES[name]) for name in (result, source)]
    lowest, highest = max(each.min for each in ranges), min(each.max for each in ranges)
    return _convert(
        operands, lambda a: (np.clip(a, lowest, highest) if sat else a).astype(dtype), result, source
    )


@spelling(rf"cvt\.{_MODE}i(\.ftz)?(?:\.sat)?\.{_INTEGER}\.{_FLOAT}")
def float_to_integer(operands: Operands, mode: str, ftz: str | None, result: str, source: str) -> Step:
    """It saturates with or without `.sat`."""
    limits, dtype = np.iinfo(DTYPES[result]), DTYPES[result]
    from_nan = 1 << bits_of(result) - 1 if source == "f64" else 0

    def whole(a: Array) -> Array:
        rounded: Array = rounding.TO_INTEGER[mode]((rounding.flush(a) if ftz else a).astype(np.float64))
        return rounded

    def function(a: Array) -> Array:
        clamped = np.clip(whole(a), limits.min, limits.max)
        return np.where(np.isnan(clamped), from_nan, clamped).astype(np.int64).astype(dtype)

    def to_long(a: Array) -> Array:
        # float64 does not hold the largest value, so it cannot be clamped to.
        clamped = np.maximum(whole(a), float(limits.min))
        values = np.where(clamped >= float(limits.max), dtype.type(limits.max), clamped.astype(dtype))
        return np.where(np.isnan(clamped), np.uint64(1 << 63).astype(dtype), values)

    return _convert(operands, to_long if bits_of(result) == 64 else function, result, source)


@spelling(rf"cvt\.{_MODE}\.{_FLOAT}\.([su](?:8|16|32))")
def integer_to_float(operands: Operands, mode: str, result: str, source: str) -> Step:
    return _convert(
        operands, lambda a: rounding.narrow(a.astype(np.float64), DTYPES[result], mode), result, source
    )


@spelling(rf"cvt\.{_MODE}\.{_FLOAT}\.([su]64)")
def long_to_float(operands: Operands, mode: str, result: str, source: str) -> Step:
    if mode == "rn" and result in ("f32", "f64"):
        return _convert(operands, lambda a: a.astype(DTYPES[result]), result, source)

    def function(a: Array) -> Array:
        # Each half is exact in float64, so their sum is rounded once.
        upper, lower = (a >> 32 << 32).astype(np.float64), (a & 0xFFFFFFFF).astype(np.float64)
        if result == "f64":
            return directed.add(upper, lower, mode)
        return rounding.add_narrow(upper, lower, DTYPES[result], mode)

    return _convert(operands, function, result, source)


@spelling(rf"cvt(?:\.{_MODE}(i)?)?(\.ftz)?(\.sat)?\.{_FLOAT}\.{_FLOAT}")
def between_floats(
    operands: Operands,
    mode: str | None,
    whole: str | None,
    ftz: str | None,
    sat: str | None,
    result: str,
    source: str,
) -> Step:
    if whole and result != source:
        raise Unsupported

    def function(a: Array) -> Array:
        # .ftz concerns only the f32 side.
        exact = (rounding.flush(a) if ftz and source == "f32" else a).astype(np.float64)
        if whole and mode:
            exact = rounding.TO_INTEGER[mode](exact)
        value = rounding.narrow(exact, DTYPES[result], mode or "rn")
        value = rounding.flush(value) if ftz and result == "f32" else value
        return rounding.saturate(value) if sat else value if source == "f64" else rounding.canonical(value)

    if (result, source) in (("f32", "f16"), ("f32", "bf16")) and not (ftz or sat):
        return _convert(operands, lambda a: a.astype(np.float32), result, source)
    return _convert(operands, function, result, source)


@spelling(r"cvt\.(rn|rz)(\.satfinite)?\.(b?f16)x2\.f32")
def pair_of_floats(operands: Operands, mode: str, saturates: str | None, half: str) -> Step:
    dtype = DTYPES[half]
    largest = float(float_limits(dtype).max)

    def converted(a: Array) -> Array:
        a = np.clip(a, -largest, largest) if saturates else a
        value = a.astype(dtype) if mode == "rn" else rounding.narrow(a.astype(np.float64), dtype, mode)
        return rounding.canonical(value).view(np.uint16).astype(np.uint32)

    return compute(
        operands, lambda upper, lower: converted(upper) << 16 | converted(lower), "b32", "f32", "f32"
    )


@spelling(rf"cvt\.rn\.satfinite\.{_NARROW}x2\.(f32|f16x2)")
def to_narrow_pair(operands: Operands, narrow: str, source: str) -> Step:
    """NaN becomes all ones but the sign: a NaN in FP8, and the largest value in types that have none."""
    dtype, width = DTYPES[narrow], 4 if narrow == "e2m1" else 8
    largest, from_nan = float(float_limits(dtype).max), (1 << ELEMENT_BITS[narrow] - 1) - 1
    pair = DTYPES[f"b{2 * width}"]

    def converted(a: Array) -> Array:
        bits: Array = np.clip(a, -largest, largest).astype(dtype).view(np.uint8)
        return np.where(np.isnan(a), from_nan, bits).astype(pair)

    def function(upper: Array, lower: Array) -> Array:
        both: Array = converted(upper) << width | converted(lower)
        return both

    def of_halves(both: Array) -> Array:
        lower, upper = np.ascontiguousarray(both).view(np.float16).reshape(-1, 2).T.astype(np.float32)
        return function(upper, lower)

    if source == "f16x2":
        return compute(operands, of_halves, f"b{2 * width}", "b32")
    return compute(operands, function, f"b{2 * width}", "f32", "f32")


@spelling(rf"cvt\.rn\.(f16)x2\.{_NARROW}x2")
@spelling(r"cvt\.rn\.(bf16)x2\.(ue8m0)x2")
def from_narrow_pair(operands: Operands, half: str, narrow: str) -> Step:
    def function(pair: Array) -> Array:
        values = values_of(np.ascontiguousarray(pair).view(np.uint8), narrow)
        return rounding.canonical(values.astype(DTYPES[half])).view(np.uint32)

    return compute(operands, function, "b32", "b8" if narrow == "e2m1" else "b16")


@spelling(r"cvt\.(rz|rp)(\.satfinite)?\.ue8m0x2\.f32")
def to_exponent_pair(operands: Operands, mode: str, saturates: str | None) -> Step:
    """The code e stands for 2 to the power of e - 127, so f32's largest subnormals lie above the code 0."""

    def converted(a: Array) -> Array:
        bits = a.view(np.uint32) & 0x7FFFFFFF
        codes = np.where(bits > 1 << 22, bits + (1 << 23) - 1 >> 23, 0) if mode == "rp" else bits >> 23
        return np.where(np.isnan(a), 0xFF, np.minimum(codes, 0xFE if saturates else 0xFF)).astype(np.uint16)

    return compute(
        operands, lambda upper, lower: converted(upper) << 8 | converted(lower), "b16", "f32", "f32"
    )


@spelling(r"cvt\.(rna|rn|rz)\.tf32\.f32")
def to_tf32(operands: Operands, mode: str) -> Step:
    return compute(operands, lambda a: rounding.to_tf32(a, mode), "b32", "f32")


@spelling(r"cvt\.pack\.sat\.([su])(2|4|8)\.s32\.b32")
def pack_integers(operands: Operands, sign: str, width: str) -> Step:
    bits = int(width)
    lowest = -(1 << bits - 1) if sign == "s" else 0

    def field(a: Array) -> Array:
        clamped: Array = np.minimum(np.maximum(a, lowest), lowest + (1 << bits) - 1)
        return clamped.view(np.uint32) & (1 << bits) - 1

    return compute(
        operands, lambda a, b, c: (c << bits | field(a)) << bits | field(b), "b32", "s32", "s32", "b32"
    )
