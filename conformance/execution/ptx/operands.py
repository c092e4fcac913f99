"""Gives each operand a slot in the register file. Constants and addresses of variables get one too."""

import re
from collections.abc import Callable

import numpy as np

from conformance.execution.ptx.parser import Scope, Statement, Variable
from conformance.execution.ptx.types import DTYPES, Array, Indices, Unsupported, bits_of, raw_type

Registers = list[Array]
Reader = Callable[[Registers], Array]

# Variables start here in their space, so that a null address is never valid.
FIRST_ADDRESS = 1024

_SPECIAL = re.compile(r"%(n?tid|n?ctaid)\.[xyz]|%laneid")
_INTEGER = re.compile(r"-?(0[xX][0-9a-fA-F]+|0|[1-9][0-9]*)U?")
_FLOAT_BITS = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_ADDRESS = re.compile(r"\[\s*([^\s+\]]+)\s*(?:\+\s*(-?\w+)\s*)?\]")


class Symbols:
    """The register file of one entry, as it is before a launch."""

    def __init__(self, variables: dict[str, Variable]) -> None:
        self.initial: Registers = []
        self.special: dict[str, int] = {}
        self.static_bytes = dict.fromkeys(("param", "local", "shared"), 0)
        self.parameter_offsets: list[int] = []
        self._slots: dict[tuple[object, ...], int] = {}
        self._addresses: dict[str, int] = {}
        # Dynamic shared memory follows the static.
        for name, variable in sorted(variables.items(), key=lambda item: item[1].size == 0):
            offset = -(-self.static_bytes[variable.space] // variable.alignment) * variable.alignment
            self._addresses[name] = FIRST_ADDRESS + offset
            self.static_bytes[variable.space] = offset + variable.size
            if variable.space == "param":
                self.parameter_offsets.append(offset)

    def register(self, name: str, scope: Scope) -> tuple[int, int] | None:
        """The slot and the width of a register."""
        if found := scope.find_register(name):
            owner, bits = found
            if bits > 64:
                raise Unsupported
            return self._slot((owner, name), -1, bits), bits
        if _SPECIAL.fullmatch(name):
            return self.special.setdefault(name, self._slot((name,), 0, 32)), 32
        return None

    def constant(self, text: str, type_name: str) -> int:
        bits = bits_of(type_name)
        if _FLOAT_BITS.fullmatch(text) and 4 * len(text[2:]) == bits:
            value = int(text[2:], 16)
        elif text in self._addresses:
            value = self._addresses[text]
        elif "f" not in type_name:
            value = integer(text)
        else:
            raise Unsupported
        return self._slot((value, bits), value, bits)

    def discarded(self, bits: int) -> int:
        return self._slot(("_", bits), 0, bits)

    def _slot(self, key: tuple[object, ...], value: int, bits: int) -> int:
        if key not in self._slots:
            self._slots[key] = len(self.initial)
            self.initial.append(_uniform(value, bits))
        return self._slots[key]


def _uniform(value: int, bits: int) -> Array:
    return np.array([value % (1 << bits)], DTYPES[raw_type(bits)])


def integer(text: str) -> int:
    if not _INTEGER.fullmatch(text):
        raise Unsupported
    return int(text.removesuffix("U"), 0)


def vector(text: str, count: int | None = None) -> list[str]:
    """The registers of `{a, b}`, or the one of `a`."""
    names = [name.strip() for name in text.strip("{}").split(",")]
    if count not in (None, len(names)):
        raise Unsupported
    return names


class Operands:
    """The operands of one statement."""

    def __init__(self, statement: Statement, symbols: Symbols) -> None:
        self._statement = statement
        self._symbols = symbols

    def texts(self, *counts: int) -> tuple[str, ...]:
        """Returns every operand as written, if their number is one of `counts`."""
        if len(self._statement.operands) not in counts:
            raise Unsupported
        return self._statement.operands

    def register_bits(self, text: str) -> int | None:
        found = self._symbols.register(text, self._statement.scope)
        return found[1] if found else None

    def slot(self, text: str, type_name: str) -> int:
        """A register of the type's width, a constant, or the sink `_`."""
        if text == "_":
            return self._symbols.discarded(bits_of(type_name))
        found = self._symbols.register(text, self._statement.scope)
        if not found:
            return self._symbols.constant(text, type_name)
        if found[1] != bits_of(type_name):
            raise Unsupported
        return found[0]

    def reader(self, text: str, type_name: str) -> Reader:
        """Also reads `!p`, and the low bits of a wider register, as `st` and `cvt` may."""
        if text.startswith("!"):
            predicate = self.slot(text[1:], "pred")
            return lambda registers: ~registers[predicate]
        dtype, bits = DTYPES[type_name], bits_of(type_name)
        held = self.register_bits(text) or bits
        if held <= bits:
            slot = self.slot(text, type_name)
            return lambda registers: registers[slot].view(dtype)
        slot, wide, narrow = self.slot(text, raw_type(held)), DTYPES[raw_type(held)], DTYPES[raw_type(bits)]
        return lambda registers: registers[slot].view(wide).astype(narrow).view(dtype)

    def widening(self, text: str, type_name: str) -> tuple[int, Callable[[Array], Array]]:
        """A destination of `ld` or `cvt`, and what extends a value to its width."""
        bits = bits_of(type_name)
        held = self.register_bits(text) or bits
        if held <= bits:
            return self.slot(text, type_name), lambda values: values
        sign = "s" if type_name[0] == "s" else "u"
        narrow, wide = DTYPES[f"{sign}{bits}"], DTYPES[f"{sign}{held}"]
        return self.slot(text, raw_type(held)), lambda values: values.view(narrow).astype(wide)

    def address(self, text: str) -> Callable[[Registers], Indices]:
        if not (match := _ADDRESS.fullmatch(text)):
            raise Unsupported
        type_name = raw_type(self.register_bits(match[1]) or 64)
        slot, dtype = self.slot(match[1], type_name), DTYPES[type_name]
        offset = _uniform(integer(match[2] or "0"), bits_of(type_name))
        if type_name == "b64":
            return lambda registers: (registers[slot].view(dtype) + offset).view(np.int64)
        return lambda registers: (registers[slot].view(dtype) + offset).astype(np.int64)

    def label(self, text: str) -> int:
        if (statement := self._statement.scope.find_label(text)) is None:
            raise Unsupported
        return statement
