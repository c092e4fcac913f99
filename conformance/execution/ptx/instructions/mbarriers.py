"""The instructions of mbarriers."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.instructions.effects import Poll, Wait
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.memory import WINDOWS
from conformance.execution.ptx.state.operands import Operands, Reader, Registers
from conformance.execution.ptx.synchronisation.mbarriers import Mbarrier
from conformance.execution.ptx.synchronisation.ordering import AFTER_A_PROXY_FENCE, Stream
from conformance.execution.ptx.syntax.instruction import SINK, Integer, Operand
from conformance.execution.ptx.types import Array, Indices, Mask

# Compilers write the space, the semantics and the scope in any order.
_MODIFIERS = r"((?:\.(?:shared|shared::cta|shared::cluster|release|acquire|relaxed|cta|cluster))*)"
_TRUE = np.ones(1, np.bool_)
_Named = Counter[tuple[int, Mbarrier, int]]


def shared_address(operands: Operands, operand: Operand) -> Callable[[Registers], Indices]:
    """If the instruction names no shared space, its address is a generic one."""
    read = operands.address(operand)
    return read if ".shared" in operands.opcode else lambda registers: read(registers) - WINDOWS["shared"]


def _by_warp(machine: Machine, address: Reader, in_cluster: bool, value: Reader) -> _Named:
    """How many lanes of each warp name each barrier with each value."""
    threads = machine.threads
    columns = (
        threads // WARP_SIZE,
        *(machine.selected(read(machine.registers)) for read in (address, value)),
    )
    # Neighbouring lanes nearly always agree, so only the first of each stretch is looked at.
    is_new = np.ones(threads.size + 1, np.bool_)
    is_new[1:-1] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    bounds = is_new.nonzero()[0]
    starts, counts = bounds[:-1], _Named()
    rows = (each.take(starts).tolist() for each in (threads, *columns))
    for count, thread, warp, place, number in zip(np.diff(bounds).tolist(), *rows, strict=True):
        counts[warp, machine.shared.find_mbarrier(place, thread, in_cluster), number] += count
    return counts


def _for_each_warp(machine: Machine, values: dict[int, bool]) -> Array:
    """A register from a value for each selected warp."""
    register = np.zeros(machine.grid.warp_count, np.bool_)
    register[list(values)] = list(values.values())
    return register.repeat(WARP_SIZE)


@spelling(r"mbarrier\.init(?:\.shared(?:::cta)?)?\.b64")
def initialise(operands: Operands) -> Step:
    address, count = operands.take(2)
    readers = shared_address(operands, address), operands.reader(count, "u32")

    def step(machine: Machine) -> None:
        for thread, place, arrivals in machine.by_thread(*readers):
            machine.shared.initialise_mbarrier(place, arrivals, thread)

    return step


@spelling(r"mbarrier\.inval(?:\.shared(?:::cta)?)?\.b64")
def invalidate(operands: Operands) -> Step:
    address = shared_address(operands, *operands.take(1))

    def step(machine: Machine) -> None:
        for thread, place in machine.by_thread(address):
            barrier = machine.shared.find_mbarrier(place, thread)
            del machine.shared.mbarriers[barrier.block, barrier.offset]

    return step


def _reaches_the_cluster(modifiers: str) -> bool:
    return ".shared::cluster" in modifiers or ".shared" not in modifiers


@spelling(rf"mbarrier\.(expect|complete)_tx{_MODIFIERS}\.b64")
def count_bytes(operands: Operands, name: str, modifiers: str) -> Step:
    address, size = operands.take(2)
    read_address, read_size = shared_address(operands, address), operands.reader(size, "u32")

    def step(machine: Machine) -> None:
        named = _by_warp(machine, read_address, _reaches_the_cluster(modifiers), read_size)
        for (warp, barrier, each), lanes in named.items():
            if name == "expect":
                barrier.expect(warp, each * lanes)
                barrier.end_phase_if_due(warp)
            else:
                barrier.complete(warp, each * lanes)
        machine.changes += 1

    return step


@spelling(rf"mbarrier\.arrive(\.expect_tx)?{_MODIFIERS}\.b64")
def arrive(operands: Operands, expects: str | None, modifiers: str) -> Step:
    """The state that it returns is the number of the phase."""
    state, address, value, *_ = *operands.take(3, 3 if expects else 2), Integer(1)
    target, read_address = operands.slot(state, "b64"), shared_address(operands, address)
    read_value, in_cluster = operands.reader(value, "u32"), _reaches_the_cluster(modifiers)

    def step(machine: Machine) -> None:
        ordering = machine.ordering
        if state != SINK:
            barriers = (
                machine.shared.find_mbarrier(place, thread)
                for thread, place in machine.by_thread(read_address)
            )
            machine.write_selected(target, np.array([barrier.phase for barrier in barriers], np.uint64))
        for (warp, barrier, each), lanes in _by_warp(machine, read_address, in_cluster, read_value).items():
            is_remote = barrier.block != warp // machine.grid.warps_per_block
            clock = (
                ordering.release_relaxed(warp, is_remote)
                if ".relaxed" in modifiers
                else ordering.release(warp)
            )
            if is_remote and ".cluster" not in modifiers:
                # By the allowance `arrivals_cross_blocks` of docs/findings.md, it publishes all but writes.
                clock[ordering.columns(Stream.WRITES)] = 0
            if expects:
                barrier.expect(warp, each * lanes)
            barrier.arrive(warp, lanes if expects else each * lanes, clock)
        machine.changes += 1

    return step


@spelling(r"cp\.async\.mbarrier\.arrive(\.noinc)?(?:\.shared(?:::cta)?)?\.b64")
def arrive_after_copies(operands: Operands, is_counted: str | None) -> Step:
    """It publishes the warp's `cp.async`, and none of its other accesses."""
    address, one = shared_address(operands, *operands.take(1)), operands.reader(Integer(1), "u32")

    def step(machine: Machine) -> None:
        ordering = machine.ordering
        for (warp, barrier, _), lanes in _by_warp(machine, address, False, one).items():
            clock = ordering.release_relaxed(warp, to_other_blocks=False)
            # The allowance `copy_arrivals_fence` of docs/findings.md.
            clock[[ordering.column(stream, warp) for stream in AFTER_A_PROXY_FENCE.values()]] = ordering.now
            barrier.arrive(warp, lanes if is_counted else 0, clock, Stream.COPIES)
        machine.changes += 1

    return step


