"""Instructions among the lanes of a warp: its barrier, shuffles, votes, matches, reductions and elections."""

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.instructions import rounding
from conformance.execution.ptx.instructions.bits import LOGIC
from conformance.execution.ptx.instructions.effects import Collective
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands, Reader, vector
from conformance.execution.ptx.syntax.instruction import SINK
from conformance.execution.ptx.types import DTYPES, Array, Mask, Violation, not_implemented
from conformance.verdict import FailureKind


def _require_membership(machine: Machine, members: Array) -> None:
    outside = machine.mask & (members >> machine.grid.lane_of & 1 == 0)
    if np.count_nonzero(outside):
        raise Violation(
            FailureKind.FAULT, "a lane is missing from its own member mask", int(outside.argmax())
        )


@spelling(r"bar\.warp\.sync")
def synchronise_warp(operands: Operands) -> Collective:
    members = operands.reader(operands.take(1)[0], "b32")
    return Collective(lambda machine: _require_membership(machine, members(machine.registers)), members)


@spelling(r"shfl\.sync\.(up|down|bfly|idx)\.b32")
def shuffle(operands: Operands, mode: str) -> Collective:
    destination, *sources = operands.take(5)
    target, flag = map(operands.slot, (*vector(destination, 1, 2), SINK), ("b32", "pred"))
    readers = [operands.reader(source, "b32") for source in sources]

    def step(machine: Machine) -> None:
        values, distance, bounds, members = (read(machine.registers) for read in readers)
        _require_membership(machine, members)
        present, values = machine.partners or (machine.mask, values)
        lane, distance, segment = machine.grid.lane_of, distance & 31, bounds >> 8 & 31
        first = lane & segment
        limit = first | bounds & 31 & ~segment
        match mode:
            case "up":
                source = lane - distance
            case "down":
                source = lane + distance
            case "bfly":
                source = lane ^ distance
            case _:
                source = first | distance & ~segment
        in_range = source >= limit if mode == "up" else source <= limit
        source = np.where(in_range, source, lane)
        partners = machine.grid.threads - lane + source
        # What a lane outside the mask supplies is undefined, so it is poison here.
        takes_part = present.take(partners) & (members >> source & 1 == 1)
        machine.write(target, np.where(takes_part, machine.whole(values).take(partners), ~np.uint32(0)))
        machine.write(flag, in_range)

    return Collective(step, readers[3], offer=readers[0])


def _gather(machine: Machine, members: Reader, offer: Reader) -> tuple[Array, Mask]:
    """A row for each selected thread, with what each lane of its warp offers and whether that lane counts."""
    lanes = members(machine.registers)
    _require_membership(machine, lanes)
    present, values = machine.partners or (machine.mask, machine.whole(offer(machine.registers)))
    warps = machine.grid.warp_of.take(machine.threads)
    is_member = machine.selected(lanes)[:, None] >> np.arange(WARP_SIZE, dtype=np.uint32) & 1 == 1
    return values.reshape(-1, WARP_SIZE)[warps], present.reshape(-1, WARP_SIZE)[warps] & is_member


@spelling(r"elect\.sync")
def elect(operands: Operands) -> Collective:
    """The ISA leaves open which lane leads. It is the lowest here, as on an H100."""
    results, mask = operands.take(2)
    leader, is_leader = map(operands.slot, vector(results, 2), ("b32", "pred"))
    members = operands.reader(mask, "b32")

    def step(machine: Machine) -> None:
        _require_membership(machine, lanes := members(machine.registers))
        present = machine.partners[0] if machine.partners else machine.mask
        candidates = np.packbits(present, bitorder="little").view(np.uint32).repeat(WARP_SIZE) & lanes
        lowest = np.bitwise_count(~candidates & candidates - 1).astype(np.uint32)
        machine.write(leader, lowest)
        machine.write(is_leader, lowest == machine.grid.lane_of)

    return Collective(step, members)


