"""Atomic operations on global and shared memory. Threads that share an address take turns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.execution.ptx.instructions.addresses import in_space
from conformance.execution.ptx.instructions.bits import LOGIC
from conformance.execution.ptx.instructions.effects import Poll
from conformance.execution.ptx.instructions.movement import side_by_side
from conformance.execution.ptx.instructions.rounding import flush
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands, vector
from conformance.execution.ptx.synchronisation.signals import Atomicity
from conformance.execution.ptx.types import DTYPES, Array, Indices, Violation, bits_of, raw_type
from conformance.verdict import FailureKind

Update = Callable[..., Any]

# Compilers write these before or after the operation.
_MODIFIERS = (
    r"((?:\.(?:global|shared|shared::cta|shared::cluster"
    r"|relaxed|acquire|release|acq_rel|cta|cluster|gpu|sys))*)"
)
# With no more addresses than this, one pass for each is quicker than one for each turn.
_FEW_ADDRESSES = 32

# Those that are no ufunc take Python's integers as well as arrays.
_UPDATES: dict[str, Update] = {
    **LOGIC,
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: old + (old == expected) * (new - old),
    "inc": lambda old, limit: (old < limit) * (old + 1),
    "dec": lambda old, limit: limit + ((old > 0) & (old <= limit)) * (old - 1 - limit),
}


def _add_flushing(old: Array, addend: Array) -> Array:
    return flush(flush(old) + flush(addend))


def _spelled(operations: str, types: str, counts: str = "()") -> str:
    return rf"(atom|red){_MODIFIERS}\.({operations})(?:\.noftz)?{_MODIFIERS}{counts}\.({types})"


@spelling(_spelled("add|min|max", "[su](?:32|64)"))
@spelling(_spelled("inc|dec", "u32"))
@spelling(_spelled("and|or|xor|exch|cas", "b16|b32|b64"))
@spelling(_spelled("add", "b?f16(?:x2)?|f32|f64", counts=r"(?:\.v([248]))?"))
def atomic(
    operands: Operands, kind: str, before: str, name: str, after: str, count: str | None, type_name: str
) -> Step | Poll:
    given, width = operands.take((kind == "atom") + 2 + (name == "cas")), int(count or 1)
    address, *sources = given[kind == "atom" :]
    raw, element = raw_type(bits_of(type_name)), DTYPES[type_name].base
    size = width * DTYPES[type_name].itemsize
    targets = [operands.slot(each, raw) for each in (vector(given[0], width) if kind == "atom" else ())]
    slots = [[operands.slot(each, type_name) for each in vector(source, width)] for source in sources]
    atomicity = Atomicity.of(before + after, reads=kind == "atom", writes=True)

    def rows(machine: Machine, source: list[int]) -> Array:
        columns = [machine.selected(machine.registers[slot]).view(DTYPES[raw]) for slot in source]
        return side_by_side(columns).view(element)

    def access(machine: Machine, space: str, addresses: Indices) -> None:
        if space in ("local", "param"):
            headline = "an atomic operation on memory that is neither global nor shared"
            raise Violation(FailureKind.FAULT, headline, int(machine.threads[0]))
        memory = machine.spaces[space]
        indices = memory.locate_atomic(machine.selected(addresses), size, machine.threads, atomicity)
        update = _add_flushing if (type_name, space) == ("f32", "global") else _UPDATES[name]
        seen = memory.get(indices, size).view(element).reshape(indices.size, -1)
        latest = _update_all(update, indices, seen, [rows(machine, source) for source in slots])
        memory.put(indices, latest.view(np.uint8))
        machine.changes += latest.tobytes() != seen.tobytes()
        for column, target in enumerate(targets):
            machine.write_selected(target, seen.view(DTYPES[raw])[:, column].copy())

    step = in_space(operands, address, before + after, access)
    return Poll(step) if kind == "atom" else step


def _update_all(update: Update, indices: Indices, seen: Array, sources: list[Array]) -> Array:
    """Returns for each thread what its address holds in the end.

    `seen` comes with what it holds at first, and is left with what the thread found there at its turn.
    """
    order = indices.argsort(kind="stable")
    ascending = indices[order]
    is_new = ascending[1:] != ascending[:-1]
    if is_new.all():
        latest: Array = update(seen, *sources)
        return latest
    starts = np.flatnonzero(np.append(True, is_new))
    cells, latest = seen[order[starts]], np.empty_like(seen)
    seen[order] = _take_turns(update, cells, starts, [source[order] for source in sources])
    latest[order] = cells.repeat(np.diff(starts, append=indices.size), axis=0)
    return latest


def _take_turns(update: Update, cells: Array, starts: Indices, sources: list[Array]) -> Array:
    """Updates each row of `cells` by the rows of `sources` from its start to the next one's.

    Returns what each of those rows found in its cell.
    """
    seen = np.empty_like(sources[0])
    busy, turns, ends = np.arange(starts.size), starts, np.append(starts[1:], len(seen))
    while busy.size > _FEW_ADDRESSES:
        seen[turns] = old = cells[busy]
        cells[busy] = update(old, *(source[turns] for source in sources))
        goes_on = turns + 1 < ends[busy]
        busy, turns = busy[goes_on], turns[goes_on] + 1
    for cell, first, end in zip(busy.tolist(), turns.tolist(), ends[busy].tolist(), strict=True):
        states = _states(update, cells[cell], [source[first:end] for source in sources])
        seen[first:end], cells[cell] = states[:-1], states[-1]
    return seen


def _states(update: Update, initial: Array, sources: list[Array]) -> Array:
    """The values of one cell before the first update and after each."""
    states = np.concatenate([initial[None], sources[0]])
    if isinstance(update, np.ufunc):
        return update.accumulate(states, dtype=states.dtype)
    if update is _add_flushing:
        sums: Array = np.add.accumulate(flush(states))
        sums[0] = initial
        if flush(sums[1:]).tobytes() == sums[1:].tobytes():
            return sums
        for turn in range(1, len(states)):
            states[turn] = update(states[turn - 1], states[turn])
        return states
    values = initial.tolist()
    for arguments in zip(*(source[:, 0].tolist() for source in sources), strict=True):
        values.append(update(values[-1], *arguments))
    return np.array(values, states.dtype)[:, None]
