"""Gives each operand a slot in the register file. Constants and addresses of variables get one too."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from conformance.execution.ptx.grid import SPECIAL_REGISTER
from conformance.execution.ptx.syntax.instruction import (
    Address,
    Decimal,
    FloatBits,
    Instruction,
    Integer,
    Label,
    Negated,
    Operand,
    Register,
    Sink,
    Symbol,
    Vector,
)
from conformance.execution.ptx.syntax.variables import Variable
from conformance.execution.ptx.types import DTYPES, Array, Indices, Unsupported, bits_of, raw_type

Registers = list[Array]
Reader = Callable[[Registers], Array]

# Variables start here in their space, so that a null address is never valid.
FIRST_ADDRESS = 1024


class Symbols:
    """The register file of one entry, as it is before a launch."""

    def __init__(self, variables: dict[str, Variable]) -> None:
        self.initial: Registers = []
        self.special: dict[str, int] = {}
        self.shared_addresses: set[int] = set()
        """The slots that hold the address of a shared variable, which differs from block to block."""
        self.temporaries: set[int] = set()
        """The slots that hold nothing from one straight run of instructions to the next."""
        self.wgmma_rows: dict[Register, int] = {}
        """Numbers the registers that `WgmmaRegisters` follows."""
        self.static_bytes = dict.fromkeys(("param", "local", "shared"), 0)
        self.parameter_offsets: list[int] = []
        self._variables = variables
        self._slots: dict[object, int] = {}
        self._addresses: dict[str, int] = {}
        # Dynamic shared memory follows the static.
        for name, variable in sorted(variables.items(), key=lambda item: item[1].size == 0):
            if variable.address:
                self._addresses[name] = variable.address
                continue
            offset = -(-self.static_bytes[variable.space] // variable.alignment) * variable.alignment
            self._addresses[name] = FIRST_ADDRESS + offset
            self.static_bytes[variable.space] = offset + variable.size
            if variable.space == "param":
                self.parameter_offsets.append(offset)

    def register(self, register: Register) -> int:
        slot = self._slots.get(register)
        return self._slot(register, -1, register.bits) if slot is None else slot

    def slot(self, operand: Operand, type_name: str) -> int:
        """For a register of the type's width, a constant, a variable's address or the sink."""
        bits = bits_of(type_name)
        if type(operand) is Register and operand.bits == bits:
            return self.register(operand)
        match operand:
            case Integer(value) if "f" not in type_name:
                return self._slot((value, bits), int(value != 0) if bits == 1 else value, bits)
            case FloatBits(value) if operand.bits == bits:
                return self._slot((value, bits), value, bits)
            case Decimal(number) if type_name in ("f32", "f64"):
                pattern = np.array(number, DTYPES[type_name]).view(DTYPES[raw_type(bits)])
                return self.slot(FloatBits(int(pattern), bits), type_name)
            case Symbol(name) if name in self._addresses and (
                bits == 64 or not self._variables[name].address
            ):
                slot = self._slot((name, bits), self._addresses[name], bits)
                if self._variables[name].space == "shared":
                    self.shared_addresses.add(slot)
                return slot
            case Symbol(name) if bits == 32 and SPECIAL_REGISTER.fullmatch(name):
                return self.special.setdefault(name, self._slot(name, 0, bits))
            case Sink():
                return self._slot((operand, bits), 0, bits)
            case Vector((only,)):
                return self.slot(only, type_name)
        raise Unsupported

    def wgmma_row(self, register: Operand) -> int:
        if not isinstance(register, Register):
            raise Unsupported
        return self.wgmma_rows.setdefault(register, len(self.wgmma_rows))

    def _slot(self, key: object, value: int, bits: int) -> int:
        if key not in self._slots:
            self._slots[key] = len(self.initial)
            self.initial.append(_uniform(value, bits))
        return self._slots[key]


@lru_cache(maxsize=1024)
def _uniform(value: int, bits: int) -> Array:
    if bits == 128:
        return np.frombuffer((value % (1 << bits)).to_bytes(16, "little"), DTYPES["b128"])
    return np.array([value % (1 << bits)], DTYPES[raw_type(bits)])


def integer(operand: Operand) -> int:
    if not isinstance(operand, Integer):
        raise Unsupported
    return operand.value


def vector(operand: Operand, *counts: int) -> tuple[Operand, ...]:
    """The items of `{a, b}`, or the one of `a`. Their number must be among any `counts` given."""
    items = operand.items if isinstance(operand, Vector) else (operand,)
    if counts and len(items) not in counts:
        raise Unsupported
    return items


def register_bits(operand: Operand) -> int | None:
    """The width of a register. None for any other operand."""
    if isinstance(operand, Symbol):
        return 32 if SPECIAL_REGISTER.fullmatch(operand.name) else None
    return operand.bits if isinstance(operand, Register) else None


def label(operand: Operand) -> int:
    if not isinstance(operand, Label):
        raise Unsupported
    return operand.target


class Operands:
    """The operands of one instruction. Whatever does not fit what a decoder asks for is `Unsupported`."""

    def __init__(self, instruction: Instruction, symbols: Symbols) -> None:
        self.opcode, self._operands = instruction.opcode, instruction.operands
        self.slot, self.wgmma_row = symbols.slot, symbols.wgmma_row

    def take(self, *counts: int) -> tuple[Operand, ...]:
        """Returns all operands, if their number is one of `counts`."""
        if len(self._operands) not in counts:
            raise Unsupported
        return self._operands

    def reader(self, operand: Operand, type_name: str) -> Reader:
        """Also reads `!p`, and the low bits of a wider register, as `st` and `cvt` may."""
        if isinstance(operand, Negated):
            predicate = self.slot(operand.predicate, "pred")
            return lambda registers: ~registers[predicate]
        dtype, bits = DTYPES[type_name], bits_of(type_name)
        held = register_bits(operand) or bits
        if held <= bits:
            slot = self.slot(operand, type_name)
            return lambda registers: registers[slot].view(dtype)
        slot, wide, narrow = (
            self.slot(operand, raw_type(held)),
            DTYPES[raw_type(held)],
            DTYPES[raw_type(bits)],
        )
        return lambda registers: registers[slot].view(wide).astype(narrow).view(dtype)

    def widening(self, operand: Operand, type_name: str) -> tuple[int, Callable[[Array], Array]]:
        """A destination of `ld` or `cvt`, and what extends a value to its width."""
        bits = bits_of(type_name)
        held = register_bits(operand) or bits
        if held <= bits:
            return self.slot(operand, type_name), lambda values: values
        sign = "s" if type_name[0] == "s" else "u"
        narrow, wide = DTYPES[f"{sign}{bits}"], DTYPES[f"{sign}{held}"]
        return self.slot(operand, raw_type(held)), lambda values: values.view(narrow).astype(wide)

    def address(self, operand: Operand) -> Callable[[Registers], Indices]:
        if not isinstance(operand, Address):
            raise Unsupported
        type_name = raw_type(register_bits(operand.base) or 64)
        slot, dtype = self.slot(operand.base, type_name), DTYPES[type_name]
        offset = _uniform(operand.offset, bits_of(type_name))
        if not operand.offset:
            return lambda registers: registers[slot].view(dtype).astype(np.int64)
        if type_name == "b64":
            return lambda registers: (registers[slot].view(dtype) + offset).view(np.int64)
        return lambda registers: (registers[slot].view(dtype) + offset).astype(np.int64)
