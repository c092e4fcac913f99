"""Whole numbers that follow from a kernel's sizes, written like `k/128` or `experts+1`."""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from conformance.errors import UsageError, unknown

_LONGEST = 200
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    # It counts blocks, and a ragged last block is one.
    ast.Div: lambda whole, part: -(-whole // part),
}


def split_axes(axes: str | Iterable[str | int]) -> tuple[str, ...]:
    """Spaces or commas part the axes, except beside an operator."""
    if not isinstance(axes, str):
        return tuple(map(str, axes))
    return tuple(re.findall(r"[^\s,]+", re.sub(r"\s*([-+*/])\s*|(\()\s+|\s+(\))", r"\1\2\3", axes)))


def extent(formula: str, sizes: Mapping[str, int]) -> int:
    def value_of(node: ast.expr) -> int:
        match node:
            case ast.Constant(value=int() as number):
                return number
            case ast.Name(id=name):
                if name not in sizes:
                    raise unknown("size", name, sizes)
                return sizes[name]
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value_of(left), value_of(right))
        raise _not_a_formula(formula)

    try:
        return value_of(_parsed(formula))
    except ZeroDivisionError:
        raise UsageError(f"{formula} divides by 0.") from None


@cache
def _parsed(formula: str) -> ast.expr:
    try:
        if len(formula) <= _LONGEST:
            return ast.parse(formula.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        pass
    raise _not_a_formula(formula)


def _not_a_formula(formula: str) -> UsageError:
    return UsageError(f"{formula!r:.200} is no extent. Write sizes and whole numbers with +, -, *, / and //.")
