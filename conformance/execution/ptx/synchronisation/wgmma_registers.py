"""Checks the rules for the registers that a `wgmma` works on while its threads run on."""

from collections import deque

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.grid import WARPS_PER_WARPGROUP
from conformance.execution.ptx.synchronisation.groups import Groups
from conformance.execution.ptx.synchronisation.ordering import Clock, Ordering, Stream
from conformance.execution.ptx.types import Array, Indices, Violation
from conformance.verdict import FailureKind

# The role of a register that holds a fragment of A. An accumulator's role is the N of its shape.
FRAGMENT_OF_A = 0


class WgmmaRegisters:
    """Follows each register that some `wgmma` names, for each warp.

    Such a register belongs to the `wgmma` until a wait has covered its group, and a `wgmma.fence` must lie
    between any other use of it and the next `wgmma`. Registers are given as rows, which `Symbols` numbers.
    """

    def __init__(self, ordering: Ordering, count: int) -> None:
        self._ordering, warp_count = ordering, ordering.grid.warp_count
        self._groups = Groups(ordering, Stream.WGMMA)
        self._issued, self._roles, self._touched, self._filled = np.zeros((4, count, warp_count), np.int32)
        self._fenced, self._complete = np.zeros((2, warp_count), np.int32)
        warps = np.arange(warp_count)
        self._leaders = warps - warps % ordering.grid.warps_per_block % WARPS_PER_WARPGROUP
        self._issues: dict[int, deque[tuple[int, Clock]]] = {}
        """For the first warp of each warpgroup, what the four knew at each `wgmma` not yet waited for."""

    def touch(self, rows: list[int], warps: Indices, is_fill: bool) -> None:
        """An ordinary instruction reads or writes the registers. A fill is a `mov` of a constant."""
        now, times = self._ordering.tick(), self._filled if is_fill else self._touched
        for row in rows:
            issued = self._issued[row].take(warps)
            if np.count_nonzero(busy := issued > self._complete.take(warps)):
                warp, time = int(warps[busy.argmax()]), int(issued[busy.argmax()])
                raise self._in_flight(row, warp, time)
            times[row, warps] = now

    def move(self, target: int, source: int, warps: Indices) -> None:
        """A plain `mov` only gives the value another name, which ptxas resolves without a copy."""
        for table in (self._issued, self._roles, self._touched, self._filled):
            table[target, warps] = table[source].take(warps)

    def fence(self, warps: Indices) -> None:
        self._fenced[warps] = self._ordering.tick()

    def issue(self, rows: Indices, roles: Array, warps: Indices, keeps_d: Array) -> None:
        ordering, cells = self._ordering, np.ix_(rows, warps)
        fenced = self._fenced.take(warps)
        if not fenced.all():
            headline = "a wgmma has no wgmma.fence before it"
            raise Violation(
                FailureKind.RACE, headline, int(warps[fenced.argmin()]) * WARP_SIZE, is_of_warp=True
            )
        # The allowance `unread_constants_vanish` of docs/findings.md.
        is_read = (roles == FRAGMENT_OF_A)[:, None] | keeps_d
        touched, issued = np.maximum(self._touched[cells], self._filled[cells] * is_read), self._issued[cells]
        if np.count_nonzero(late := touched > fenced):
            row, place = np.argwhere(late)[0]
            warp, headline = (
                int(warps[place]),
                "a wgmma takes a register with no wgmma.fence since its last use",
            )
            raise ordering.race(headline, warp, int(touched[row, place]), ordering.column(Stream.STEPS, warp))
        if np.count_nonzero(
            clash := (self._roles[cells] != roles[:, None]) & (issued > self._complete.take(warps))
        ):
            row, place = np.argwhere(clash)[0]
            raise self._in_flight(int(rows[row]), int(warps[place]), int(issued[row, place]))
        clocks = (
            ordering.release(warps).reshape(-1, WARPS_PER_WARPGROUP, ordering.clocks.shape[1]).max(axis=1)
        )
        self._issued[cells], self._roles[cells], self._filled[cells] = ordering.now, roles[:, None], 0
        for leader, clock in zip(warps[::WARPS_PER_WARPGROUP].tolist(), clocks, strict=True):
            self._issues.setdefault(leader, deque()).append((ordering.now, clock))

    def commit(self, warps: Indices) -> None:
        self._groups.commit(warps)

    def wait(self, warps: Indices, pending: int) -> None:
        """A complete `wgmma` also tells each warp that the other three had come as far as to issue it."""
        ordering, times = self._ordering, self._groups.committed_by(warps, pending)
        self._complete[warps] = np.maximum(self._complete[warps], times)
        ordering.learn(warps, ordering.column(Stream.WGMMA, self._leaders[warps]), times)
        for leader, time in zip(
            *(each[::WARPS_PER_WARPGROUP].tolist() for each in (warps, times)), strict=True
        ):
            issues, last = self._issues.get(leader), None
            while issues and issues[0][0] <= time:
                last = issues.popleft()[1]
            if last is not None:
                ordering.acquire(slice(leader, leader + WARPS_PER_WARPGROUP), last)

    def _in_flight(self, row: int, warp: int, time: int) -> Violation:
        what = "a fragment of A" if self._roles[row, warp] == FRAGMENT_OF_A else "an accumulator"
        is_committed = self._groups.committed_by(np.array([warp]))[0] >= time
        cause = (
            "before the wait for its wgmma" if is_committed else "while its wgmma is in no committed group"
        )
        column = self._ordering.column(Stream.STEPS, warp)
        return self._ordering.race(f"{what} is touched {cause}", warp, time, column)
