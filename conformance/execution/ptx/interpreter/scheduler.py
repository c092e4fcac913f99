"""Decides which threads run next: all that stand at the earliest instruction, so that branches join again."""

import time
from bisect import bisect_left
from collections import defaultdict

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.instructions.effects import Branch, Collective, Exit, Switch, Wait
from conformance.execution.ptx.interpreter.deadlocks import describe_deadlock
from conformance.execution.ptx.interpreter.program import Program, Run
from conformance.execution.ptx.state.machine import Machine
from conformance.execution.ptx.types import Array, Mask, Violation
from conformance.verdict import Failure, FailureKind

# Rounds of polling after which more clusters start, in case the loops write while they wait for those.
_PATIENCE = 500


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

    A thread is ready, or it waits: for the other lanes of its warp, at a barrier, or for another thread's
    write. Of the ready ones, all that stand at the earliest instruction run together. Only when none is ready
    are the others looked at, which keeps blocks in step. If none can go on then, that is a deadlock.
    """

    def __init__(self, program: Program, machine: Machine, timeout: float) -> None:
        self._program, self._runs, self._machine, self._grid = program, program.runs, machine, machine.grid
        self._timeout, self._deadline = timeout, time.monotonic() + timeout
        self._ready, self._awaiting_lanes, self._waiting, self._polling = (_Queue() for _ in range(4))
        self._changes_at_last_poll, self._polling_rounds = -1, 0
        self._last_poll: tuple[object, list[Array]] = (None, [])
        self.entered = set[int]()
        """The runs that any thread has begun."""

    def run(self) -> None:
        machine = self._machine
        try:
            with np.errstate(all="ignore"):
                while self._ready or self._wake():
                    self._enter(*self._next())
            if self._waiting or self._awaiting_lanes or self._polling:
                raise describe_deadlock(
                    machine, self._runs, self._waiting, self._awaiting_lanes, self._polling
                )
        except Violation as violation:
            instruction, thread = machine.ordering.instruction, violation.thread
            who = (
                self._grid.describe_warp(thread // WARP_SIZE)
                if violation.is_of_warp
                else self._grid.describe(thread)
            )
            details = {"instruction": str(instruction), "at": instruction.place, "in": who}
            raise Failure(violation.kind, violation.headline, details | violation.details) from None

    def _next(self) -> tuple[int, Mask]:
        """Takes the threads to run now. Any other choice must give the same verdict."""
        start = min(self._ready)
        return start, self._ready.pop(start)

    def _enter(self, start: int, mask: Mask) -> None:
        machine, run = self._machine, self._runs.get(start)
        if run is None:
            return self._exit(mask)
        if run.entry_guard:
            taken = run.entry_guard(machine.registers)
            self._ready.add(run.following, mask & ~taken)
            mask = mask & taken
        machine.select(mask)
        if run.meeting:
            self._meet(start, run.meeting)
        return self._execute(start, run) if machine.threads.size else None

    def _execute(self, start: int, run: Run) -> None:
        machine = self._machine
        self.entered.add(start)
        ordering, steps = machine.ordering, iter(run.steps)
        if machine.partners:
            ordering.instruction, meeting = next(steps)
            meeting(machine)
            machine.partners = None
        for ordering.instruction, step in steps:
            step(machine)
        ordering.instruction = run.last
        self._leave(start, run, machine.mask)
        registers, initial = machine.registers, self._program.symbols.initial
        for slot in run.temporaries:
            registers[slot] = initial[slot]

    def _leave(self, start: int, run: Run, mask: Mask) -> None:
        machine = self._machine
        if run.guard:
            taken = run.guard(machine.registers)
            self._ready.add(run.following, mask & ~taken)
            mask = mask & taken
        match run.ending:
            case Branch(target) if target < run.following:
                self._loop(run, target, mask)
            case Branch(target):
                self._ready.add(target, mask)
            case Wait(arrive=arrive):
                if arrive:
                    machine.run_where(mask, arrive)
                self._waiting.add(start, mask)
            case Exit():
                self._exit(mask)
            case None:
                self._ready.add(run.following, mask)
            case Switch(index, targets):
                self._switch(run, index(machine.registers), targets, mask)

    def _switch(self, run: Run, indices: Array, targets: tuple[int, ...], mask: Mask) -> None:
        if np.count_nonzero(beyond := mask & (indices >= len(targets))):
            headline = f"a branch by an index beyond its {len(targets)} targets"
            raise Violation(FailureKind.FAULT, headline, int(beyond.argmax()))
        for index in np.unique(self._machine.whole(indices)[mask]).tolist():
            if targets[index] < run.following:
                self._loop(run, targets[index], mask & (indices == index))
            else:
                self._ready.add(targets[index], mask & (indices == index))

    def _loop(self, run: Run, target: int, mask: Mask) -> None:
        if time.monotonic() > self._deadline and mask.any():
            headline = f"the kernel did not end within {self._timeout:g} s"
            raise Violation(FailureKind.TIMEOUT, headline, int(mask.argmax()))
        polls = self._program.polls
        # Any loop that waits for another thread has a backward branch over its poll. It must let others run.
        waits = bisect_left(polls, target) < bisect_left(polls, run.following)
        (self._polling if waits else self._ready).add(target, mask)

    def _exit(self, mask: Mask) -> None:
        self._machine.select(mask)
        if self._machine.threads.size:
            self._machine.exit()
            self._awaiting_lanes.move_to(self._ready)

    def _wake(self) -> bool:
        """Finds threads that can go on, now that none is ready."""
        while self._meet_across_branches() or self._end_waits() or self._resume_polling():
            if self._ready:
                return True
        return False

    def _end_waits(self) -> bool:
        machine = self._machine
        for start, mask in sorted(self._waiting.items()):
            run = self._runs[start]
            assert isinstance(run.ending, Wait)
            machine.ordering.instruction = run.last
            machine.select(mask)
            passing = mask & run.ending.may_pass(machine)
            if np.count_nonzero(passing):
                del self._waiting[start]
                self._waiting.add(start, mask & ~passing)
                self._ready.add(run.following, passing)
                if run.ending.leave:
                    machine.run_where(passing, run.ending.leave)
        return bool(self._ready)

    def _resume_polling(self) -> bool:
        """Nothing else can run. If a whole round of polling changed nothing, no later one will."""
        machine = self._machine
        is_stalled = machine.changes == self._changes_at_last_poll or not self._polling
        self._polling_rounds += 1
        has_waited = is_stalled or self._polling_rounds % _PATIENCE == 0
        if has_waited and (starting := machine.start_more()) is not None:
            self._ready.add(0, starting)
            machine.changes += 1
            return True
        if is_stalled:
            queues = (self._polling, self._waiting, self._awaiting_lanes)
            state = (
                machine.changes,
                [{start: mask.tobytes() for start, mask in each.items()} for each in queues],
            )
            state_before, registers_before = self._last_poll
            if state == state_before and all(map(_same_bits, machine.registers, registers_before)):
                return False
            self._last_poll = state, list(machine.registers)
        self._changes_at_last_poll = machine.changes
        self._polling.move_to(self._ready)
        return bool(self._ready)

    def _meet(self, start: int, meeting: Collective) -> None:
        """Select the threads whose partners are all here, and leave the others waiting."""
        machine = self._machine
        if start in self._awaiting_lanes:
            machine.select(machine.mask | self._awaiting_lanes.pop(start))
        if machine.everyone and self._grid.block_size % meeting.lanes == 0:
            return
        here = machine.mask
        if meeting.members:
            complete = self._has_all(here, meeting.members(machine.registers))
        else:
            complete = np.zeros((self._grid.block_count, self._grid.block_size), np.bool_)
            span = self._grid.block_size // meeting.lanes * meeting.lanes
            groups = here.reshape(complete.shape)[:, :span].reshape(len(complete), -1, meeting.lanes)
            complete[:, :span] = groups.all(axis=2).repeat(meeting.lanes, axis=1)
            complete = complete.ravel()
        self._awaiting_lanes.add(start, here & ~complete)
        machine.select(here & complete)

    def _has_all(self, present: Mask, members: Array) -> Mask:
        """Only an instruction that names its lanes can do without those that have exited."""
        absent = np.packbits(~(present | self._machine.exited), bitorder="little").view(np.uint32)
        complete: Mask = absent.repeat(WARP_SIZE) & members == 0
        return complete

    def _meet_across_branches(self) -> bool:
        """From SM70 on, lanes meet at warp instructions that are spelled alike, wherever those stand."""
        by_opcode = defaultdict[str, dict[int, Collective]](dict)
        for start in self._awaiting_lanes:
            run = self._runs[start]
            if run.meeting and run.meeting.members:
                by_opcode[run.first.opcode][start] = run.meeting
        return any(len(meetings) > 1 and self._join(meetings) for meetings in by_opcode.values())

    def _join(self, meetings: dict[int, Collective]) -> bool:
        machine = self._machine
        members, offers = np.zeros((2, self._grid.size), np.uint32)
        for start, meeting in meetings.items():
            for target, read in ((members, meeting.members), (offers, meeting.offer)):
                if read:
                    np.copyto(
                        target, read(machine.registers).view(np.uint32), where=self._awaiting_lanes[start]
                    )
        complete = np.zeros(self._grid.size, np.bool_)
        for lanes in np.unique(members[members > 0]):
            complete |= (members == lanes) & self._has_all(members == lanes, lanes)
        if not np.count_nonzero(complete):
            return False
        masks = {start: self._awaiting_lanes.pop(start) for start in meetings}
        for start, mask in masks.items():
            self._awaiting_lanes.add(start, mask & ~complete)
        for start, mask in masks.items():
            machine.select(mask & complete)
            if machine.threads.size:
                machine.partners = complete, offers
                self._execute(start, self._runs[start])
        return True


def _same_bits(first: Array, second: Array) -> bool:
    return first is second or first.tobytes() == second.tobytes()
