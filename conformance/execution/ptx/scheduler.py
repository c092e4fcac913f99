"""Decides which threads run next: all that stand at the earliest statement, so that branches join again."""

import time
from bisect import bisect_left

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.instructions.effects import Barrier, Branch, Collective, Exit
from conformance.execution.ptx.machine import Machine
from conformance.execution.ptx.parser import Statement
from conformance.execution.ptx.program import Program, Run
from conformance.execution.ptx.types import Array, Mask, Violation
from conformance.verdict import Failure, FailureKind


class _Queue(dict[int, Mask]):
    """Threads by the run at which they stand."""

    def add(self, run: int, mask: Mask) -> None:
        if np.count_nonzero(mask):
            self[run] = self[run] | mask if run in self else mask

    def move_to(self, other: "_Queue") -> None:
        while self:
            other.add(*self.popitem())


class Scheduler:
    """Runs every thread of a launch to its end.

    A thread is ready, or it waits: for the other lanes of its warp, at a block's barrier, or for another
    block's write. Of the ready ones, all that stand at the earliest statement run together. If none is ready
    and some have not exited, that is a deadlock.
    """

    def __init__(self, program: Program, machine: Machine, timeout: float, staggered: bool = False) -> None:
        """If `staggered`, every other block starts only when its neighbours have ended or must wait."""
        self._program, self._machine, self._grid = program, machine, machine.grid
        self._timeout, self._deadline = timeout, time.monotonic() + timeout
        self._ready, self._awaiting_lanes, self._at_barrier, self._polling = (_Queue() for _ in range(4))
        late = self._grid.in_odd_block() & staggered
        self._ready.add(0, self._grid.started & ~late)
        self._polling.add(0, self._grid.started & late)
        self._exited = ~self._grid.started
        self._last_poll: tuple[object, list[Array]] = (None, [])

    def run(self) -> None:
        machine = self._machine
        try:
            with np.errstate(all="ignore"):
                while self._ready or self._resume_polling():
                    start = min(self._ready)
                    self._enter(start, self._ready.pop(start))
            machine.shared.synchronise()
            self._require_all_exited()
        except Violation as violation:
            details = {
                "instruction": str(machine.shared.statement),
                "in": self._grid.describe(violation.thread),
            }
            raise Failure(violation.kind, violation.headline, details | violation.details) from None

    def _enter(self, start: int, mask: Mask) -> None:
        machine, run = self._machine, self._program.runs.get(start)
        if run is None:
            return self._exit(mask)
        shared = machine.shared
        shared.statement = run.first
        machine.select(mask)
        if run.meeting:
            self._meet(start, run.meeting)
            if not machine.threads.size:
                return None
        for shared.statement, step in run.steps:
            step(machine)
        return self._leave(start, run, machine.mask)

    def _leave(self, start: int, run: Run, mask: Mask) -> None:
        if run.guard:
            taken = run.guard(self._machine.registers)
            self._ready.add(run.following, mask & ~taken)
            mask = mask & taken
        match run.ending:
            case Branch(target) if target < run.following:
                self._loop(run, target, mask)
            case Branch(target):
                self._ready.add(target, mask)
            case Barrier():
                self._at_barrier.add(start, mask)
                self._release_barriers()
            case Exit():
                self._exit(mask)
            case None:
                self._ready.add(run.following, mask)

    def _loop(self, run: Run, target: int, mask: Mask) -> None:
        if time.monotonic() > self._deadline and mask.any():
            raise self._stuck(f"the kernel did not end within {self._timeout:g} s", run.last, mask)
        polls = self._program.polls
        # Any loop that waits for another thread has a backward branch over its poll. It must let others run.
        waits = bisect_left(polls, target) < bisect_left(polls, run.following)
        (self._polling if waits else self._ready).add(target, mask)

    def _resume_polling(self) -> bool:
        """Nothing else can run. If a whole round of polling changed nothing, no later one will."""
        machine = self._machine
        queues = (self._polling, self._at_barrier, self._awaiting_lanes)
        state = (
            machine.store_count,
            [{start: mask.tobytes() for start, mask in queue.items()} for queue in queues],
        )
        state_before, registers_before = self._last_poll
        if state == state_before and all(map(_same_bits, machine.registers, registers_before)):
            return False
        self._last_poll = state, list(machine.registers)
        self._polling.move_to(self._ready)
        return bool(self._ready)

    def _meet(self, start: int, meeting: Collective) -> None:
        """Select the threads whose partners are all here, and leave the others waiting."""
        machine = self._machine
        if start in self._awaiting_lanes:
            machine.select(machine.mask | self._awaiting_lanes.pop(start))
        if machine.everyone:
            return
        here = machine.mask
        # Only an instruction that names its lanes can do without those that have exited.
        present = here | self._exited if meeting.members else here
        absent = np.packbits(~present, bitorder="little").view(np.uint32).repeat(WARP_SIZE)
        complete = (absent & meeting.members(machine.registers) if meeting.members else absent) == 0
        self._awaiting_lanes.add(start, here & ~complete)
        machine.select(here & complete)

    def _exit(self, mask: Mask) -> None:
        self._exited = self._exited | mask
        self._awaiting_lanes.move_to(self._ready)
        self._release_barriers()

    def _release_barriers(self) -> None:
        by_barrier: dict[tuple[int, str | None], list[tuple[int, Barrier]]] = {}
        for start in self._at_barrier:
            barrier = self._program.runs[start].ending
            assert isinstance(barrier, Barrier)
            by_barrier.setdefault((barrier.number, barrier.reduction), []).append((start, barrier))
        for waiting in by_barrier.values():
            arrived = np.logical_or.reduce([self._at_barrier[start] for start, _ in waiting])
            complete = self._by_block(arrived | self._exited).all(axis=1).repeat(self._grid.block_size)
            if np.count_nonzero(complete & arrived):
                self._release(waiting, complete, arrived)

    def _release(self, waiting: list[tuple[int, Barrier]], complete: Mask, arrived: Mask) -> None:
        machine = self._machine
        machine.shared.synchronise(None if complete.all() else complete)
        masks = [self._at_barrier.pop(start) for start, _ in waiting]
        votes = np.zeros_like(arrived)
        for (_, barrier), mask in zip(waiting, masks, strict=True):
            if barrier.vote:
                votes |= mask & barrier.vote(machine.registers)
        for (start, barrier), mask in zip(waiting, masks, strict=True):
            self._at_barrier.add(start, mask & ~complete)
            self._ready.add(self._program.runs[start].following, mask & complete)
            if barrier.vote:
                machine.select(mask & complete)
                counts = (self._by_block(flags).sum(axis=1) for flags in (votes, arrived))
                machine.write(barrier.result, barrier.reduce(*counts).repeat(self._grid.block_size))

    def _by_block(self, mask: Mask) -> Mask:
        return mask.reshape(self._grid.block_count, -1)

    def _require_all_exited(self) -> None:
        runs = self._program.runs
        causes = (
            (self._polling, "threads poll for a write that no thread is left to make"),
            (self._awaiting_lanes, "a warp instruction waits for lanes that never reach it"),
            (self._at_barrier, "a barrier waits for threads that never reach it"),
        )
        for queue, cause in causes:
            for start, mask in queue.items():
                statement = runs[start].last if queue is self._at_barrier else runs[start].first
                raise self._stuck(f"deadlock: {cause}", statement, mask)

    @staticmethod
    def _stuck(headline: str, statement: Statement | None, mask: Mask) -> Violation:
        return Violation(FailureKind.TIMEOUT, headline, int(mask.argmax()), instruction=str(statement))


def _same_bits(first: Array, second: Array) -> bool:
    return first is second or first.tobytes() == second.tobytes()
