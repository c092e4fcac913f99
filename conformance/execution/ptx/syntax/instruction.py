"""An instruction and its operands, with every name resolved to what it stands for."""

import re
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, eq=False, slots=True)
class Register:
    """One object stands for each register, so two of one name in different scopes are told apart."""

    name: str
    bits: int


@dataclass(frozen=True, slots=True)
class Symbol:
    """A variable, which stands for its address, or a special register such as `%tid.x`."""

    name: str


@dataclass(frozen=True, slots=True)
class Integer:
    value: int


@dataclass(frozen=True, slots=True)
class FloatBits:
    """A float written as its bits, such as `0f3F800000`."""

    value: int
    bits: int


@dataclass(frozen=True, slots=True)
class Decimal:
    """A float written in digits, such as `0.5`."""

    value: float


@dataclass(frozen=True, slots=True)
class Label:
    target: int
    """The index of the instruction that follows it."""


@dataclass(frozen=True, slots=True)
class Sink:
    """`_`, a result that nobody wants."""


@dataclass(frozen=True, slots=True)
class Negated:
    predicate: "Operand"


@dataclass(frozen=True, slots=True)
class Vector:
    """`{a, b}`, or the two results `a|b`."""

    items: tuple["Operand", ...]


@dataclass(frozen=True, slots=True)
class Address:
    """`[base+offset]`, or `[descriptor, {coordinates}]` for a tensor."""

    base: "Operand"
    offset: int = 0
    coordinates: tuple["Operand", ...] = ()


Operand = Register | Symbol | Integer | FloatBits | Decimal | Label | Sink | Negated | Vector | Address
SINK = Sink()
PLACE_IN_PTX = re.compile(r"line (\d+) of the PTX")
"""Finds an `Instruction.place` in a message."""


class Instruction(NamedTuple):
    guard: Operand | None
    opcode: str
    operands: tuple[Operand, ...]
    text: str
    """As it was written."""
    line: int
    """In the PTX file, counted from 1."""
    source: str = ""
    """The file and line that the last `.loc` named, if the compiler wrote any."""

    def __str__(self) -> str:
        """The text on one line, without the middle of a long list of registers."""
        parts = " ".join(self.text.split()).split(",")
        return ",".join(parts if len(parts) <= 16 else [*parts[:2], " ...", *parts[-8:]])

    @property
    def place(self) -> str:
        return f"line {self.line} of the PTX" + (f", from {self.source}" if self.source else "")


def registers_in(*operands: Operand | None) -> list[Register]:
    registers = []
    for operand in operands:
        if isinstance(operand, Register):
            registers.append(operand)
        elif isinstance(operand, Vector):
            registers += registers_in(*operand.items)
        elif isinstance(operand, Address):
            registers += registers_in(operand.base, *operand.coordinates)
        elif isinstance(operand, Negated):
            registers += registers_in(operand.predicate)
    return registers
