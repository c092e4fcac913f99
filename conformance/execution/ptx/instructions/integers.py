"""Integer arithmetic. It wraps, as NumPy's does."""

from collections.abc import Callable

import numpy as np

from conformance.execution.ptx.instructions.table import compute, spelling
from conformance.execution.ptx.state.machine import Step
from conformance.execution.ptx.state.operands import Operands
from conformance.execution.ptx.types import DTYPES, Array, DType, bits_of

_TYPE = r"([su](?:16|32|64))"


def _unless_by_zero(result: Array, divisor: Array) -> Array:
    """The ISA leaves that open. An H100 gives all ones."""
    return np.where(divisor == 0, ~result.dtype.type(0), result)


_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "min": np.minimum,
    "max": np.maximum,
    # PTX rounds a quotient towards zero, and NumPy's // downwards.
    "div": lambda a, b: _unless_by_zero((a - np.fmod(a, b)) // b, b),
    "rem": lambda a, b: _unless_by_zero(np.fmod(a, b), b),
}


@spelling(rf"({'|'.join(_BINARY)})\.{_TYPE}")
def binary(operands: Operands, name: str, type_name: str) -> Step:
    return compute(operands, _BINARY[name], type_name, type_name, type_name)


@spelling(r"(abs|neg)\.(s16|s32|s64)")
def unary(operands: Operands, name: str, type_name: str) -> Step:
    return compute(operands, np.abs if name == "abs" else np.negative, type_name, type_name)


def product_of(part: str, type_name: str) -> Callable[[Array, Array], Array]:
    bits = bits_of(type_name)
    wide = DTYPES.get(f"{type_name[0]}{2 * bits}", np.dtype(object))
    products: dict[str, Callable[[Array, Array], Array]] = {
        "lo": np.multiply,
        "wide": lambda a, b: a.astype(wide) * b.astype(wide),
        "hi": lambda a, b: (a.astype(wide) * b.astype(wide) >> bits).astype(a.dtype),
    }
    return products[part]


@spelling(rf"(mul|mad)\.(lo|hi)\.{_TYPE}")
@spelling(r"(mul|mad)\.(wide)\.([su](?:16|32))")
def multiply(operands: Operands, name: str, part: str, type_name: str) -> Step:
    product = product_of(part, type_name)
    result = f"{type_name[0]}{2 * bits_of(type_name)}" if part == "wide" else type_name
    if name == "mul":
        return compute(operands, product, result, type_name, type_name)
    return compute(operands, lambda a, b, c: product(a, b) + c, result, type_name, type_name, result)


@spelling(r"mul24\.(lo|hi)\.([su]32)")
def multiply_24_bits(operands: Operands, part: str, type_name: str) -> Step:
    def function(a: Array, b: Array) -> Array:
        product: Array = (a << 8 >> 8).astype(np.int64) * (b << 8 >> 8)
        return (product >> 16 if part == "hi" else product).astype(a.dtype)

    return compute(operands, function, *[type_name] * 3)


@spelling(rf"sad\.{_TYPE}")
def add_distance(operands: Operands, type_name: str) -> Step:
    return compute(operands, lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c, *[type_name] * 4)


@spelling(r"(add|min|max)\.([su]16x2)")
def binary_on_pairs(operands: Operands, name: str, type_name: str) -> Step:
    return binary(operands, name, type_name)


@spelling(r"(min|max)\.(?:relu\.(s32|s16x2)|(s32|s16x2)\.relu)")
def extreme_or_zero(operands: Operands, name: str, *type_names: str | None) -> Step:
    choose, (type_name,) = _BINARY[name], filter(None, type_names)
    return compute(operands, lambda a, b: np.maximum(choose(a, b), 0), *[type_name] * 3)


@spelling(r"dp(4)a()\.([su])32\.([su])32")
@spelling(r"dp(2)a\.(lo|hi)\.([su])32\.([su])32")
def dot_product(operands: Operands, ways: str, half: str, a_sign: str, b_sign: str) -> Step:
    a_type, b_type = DTYPES[f"{a_sign}{32 // int(ways)}"], DTYPES[f"{b_sign}8"]
    used = slice(2, 4) if half == "hi" else slice(int(ways))

    def widened(register: Array, dtype: DType) -> Array:
        return register.view(dtype).reshape(len(register), -1).astype(np.int32)

    def function(a: Array, b: Array, c: Array) -> Array:
        total: Array = (widened(a, a_type) * widened(b, b_type)[:, used]).sum(axis=1, dtype=np.int32) + c
        return total

    return compute(operands, function, "s32", "b32", "b32", "s32")
