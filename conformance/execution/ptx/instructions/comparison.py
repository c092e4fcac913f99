"""Comparison and selection."""

from collections.abc import Callable

import numpy as np

from conformance.execution.ptx.instructions.bits import LOGIC
from conformance.execution.ptx.instructions.floats import FLOAT
from conformance.execution.ptx.instructions.rounding import flush
from conformance.execution.ptx.instructions.table import compute, spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands, vector
from conformance.execution.ptx.types import DTYPES, Array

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


def _test(name: str, ftz: str | None, type_name: str) -> Test:
    test = (_FLOAT_TESTS if "f" in type_name else _INTEGER_TESTS)[name]
    return (lambda a, b: test(flush(a), flush(b))) if ftz else test


@spelling(rf"setp\.(eq|ne){_COMBINED}()\.(b16|b32|b64)")
@spelling(rf"setp\.({'|'.join(_INTEGER_TESTS)}){_COMBINED}()\.([su](?:16|32|64))")
@spelling(rf"setp\.({'|'.join(_FLOAT_TESTS)}){_COMBINED}(\.ftz)?\.(b?f16|f32|f64)")
def set_predicate(operands: Operands, name: str, logic: str | None, ftz: str | None, type_name: str) -> Step:
    test = _test(name, ftz, type_name)
    if logic:
        combine = LOGIC[logic]
        return compute(operands, lambda a, b, c: combine(test(a, b), c), "pred", type_name, type_name, "pred")
    return compute(operands, test, "pred", type_name, type_name)


@spelling(rf"setp\.({'|'.join(_FLOAT_TESTS)})(\.ftz)?\.(b?f16x2)")
def set_two_predicates(operands: Operands, name: str, ftz: str | None, type_name: str) -> Step:
    destination, *sources = operands.take(3)
    targets = [operands.slot(each, "pred") for each in vector(destination, 2)]
    test, readers = _test(name, ftz, type_name), [operands.reader(each, type_name) for each in sources]

    def step(machine: Machine) -> None:
        results = test(*(read(machine.registers) for read in readers))
        for target, result in zip(targets, results.T.copy(), strict=True):
            machine.write(target, result)

    return step


@spelling(rf"set\.({'|'.join(_INTEGER_TESTS)})()\.([su]32|f32)\.([su](?:16|32|64))")
@spelling(rf"set\.({'|'.join(_FLOAT_TESTS)})(\.ftz)?\.([su](?:16|32)|b?f16(?:x2)?|f32)\.{FLOAT}")
def set_value(operands: Operands, name: str, ftz: str | None, result: str, type_name: str) -> Step:
    """True is 1 in a float, and all ones in an integer."""
    if type_name.endswith("x2") and "f" not in result:
        result = "u16x2"
    test, dtype = _test(name, ftz, type_name), DTYPES[result].base
    true = np.array(1 if "f" in result else -1).astype(dtype)
    return compute(operands, lambda a, b: test(a, b).astype(dtype) * true, result, type_name, type_name)


@spelling(rf"testp\.({'|'.join(_CLASSES)})\.(f32|f64)")
def classify(operands: Operands, name: str, type_name: str) -> Step:
    return compute(operands, _CLASSES[name], "pred", type_name)


@spelling(r"selp\.([bsu](?:16|32|64)|f32|f64)")
def select(operands: Operands, type_name: str) -> Step:
    def function(a: Array, b: Array, chosen: Array) -> Array:
        return np.where(chosen, a, b)

    return compute(operands, function, type_name, type_name, type_name, "pred")
