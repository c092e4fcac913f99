"""Reads operands, and resolves their names by the braces that they stand in."""

import re
from dataclasses import dataclass, field

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.syntax.instruction import (
    SINK,
    Address,
    Decimal,
    FloatBits,
    Integer,
    Negated,
    Operand,
    Register,
    Symbol,
    Vector,
)
from conformance.verdict import CannotRun

NAME = r"[A-Za-z_$%][\w$]*"
_ADDRESS = re.compile(r"\[\s*([^\s+,\]]+)\s*(?:\+\s*(-?\w+)\s*)?(?:,\s*\{([^}]*)\}\s*)?\]")
_INTEGER = re.compile(r"(-?(?:0[xX][0-9a-fA-F]+|0|[1-9][0-9]*))U?")
_FLOAT_BITS = re.compile(r"0[fF]([0-9a-fA-F]{8})|0[dD]([0-9a-fA-F]{16})")
_DECIMAL = re.compile(r"-?\d+\.\d*(?:[eE][-+]?\d+)?")
_REGISTERS = re.compile(r"\.reg\s*(?:\.v([24])\s*)?\.(pred|b?[bsuf](8|16|32|64|128)(x2)?)\s+(.*)", re.DOTALL)


@dataclass(eq=False)
class Scope:
    """A pair of braces. Inline assembly declares registers and labels that shadow the outer ones."""

    parent: "Scope | None" = None
    register_bits: dict[str, int] = field(default_factory=dict)
    register_counts: dict[str, int] = field(default_factory=dict)
    """`%r<9>` declares `%r0` to `%r8`, and hides no other `%r` of an outer scope. Both list it as `%r<>`."""
    operands: dict[str, Operand] = field(default_factory=dict)
    """Its labels, and whatever text has been read in it so far."""

    def declare(self, text: str) -> None:
        """Each element of a vector, such as `v.x`, becomes a register of its own."""
        lanes, _, bits, pair, names = require_match(_REGISTERS, text).groups()
        for declared in names.split(","):
            name, _, count = declared.strip().removesuffix(">").partition("<")
            if count:
                name += "<>"
                self.register_counts[name] = int(count)
            for each in [f"{name}.{lane}" for lane in "xyzw"[: int(lanes or 0)]] or [name]:
                self.register_bits[each] = int(bits or 1) * (2 if pair else 1)

    def operand(self, text: str) -> Operand:
        text = text.strip()
        if text not in self.operands:
            self.operands[text] = self._read(text)
        return self.operands[text]

    def _read(self, text: str) -> Operand:
        stem = text.rstrip("0123456789")
        is_in_range = stem != text and int(text[len(stem) :]) < self.register_counts.get(f"{stem}<>", 0)
        if bits := self.register_bits.get(f"{stem}<>" if is_in_range else text):
            return Register(text, bits)
        if text.startswith("{") or "|" in text:
            return Vector(tuple(map(self.operand, re.split("[,|]", text.strip("{}")))))
        if text.startswith("!"):
            return Negated(self.operand(text[1:]))
        if address := _ADDRESS.fullmatch(text):
            base, offset, coordinates = address.groups()
            items = tuple(map(self.operand, coordinates.split(","))) if coordinates else ()
            return Address(self.operand(base), int(require_match(_INTEGER, offset or "0")[1], 0), items)
        if self.parent:
            return self.parent.operand(text)
        return literal(text) or (SINK if text == "_" else Symbol(text))


def literal(text: str) -> Integer | FloatBits | Decimal | None:
    if number := _INTEGER.fullmatch(text):
        return Integer(int(number[1], 0))
    if _FLOAT_BITS.fullmatch(text):
        return FloatBits(int(text[2:], 16), 4 * len(text[2:]))
    if _DECIMAL.fullmatch(text):
        return Decimal(float(text))
    return Integer(WARP_SIZE) if text == "WARP_SZ" else None


def require_match(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    if match := pattern.fullmatch(text.strip()):
        return match
    raise CannotRun(f"a GPU, because the CPU executor cannot read `{text.strip()[:120]}`")
