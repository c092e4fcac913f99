"""Integer arithmetic. It wraps, as NumPy's does."""

from collections.abc import Callable

import numpy as np

from conformance.execution.ptx.instructions.table import compute, spelling
from conformance.execution.ptx.state.machine import Step
from conformance.execution.ptx.state.operands import Operands
from conformance.execution.ptx.types import DTYPES, Array, bits_of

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


@spelling(rf"(mul|mad)\.(lo|hi)\.{_TYPE}")
@spelling(r"(mul|mad)\.(wide)\.([su](?:16|32))")
def multiply(operands: Operands, name: str, part: str, type_name: str) -> Step:
    bits, wide_type = bits_of(type_name), f"{type_name[0]}{2 * bits_of(type_name)}"
    wide = DTYPES.get(wide_type, np.dtype(object))
    products: dict[str, Callable[[Array, Array], Array]] = {
        "lo": np.multiply,
        "wide": lambda a, b: a.astype(wide) * b.astype(wide),
        "hi": lambda a, b: (a.astype(wide) * b.astype(wide) >> bits).astype(a.dtype),
    }
    product, result = products[part], wide_type if part == "wide" else type_name
    if name == "mul":
        return compute(operands, product, result, type_name, type_name)
    return compute(operands, lambda a, b, c: product(a, b) + c, result, type_name, type_name, result)


@spelling(r"dp4a\.([su])32\.([su])32")
def dot_product(operands: Operands, a_sign: str, b_sign: str) -> Step:
    def widened(register: Array, sign: str) -> Array:
        return register.view(DTYPES[f"{sign}8"]).reshape(-1, 4).astype(np.int32)

    def function(a: Array, b: Array, c: Array) -> Array:
        total: Array = (widened(a, a_sign) * widened(b, b_sign)).sum(axis=1, dtype=np.int32) + c
        return total

    return compute(operands, function, "s32", "b32", "b32", "s32")