@spelling(r"mbarrier\.(?:test|try)_wait(\.parity)?(?:\.(?:shared|shared::cta|acquire|cta|cluster))*\.b64")
def wait(operands: Operands, by_parity: str | None) -> Poll:
    """A last operand says how long the thread may sleep, which changes no result."""
    result, address, phase, *_ = operands.take(3, 4)
    target, read_address = operands.slot(result, "pred"), shared_address(operands, address)
    read_phase = operands.reader(phase, "u32" if by_parity else "u64")

    def parities(registers: Registers) -> Array:
        return read_phase(registers) & 1

    def where(machine: Machine, named: _Named, holds: Callable[[int, Mbarrier, int], bool]) -> Mask:
        answers = {key: holds(*key) for key in named}
        if len(named) == machine.warps.size:
            return _for_each_warp(machine, {warp: answer for (warp, _, _), answer in answers.items()})
        mask = np.zeros(machine.grid.size, np.bool_)
        for thread, place, parity in machine.by_thread(read_address, parities):
            mask[thread] = answers[thread // WARP_SIZE, machine.shared.find_mbarrier(place, thread), parity]
        return mask

    def once(machine: Machine) -> None:
        named = _by_warp(machine, read_address, False, parities)
        machine.write(
            target, where(machine, named, lambda warp, barrier, parity: barrier.attempt(warp, parity))
        )

    def may_pass(machine: Machine) -> Mask:
        # The same threads are asked again and again while they stand here.
        named = machine.remembered(
            operands, [machine.mask], lambda: _by_warp(machine, read_address, False, parities)
        )
        if not any(barrier.has_ended(parity) for _, barrier, parity in named):
            return ~_TRUE
        return where(machine, named, lambda warp, barrier, parity: barrier.has_ended(parity))

    def leave(machine: Machine) -> None:
        machine.derived.pop(operands, None)
        for warp, barrier, _ in _by_warp(machine, read_address, False, parities):
            barrier.pass_through(warp)
        machine.write(target, _TRUE)

    def describe(machine: Machine, thread: int) -> tuple[str, str]:
        barrier = machine.shared.find_mbarrier(
            int(machine.whole(read_address(machine.registers))[thread]), thread
        )
        wrong_bytes = "wrong transaction bytes keep an mbarrier's phase from ending"
        cause = wrong_bytes if barrier.has_wrong_bytes else "an mbarrier waits for arrivals that never come"
        return cause, barrier.describe_phase()

    return Poll(once, Wait(may_pass, describe, leave=leave))
