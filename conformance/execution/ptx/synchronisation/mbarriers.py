"""Barriers in shared memory, which count arrivals and bytes in phases."""

from dataclasses import dataclass, field

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.synchronisation.lifetimes import Lifetimes
from conformance.execution.ptx.synchronisation.ordering import Clock, Ordering, Stream, joined, knows
from conformance.execution.ptx.types import Violation
from conformance.verdict import FailureKind

_LARGEST_COUNT = (1 << 20) - 1


@dataclass
class _Phase:
    number: int
    pending: int
    """Arrivals that it still needs."""
    expected_bytes: int = 0
    delivered_bytes: int = 0
    clock: Clock | None = None
    """What those who wait for it learn."""
    contributions: dict[int, int] = field(default_factory=dict)
    """By agent, the time of its last arrival or copy."""
    last: tuple[int, int] = (0, 0)
    """The time and agent of the latest of those."""
    ended: int = 0
    waiters: dict[int, int] = field(default_factory=dict)
    """The warps that have seen it end, and when."""
    attempts: set[tuple[int, int]] = field(default_factory=set)
    """The warps that have asked whether it has ended, each with the line of its instruction."""


class Mbarrier:
    """One mbarrier, which also checks that it would behave the same under any other schedule.

    Phases are told apart only by their parity. So whoever arrives must know that the phase before has ended,
    and a waiter must be neither two phases ahead nor two behind.
    """

    def __init__(
        self, ordering: Ordering, lifetimes: Lifetimes, block: int, offset: int, count: int, warp: int
    ) -> None:
        self._ordering, self._lifetimes = ordering, lifetimes
        self.block, self.offset, self._count = block, offset, count
        self.column = ordering.new_agent(block)
        self._initialised = ordering.tick(), warp
        self._current = _Phase(0, count)
        # A new barrier behaves as if two phases had ended long ago.
        self._previous, self._older = _Phase(-1, 0), _Phase(-2, 0)
        if not 0 < count <= _LARGEST_COUNT:
            raise self._fault(f"is initialised with the count {count:,}", warp)

    def __str__(self) -> str:
        owner = self._ordering.grid.describe_block(self.block)
        return f"the mbarrier at byte {self.offset:,} of the shared memory of {owner}"

    @property
    def phase(self) -> int:
        return self._current.number

    @property
    def has_wrong_bytes(self) -> bool:
        """Whether everyone has arrived, and the bytes alone keep the phase from ending."""
        return self._current.pending == 0

    def describe_phase(self) -> str:
        phase, ordering = self._current, self._ordering
        arrived = self._count - phase.pending
        text = f"phase {phase.number} of {self}, which has {arrived} of {self._count} arrivals"
        if phase.expected_bytes or phase.delivered_bytes:
            text += (
                f", and expects {phase.expected_bytes:,} bytes where copies bring {phase.delivered_bytes:,}"
            )
        if phase.contributions:
            text += f"; the last was {ordering.describe(*phase.last, self._a_warp)}"
        return text

    def expect(self, warp: int, size: int) -> None:
        self._take_part(warp, self._ordering.column(Stream.STEPS, warp), self._ordering.tick())
        self._current.expected_bytes += size
        if abs(self._current.expected_bytes - self._current.delivered_bytes) > _LARGEST_COUNT:
            raise self._fault(f"cannot expect {self._current.expected_bytes:,} bytes", warp)

    def arrive(self, warp: int, count: int, clock: Clock, stream: Stream = Stream.STEPS) -> None:
        """With an asynchronous `stream`, it arrives when all that the warp has issued there is complete."""
        column, time = self._ordering.column(stream, warp), self._ordering.tick()
        self._take_part(warp, column, time)
        if count > self._current.pending:
            raise self._fault(
                f"gets {count} arrivals where its phase needs {self._current.pending} more", warp
            )
        self._current.pending -= count
        self._current.clock = joined(self._current.clock, clock)
        self._current.clock[column] = time
        self.end_phase_if_due(warp)

    def admit_copy(self, warp: int) -> None:
        """`warp` issues a copy that will complete on the current phase."""
        self._take_part(warp, self.column, self._ordering.tick(warp))

    def deliver(self, warp: int, size: int) -> None:
        """That copy brings its bytes."""
        self._current.delivered_bytes += size
        self._current.clock = joined(self._current.clock, self._ordering.release(warp))
        self.end_phase_if_due(warp)

    def complete(self, warp: int, size: int) -> None:
        """A thread reports bytes that no copy brings."""
        ordering = self._ordering
        self._take_part(warp, ordering.column(Stream.STEPS, warp), ordering.tick())
        clock = ordering.release_relaxed(warp)
        # The allowance `completions_publish` of docs/findings.md.
        writes, fenced = (ordering.column(each, warp) for each in (Stream.WRITES, Stream.FENCED_WRITES))
        clock[writes] = max(clock[writes], ordering.clocks[warp, fenced])
        self._current.delivered_bytes += size
        self._current.clock = joined(self._current.clock, clock)
        self.end_phase_if_due(warp)

    def has_ended(self, parity: int) -> bool:
        return self._previous.number % 2 == parity

    def attempt(self, warp: int, parity: int) -> bool:
        """One test of the barrier, outside a loop that only waits.

        A test that happened to succeed would order what follows, and so hide the lack of a real wait. So a
        warp's first test of a phase fails, as it may on a GPU, unless the warp knows that it has ended.
        """
        self._require_initialised(warp)
        phase = self._previous if self.has_ended(parity) else self._current
        is_repeat = (asker := (warp, self._ordering.instruction.line)) in phase.attempts
        phase.attempts.add(asker)
        if phase is self._current or not (is_repeat or self._is_known(phase, warp)):
            return False
        self.pass_through(warp)
        return True

    def pass_through(self, warp: int) -> None:
        """The warp has seen the previous phase end."""
        ordering, phase = self._ordering, self._previous
        self._require_initialised(warp)
        if not self._is_known(self._older, warp):
            headline = (
                f"a wait for phase {phase.number} of {self} may begin before phase {phase.number - 1} "
                "has ended, and would then pass at once"
            )
            raise ordering.race(headline, warp, *self._older.last)
        if phase.clock is not None:
            ordering.acquire(warp, phase.clock)
        phase.waiters[warp] = ordering.tick()

    def end_phase_if_due(self, warp: int) -> None:
        ordering, phase = self._ordering, self._current
        if phase.pending or phase.expected_bytes != phase.delivered_bytes:
            return
        phase.clock = clock = joined(phase.clock, np.zeros(self.column + 1, np.int32))
        clock[self.column] = phase.ended = ordering.tick()
        for waiter, time in self._previous.waiters.items():
            if not knows(clock, column := ordering.column(Stream.STEPS, waiter), time):
                headline = (
                    f"phase {phase.number} of {self} may end before a warp has seen the end of "
                    "the phase before, which it would then miss"
                )
                raise ordering.race(headline, warp, time, column)
        self._older, self._previous, self._current = (
            self._previous,
            phase,
            _Phase(phase.number + 1, self._count),
        )

    def _take_part(self, warp: int, column: int, time: int) -> None:
        self._require_initialised(warp)
        if not self._is_known(previous := self._previous, warp):
            if column == self.column and self.column in previous.contributions:
                headline = (
                    f"wrong transaction bytes, or a missing wait: phase {previous.number} of {self} expects "
                    f"{previous.expected_bytes:,} bytes, and this copy may bring more before it has ended"
                )
            else:
                headline = (
                    f"{self} is signalled for phase {self.phase} "
                    f"before phase {previous.number} is known to have ended"
                )
            raise self._ordering.race(headline, warp, *previous.last)
        self._current.contributions[column], self._current.last = time, (time, column)
        is_own_block = warp // self._ordering.grid.warps_per_block == self.block
        if not is_own_block or column == self.column:
            self._lifetimes.use(self.block, warp, column, time)

    def _is_known(self, phase: _Phase, warp: int) -> bool:
        """Whether the warp knows that the phase has ended: from a wait, or from knowing of every arrival."""
        clock = self._ordering.clocks[warp]
        return clock[self.column] >= phase.ended or all(
            clock[column] >= time for column, time in phase.contributions.items()
        )

    def _require_initialised(self, warp: int) -> None:
        ordering, (time, initialiser) = self._ordering, self._initialised
        column = ordering.column(Stream.INITS, initialiser)
        # The allowance `own_block_sees_initialisations` of docs/findings.md.
        is_own = warp // ordering.grid.warps_per_block == self.block
        if ordering.clocks[warp, ordering.column(Stream.STEPS, initialiser) if is_own else column] < time:
            raise self._ordering.race(
                f"{self} is used before its initialisation is visible", warp, time, column
            )

    @property
    def _a_warp(self) -> int:
        return self.block * self._ordering.grid.warps_per_block

    def _fault(self, what: str, warp: int) -> Violation:
        return Violation(FailureKind.FAULT, f"{self} {what}", warp * WARP_SIZE, is_of_warp=True)
