"""Moves between registers, loads and stores, and conversions of addresses."""

from collections.abc import Callable
from functools import partial

import numpy as np

from conformance.execution.ptx.instructions.effects import Poll
from conformance.execution.ptx.instructions.table import compute, spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.memory import WIDEST_ACCESS, WINDOWS
from conformance.execution.ptx.state.operands import Operands, register_bits, vector
from conformance.execution.ptx.state.shared_memory import RANK_SHIFT
from conformance.execution.ptx.syntax.instruction import Address, Operand, Vector
from conformance.execution.ptx.types import DTYPES, Array, Indices, Unsupported, bits_of, raw_type

_TYPE = r"(?:\.v([24]))?\.([bsu](?:8|16|32|64)|b128|f32|f64)"
# Compilers write the modifiers of an access in any order. Cache hints change no result.
_MODIFIERS = (
    r"((?:\.(?:global|shared|shared::cta|shared::cluster|local|param|weak|volatile|relaxed|acquire|release|cta|cluster|gpu|sys"
    r"|nc|ca|cg|cs|lu|cv|wb|wt|L2::(?:64|128|256)B))*)"
)


@spelling(r"mov\.(pred|[bsu](?:16|32|64)|b128|f32|f64)")
def move(operands: Operands, type_name: str) -> Step:
    destination, source = operands.take(2)
    if not (isinstance(destination, Vector) or isinstance(source, Vector)):
        target, origin = operands.slot(destination, type_name), operands.slot(source, type_name)
        return lambda machine: machine.write(target, machine.registers[origin])

    parts = vector(source if isinstance(source, Vector) else destination)
    part_type, whole_dtype = raw_type(bits_of(type_name) // len(parts)), DTYPES[type_name]
    if isinstance(source, Vector):
        target, readers = (
            operands.slot(destination, type_name),
            [operands.reader(part, part_type) for part in parts],
        )

        def pack(machine: Machine) -> None:
            machine.write(
                target, _side_by_side([read(machine.registers) for read in readers]).view(whole_dtype)[:, 0]
            )

        return pack
    origin, targets = operands.slot(source, type_name), [operands.slot(part, part_type) for part in parts]

    def unpack(machine: Machine) -> None:
        columns = machine.registers[origin].view(DTYPES[part_type]).reshape(-1, len(parts)).T.copy()
        for slot, values in zip(targets, columns, strict=True):
            machine.write(slot, values)

    return unpack


def _side_by_side(registers: list[Array]) -> Array:
    rows = np.empty((max(map(len, registers)), len(registers)), registers[0].dtype)
    for column, register in enumerate(registers):
        rows[:, column] = register
    return rows


@spelling(r"cvta(\.to)?\.(global|shared|local|param)(?:::cta|::cluster)?\.u64")
def convert_address(operands: Operands, from_generic: str | None, space: str) -> Step:
    window = np.array([-WINDOWS[space] if from_generic else WINDOWS[space]])
    return compute(operands, lambda address: address + window, "s64", "s64")


@spelling(r"mapa(?:\.shared::cluster)?\.(u32|u64)")
def map_to_another_block(operands: Operands, type_name: str) -> Step:
    others = ~np.array([0xFF << RANK_SHIFT], DTYPES[type_name])

    def function(address: Array, rank: Array) -> Array:
        mapped: Array = address & others | (rank << RANK_SHIFT).astype(address.dtype)
        return mapped

    return compute(operands, function, type_name, type_name, "u32")


def _in_space(operands: Operands, address: Operand, modifiers: str, access: Callable[..., None]) -> Step:
    """Calls `access` with a space and the address register. A generic address picks its own space."""
    read = operands.address(address)
    if named := next((space for space in ("shared::cluster", *WINDOWS) if f".{space}" in modifiers), None):
        if named == "shared" and isinstance(address, Address) and register_bits(address.base) == 64:
            # The ISA cuts an address to its space's width. CuTe's 4-bit iterators leave bits set above that.
            return lambda machine: access(machine, named, read(machine.registers) & 0xFFFFFFFF)
        return lambda machine: access(machine, named, read(machine.registers))

    def generic(machine: Machine) -> None:
        addresses = read(machine.registers)
        tags = addresses >> 56
        if not np.count_nonzero(machine.selected(tags)):
            return access(machine, "global", addresses)
        tags = np.where((tags > 0) & (tags < len(WINDOWS)), tags, 0)
        for space, window in WINDOWS.items():
            reach = "shared::cluster" if space == "shared" else space
            machine.run_where(
                tags == window >> 56, partial(access, space=reach, addresses=addresses - window)
            )
        return None

    return generic


def _access_size(count: str | None, type_name: str) -> int:
    size = int(count or 1) * DTYPES[type_name].itemsize
    if size > WIDEST_ACCESS:
        raise Unsupported
    return size


@spelling(rf"ld{_MODIFIERS}{_TYPE}")
def load(operands: Operands, modifiers: str, count: str | None, type_name: str) -> Step | Poll:
    destination, address = operands.take(2)
    targets = [operands.widening(name, type_name) for name in vector(destination, int(count or 1))]
    size, dtype = _access_size(count, type_name), DTYPES[type_name]

    def access(machine: Machine, space: str, addresses: Indices) -> None:
        # Parameters are the same for all threads, and so is most of what is computed from them.
        if space == "param" and len(addresses) == 1:
            loaded, write = machine.spaces[space].load(addresses, size, machine.threads[:1]), machine.write
        else:
            loaded = machine.spaces[space].load(machine.selected(addresses), size, machine.threads)
            write = machine.write_selected
        columns = loaded.view(dtype).reshape(-1, len(targets)).T.copy() if count else (loaded.view(dtype),)
        for (slot, widen), values in zip(targets, columns, strict=True):
            write(slot, widen(values))

    step = _in_space(operands, address, modifiers, access)
    return (
        Poll(step)
        if any(word in modifiers for word in (".volatile", ".relaxed", ".acquire", ".cv"))
        else step
    )


@spelling(rf"st{_MODIFIERS}{_TYPE}")
def store(operands: Operands, modifiers: str, count: str | None, type_name: str) -> Step:
    address, source = operands.take(2)
    readers = [operands.reader(name, type_name) for name in vector(source, int(count or 1))]
    _access_size(count, type_name)

    def access(machine: Machine, space: str, addresses: Indices) -> None:
        columns = [machine.selected(read(machine.registers)) for read in readers]
        values = _side_by_side(columns) if count else np.ascontiguousarray(columns[0])[:, None]
        machine.spaces[space].store(machine.selected(addresses), values.view(np.uint8), machine.threads)
        machine.changes += 1

    return _in_space(operands, address, modifiers, access)