@spelling(r"vote\.sync\.(all|any|uni)\.(pred)")
@spelling(r"vote\.sync\.(ballot)\.(b32)")
def vote(operands: Operands, mode: str, type_name: str) -> Collective:
    destination, source, mask = operands.take(3)
    target, read = operands.slot(destination, type_name), operands.reader(source, "pred")
    members = operands.reader(mask, "b32")

    def offer(registers: list[Array]) -> Array:
        return read(registers).astype(np.uint32)

    def step(machine: Machine) -> None:
        votes, counts = _gather(machine, members, offer)
        ayes, voters = _as_bits(counts & (votes == 1)), _as_bits(counts)
        results = {
            "ballot": ayes,
            "any": ayes > 0,
            "all": ayes == voters,
            "uni": (ayes == 0) | (ayes == voters),
        }
        machine.write_selected(target, results[mode])

    return Collective(step, members, offer)


def _as_bits(lanes: Mask) -> Array:
    return np.packbits(lanes, axis=1, bitorder="little").view(np.uint32)[:, 0]


@spelling(r"activemask\.b32")
def active_lanes(operands: Operands) -> Step:
    """The lanes that run together here, which need not be those that a GPU would have joined."""
    target = operands.slot(operands.take(1)[0], "b32")
    return lambda machine: machine.write(
        target, _as_bits(machine.mask.reshape(-1, WARP_SIZE)).repeat(WARP_SIZE)
    )


@spelling(r"match\.(any|all)\.sync\.(b32|b64)")
def match_values(operands: Operands, mode: str, type_name: str) -> Collective:
    destination, source, mask = operands.take(3)
    target, flag = map(operands.slot, (*vector(destination, 1, 2), SINK), ("b32", "pred"))
    offer, members = operands.reader(source, type_name), operands.reader(mask, "b32")

    def step(machine: Machine) -> None:
        if machine.partners and type_name == "b64":
            raise not_implemented(f"`{operands.opcode}` by lanes in different arms of a branch")
        rows, counts = _gather(machine, members, offer)
        equal = _as_bits(counts & (rows == machine.selected(offer(machine.registers))[:, None]))
        all_agree = equal == _as_bits(counts)
        machine.write_selected(target, equal if mode == "any" else equal * all_agree)
        machine.write_selected(flag, all_agree)

    return Collective(step, members, offer if type_name == "b32" else None)


@spelling(r"redux\.sync\.(add|min|max)()()\.([su]32)")
@spelling(r"redux\.sync\.(and|or|xor)()()\.(b32)")
@spelling(r"redux\.sync\.(min|max)(\.abs)?(\.NaN)?\.(f32)")
def reduce(
    operands: Operands, name: str, absolute: str | None, keeps_nan: str | None, type_name: str
) -> Collective:
    destination, source, mask = operands.take(3)
    target, dtype = operands.slot(destination, type_name), DTYPES[type_name]
    offer, members = operands.reader(source, type_name), operands.reader(mask, "b32")
    extremes = {"min": np.minimum, "max": np.maximum} if keeps_nan else {"min": np.fmin, "max": np.fmax}
    combine: np.ufunc = (LOGIC | extremes | {"add": np.add})[name]

    def step(machine: Machine) -> None:
        rows, counts = _gather(machine, members, offer)
        rows = np.abs(rows.view(dtype)) if absolute else rows.view(dtype)
        # A lane that does not count adds nothing, or repeats the thread's own value.
        own = rows[np.arange(len(rows)), machine.grid.lane_of.take(machine.threads)]
        rows = np.where(counts, rows, 0 if name in ("add", "xor") else own[:, None])
        result = combine.reduce(rows, axis=1, dtype=dtype)
        if type_name == "f32":
            # -0 is below +0.
            signs = (
                np.signbit(rows).any(axis=1)
                if name == "min"
                else (np.signbit(rows) | np.isnan(rows)).all(axis=1)
            )
            result = rounding.canonical(
                np.where(result == 0, np.where(signs, -np.abs(result), np.abs(result)), result)
            )
        machine.write_selected(target, result)

    return Collective(step, members, offer)
