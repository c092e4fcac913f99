"""Atomic operations on global memory."""

from collections.abc import Callable

import numpy as np

from conformance.execution.ptx.instructions.bits import LOGIC
from conformance.execution.ptx.instructions.effects import Poll
from conformance.execution.ptx.instructions.rounding import flush
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands
from conformance.execution.ptx.syntax.instruction import SINK
from conformance.execution.ptx.types import DTYPES, Array, bits_of, raw_type

_ORDERING = r"(?:\.(?:relaxed|acquire|release|acq_rel|cta|gpu|sys))*"
_ATOMIC = rf"(atom|red){_ORDERING}\.global{_ORDERING}"


def _compare_and_swap(old: Array, expected: Array, new: Array) -> Array:
    return np.where(old == expected, new, old)


def _add_flushing(old: Array, addend: Array) -> Array:
    return flush(flush(old) + flush(addend))


_UPDATES: dict[str, Callable[..., Array]] = {
    **LOGIC,
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "exch": lambda old, new: new,
    "cas": _compare_and_swap,
}


@spelling(rf"{_ATOMIC}\.(add|min|max)\.([su](?:32|64))")
@spelling(rf"{_ATOMIC}\.(and|or|xor|exch|cas)\.(b32|b64)")
@spelling(rf"{_ATOMIC}\.(add)\.(f32|f64)")
@spelling(rf"{_ATOMIC}\.(add)\.noftz\.(b?f16(?:x2)?)")
def atomic(operands: Operands, kind: str, name: str, type_name: str) -> Step | Poll:
    given = operands.take((kind == "atom") + 2 + (name == "cas"))
    destination, address, *sources = given if kind == "atom" else (SINK, *given)
    raw, dtype = raw_type(bits_of(type_name)), DTYPES[type_name]
    target, read_address = operands.slot(destination, raw), operands.address(address)
    slots = [operands.slot(source, type_name) for source in sources]
    update = _add_flushing if type_name == "f32" else _UPDATES[name]

    def step(machine: Machine) -> None:
        memory, threads = machine.spaces["global"], machine.threads
        addresses = machine.selected(read_address(machine.registers))
        values = [machine.selected(machine.registers[slot]) for slot in slots]
        before, waiting = np.empty(threads.size, DTYPES[raw]), np.arange(threads.size)
        # Threads that share an address take turns.
        while waiting.size:
            _, first = np.unique(addresses[waiting], return_index=True)
            turn, waiting = waiting[first], np.delete(waiting, first)
            before[turn] = old = memory.load(addresses[turn], dtype.itemsize, threads[turn])
            new = update(old.view(dtype), *(value[turn].view(dtype) for value in values))
            memory.store(addresses[turn], new.view(np.uint8).reshape(turn.size, -1), threads[turn])
            machine.changes += new.tobytes() != old.tobytes()
        machine.write_selected(target, before)

    return Poll(step) if kind == "atom" else step
