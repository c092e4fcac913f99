"""Comparison and selection."""

from collections.abc import Callable

import numpy as np

from conformance.execution.ptx.instructions.bits import LOGIC
from conformance.execution.ptx.instructions.table import compute, spelling
from conformance.execution.ptx.state.machine import Step
from conformance.execution.ptx.state.operands import Operands
from conformance.execution.ptx.types import Array

Test = Callable[[Array, Array], Array]

_INTEGER_TESTS: dict[str, Test] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
# A plain test is false if either side is NaN, and one that ends in u is true.
_FLOAT_TESTS: dict[str, Test] = _INTEGER_TESTS | {
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}
_CLASSES = {"finite": np.isfinite, "infinite": np.isinf, "notanumber": np.isnan}
_COMBINED = r"(?:\.(and|or|xor))?"


@spelling(rf"setp\.(eq|ne){_COMBINED}\.(b16|b32|b64)")
@spelling(rf"setp\.({'|'.join(_INTEGER_TESTS)}){_COMBINED}\.([su](?:16|32|64))")
@spelling(rf"setp\.({'|'.join(_FLOAT_TESTS)}){_COMBINED}\.(b?f16|f32|f64)")
def set_predicate(operands: Operands, name: str, logic: str | None, type_name: str) -> Step:
    test = (_FLOAT_TESTS if "f" in type_name else _INTEGER_TESTS)[name]
    if logic:
        combine = LOGIC[logic]
        return compute(operands, lambda a, b, c: combine(test(a, b), c), "pred", type_name, type_name, "pred")
    return compute(operands, test, "pred", type_name, type_name)


@spelling(rf"set\.({'|'.join(_FLOAT_TESTS)})\.(b?f16(?:x2)?)\.\2")
def set_one_or_zero(operands: Operands, name: str, type_name: str) -> Step:
    test = _FLOAT_TESTS[name]
    return compute(operands, lambda a, b: test(a, b).astype(a.dtype), *[type_name] * 3)


@spelling(rf"testp\.({'|'.join(_CLASSES)})\.(f32|f64)")
def classify(operands: Operands, name: str, type_name: str) -> Step:
    return compute(operands, _CLASSES[name], "pred", type_name)


@spelling(r"selp\.([bsu](?:16|32|64)|f32|f64)")
def select(operands: Operands, type_name: str) -> Step:
    def function(a: Array, b: Array, chosen: Array) -> Array:
        return np.where(chosen, a, b)

    return compute(operands, function, type_name, type_name, type_name, "pred")
