"""Moves between registers, loads and stores."""

import numpy as np

from conformance.execution.ptx.instructions.addresses import in_space
from conformance.execution.ptx.instructions.effects import Poll
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.memory import WIDEST_ACCESS
from conformance.execution.ptx.state.operands import Operands, vector
from conformance.execution.ptx.synchronisation.signals import Atomicity
from conformance.execution.ptx.syntax.instruction import Symbol, Vector
from conformance.execution.ptx.types import DTYPES, Array, Indices, Unsupported, bits_of, raw_type

_TYPE = r"(?:\.v([24]))?\.([bsu](?:8|16|32|64)|b128|f32|f64)"
# Compilers write the modifiers of an access in any order. Cache hints change no result.
_MODIFIERS = (
    r"((?:\.(?:global|const|shared|shared::cta|shared::cluster|local|param"
    r"|weak|volatile|relaxed|acquire|release|cta|cluster|gpu|sys"
    r"|nc|ca|cg|cs|lu|cv|wb|wt|L2::(?:64|128|256)B|L1::no_allocate|L1::evict_(?:normal|unchanged|first|last)))*)"
)
_CLOCKS = Symbol("%clock"), Symbol("%clock64"), Symbol("%globaltimer")
_TICKS_PER_READING = 1000


@spelling(r"mov\.(pred|[bsu](?:16|32|64)|b128|f32|f64)")
def move(operands: Operands, type_name: str) -> Step:
    destination, source = operands.take(2)
    if isinstance(source, Symbol) and source in _CLOCKS:
        return _read_clock(operands.slot(destination, type_name), type_name)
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
                target, side_by_side([read(machine.registers) for read in readers]).view(whole_dtype)[:, 0]
            )

        return pack
    origin, targets = operands.slot(source, type_name), [operands.slot(part, part_type) for part in parts]

    def unpack(machine: Machine) -> None:
        columns = machine.registers[origin].view(DTYPES[part_type]).reshape(-1, len(parts)).T.copy()
        for slot, values in zip(targets, columns, strict=True):
            machine.write(slot, values)

    return unpack


def _read_clock(target: int, type_name: str) -> Step:
    """Time passes only when a thread looks, which is enough to end a loop that waits for it."""

    def step(machine: Machine) -> None:
        machine.time += _TICKS_PER_READING
        machine.write(target, np.array([machine.time]).astype(DTYPES[type_name]))

    return step


def side_by_side(registers: list[Array]) -> Array:
    rows = np.empty((max(map(len, registers)), len(registers)), registers[0].dtype)
    for column, register in enumerate(registers):
        rows[:, column] = register
    return rows


def _access_size(count: str | None, type_name: str) -> int:
    size = int(count or 1) * DTYPES[type_name].itemsize
    if size > WIDEST_ACCESS:
        raise Unsupported
    return size


def _atomicity(modifiers: str, writes: bool) -> Atomicity | None:
    """A volatile access counts as a plain one, since code that lacks a barrier is often volatile."""
    is_atomic = any(order in modifiers for order in (".relaxed", ".acquire", ".release"))
    return Atomicity.of(modifiers, not writes, writes) if is_atomic else None


@spelling(rf"ldu?{_MODIFIERS}{_TYPE}")
def load(operands: Operands, modifiers: str, count: str | None, type_name: str) -> Step | Poll:
    destination, address = operands.take(2)
    targets = [operands.widening(name, type_name) for name in vector(destination, int(count or 1))]
    size, dtype = _access_size(count, type_name), DTYPES[type_name]
    atomicity = _atomicity(modifiers, writes=False)

    def access(machine: Machine, space: str, addresses: Indices) -> None:
        # Parameters are the same for all threads, and so is most of what is computed from them.
        if space == "param" and len(addresses) == 1:
            loaded, write = machine.spaces[space].load(addresses, size, machine.threads[:1]), machine.write
        elif atomicity:
            memory, write = machine.spaces[space], machine.write_selected
            indices = memory.locate_atomic(machine.selected(addresses), size, machine.threads, atomicity)
            loaded = memory.get(indices, size)
        else:
            loaded = machine.spaces[space].load(machine.selected(addresses), size, machine.threads)
            write = machine.write_selected
        columns = loaded.view(dtype).reshape(-1, len(targets)).T.copy() if count else (loaded.view(dtype),)
        for (slot, widen), values in zip(targets, columns, strict=True):
            write(slot, widen(values))

    step = in_space(operands, address, modifiers, access)
    return (
        Poll(step)
        if any(word in modifiers for word in (".volatile", ".relaxed", ".acquire", ".cv"))
        else step
    )


@spelling(rf"st{_MODIFIERS}{_TYPE}")
def store(operands: Operands, modifiers: str, count: str | None, type_name: str) -> Step:
    address, source = operands.take(2)
    readers = [operands.reader(name, type_name) for name in vector(source, int(count or 1))]
    size, atomicity = _access_size(count, type_name), _atomicity(modifiers, writes=True)

    def access(machine: Machine, space: str, addresses: Indices) -> None:
        columns = [machine.selected(read(machine.registers)) for read in readers]
        values = side_by_side(columns) if count else np.ascontiguousarray(columns[0])[:, None]
        memory, addresses = machine.spaces[space], machine.selected(addresses)
        if atomicity:
            memory.put(
                memory.locate_atomic(addresses, size, machine.threads, atomicity), values.view(np.uint8)
            )
        else:
            memory.store(addresses, values.view(np.uint8), machine.threads)
        machine.changes += 1

    return in_space(operands, address, modifiers, access)
