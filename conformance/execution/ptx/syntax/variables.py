"""Reads the declarations of variables, and the initial values of those in global and constant memory."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from conformance.execution.ptx.syntax.instruction import FloatBits, Integer
from conformance.execution.ptx.syntax.scope import NAME, literal, require_match

# Each lies far from the next and from every operand, so that a stray access is blamed on the right one.
FIRST_GLOBAL, FIRST_CONSTANT = 2 << 54, 3 << 54
_ADDRESSES_PER_VARIABLE = 1 << 36

_VARIABLE = re.compile(
    r"\.(param|local|shared|global|const)\s+(?:\.attribute\(\.managed\)\s+)?"
    r"(?:\.align\s+(\d+)\s+)?\.[bsuf](\d+)\s+"
    # What a pointer points to makes no difference here.
    r"(?:\.ptr\s+(?:\.(?:global|shared|const|local)\s+)?(?:\.align\s+\d+\s+)?)?"
    rf"({NAME})(?:\[(\d*)\])?"
)
_AT_MODULE_LEVEL = re.compile(
    r"\n(?:\.(?:visible|weak|common)\s+|\.extern\s+(?=\.shared))?(\.(?:shared|global|const)\s[^;=]*)(?:=([^;]*))?;"
)
_POINTER = re.compile(rf"(?:generic\(({NAME})\)|({NAME}))(?:\s*\+\s*(\d+))?")


@dataclass(frozen=True)
class Variable:
    space: str
    alignment: int
    size: int
    """0 for dynamic shared memory."""
    address: int | None = None
    """Only one in global or constant memory has an address that is the same for all entries."""
    initial: bytes = b""
    """The first bytes of such a variable. The rest are zeros."""


def read_variable(text: str) -> tuple[str, Variable]:
    space, alignment, bits, name, count = require_match(_VARIABLE, text).groups()
    element = int(bits) // 8
    return name, Variable(
        space, int(alignment or element), element * (1 if count is None else int(count or 0))
    )


def module_variables(module: str, used: Iterable[str]) -> dict[str, Variable]:
    """Those of these names, and those that they point to, in the order of their declarations.

    One that cannot be read, such as a table of functions, is left out. That refuses whatever names it.
    """
    declared: dict[str, tuple[Variable, int, str]] = {}
    for text, values in _AT_MODULE_LEVEL.findall(module):
        if match := _VARIABLE.fullmatch(text.strip()):
            name, variable = read_variable(text)
            if first := {"global": FIRST_GLOBAL, "const": FIRST_CONSTANT}.get(variable.space):
                variable = replace(variable, address=first + (len(declared) + 1) * _ADDRESSES_PER_VARIABLE)
            declared[name] = variable, int(match[3]) // 8, values
    unread, found = [name for name in used if name in declared], dict[str, Variable | None]()

    def value_of(text: str) -> int | None:
        if isinstance(number := literal(text), Integer | FloatBits):
            return number.value
        if not (pointer := _POINTER.fullmatch(text)) or (target := pointer[1] or pointer[2]) not in declared:
            return None
        unread.append(target)
        address = declared[target][0].address
        return address and address + int(pointer[3] or 0)

    while unread:
        if (name := unread.pop()) not in found:
            variable, element, values = declared[name]
            items = values.strip().removeprefix("{").removesuffix("}").split(",") if values else []
            found[name] = _initialised(variable, element, [value_of(item.strip()) for item in items])
    return {name: readable for name in declared if (readable := found.get(name))}


def _initialised(variable: Variable, element: int, values: list[int | None]) -> Variable | None:
    known = [value % (1 << 8 * element) for value in values if value is not None]
    if len(known) < len(values):
        return None
    initial = b"".join(value.to_bytes(element, "little") for value in known)
    return replace(variable, size=variable.size or len(initial), initial=initial)
