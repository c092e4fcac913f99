"""Shared memory, which finds races between warps and holds each cp.async back until its wait."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from conformance.buffers import Bytes
from conformance.execution.ptx.grid import Grid
from conformance.execution.ptx.memory import Scratch, units
from conformance.execution.ptx.parser import Statement
from conformance.execution.ptx.types import Array, Indices, Mask, Violation
from conformance.verdict import FailureKind

# A loop with no barrier must not fill the memory. Accesses further apart than this are not compared.
_LONGEST_LOG = 10_000


@dataclass(frozen=True)
class _Access:
    statement: Statement
    size: int
    indices: Indices
    threads: Indices

    def only(self, kept: Mask) -> Self:
        return replace(self, indices=self.indices[kept], threads=self.threads[kept])


@dataclass(frozen=True)
class _Copy:
    access: _Access
    values: Bytes
    groups: Indices
    """For each thread, how many groups it had committed when it issued the copy."""

    def only(self, kept: Mask) -> "_Copy":
        return _Copy(self.access.only(kept), self.values[kept], self.groups[kept])


class _Marks:
    """A small number for each byte of shared memory; 0 where there is none."""

    def __init__(self, size: int) -> None:
        self._units = units(np.zeros(size, np.uint8))

    def set(self, access: _Access, marks: Bytes) -> None:
        """`marks` has one number for each thread, or one for all."""
        target = self._units[access.size]
        target[access.indices] = marks.repeat(access.size).view(target.dtype)

    def get(self, access: _Access) -> Bytes:
        return self._units[access.size].take(access.indices).view(np.uint8).reshape(-1, access.size)


_CLEAR, _SET = np.zeros(1, np.uint8), np.ones(1, np.uint8)


class SharedMemory(Scratch):
    """The shared memory of all blocks, with a log of who touched it since the last barrier.

    The interpreter runs warps in step, so a missing barrier would rarely change a result. The log finds it
    all the same. A `cp.async` lands only at its wait, and until then any access to its target is a race.
    """

    statement: Statement
    """The instruction that is running."""

    def __init__(self, size: int, grid: Grid) -> None:
        super().__init__("shared memory", size, grid.block_of)
        self._grid = grid
        self._warp_marks = grid.warp_of + np.uint8(1)
        self._writers, self._in_flight = _Marks(self.content.size), _Marks(self.content.size)
        self._reads: list[_Access] = []
        self._writes: list[_Access] = []
        self._copies: list[_Copy] = []
        self._committed = np.zeros(grid.size, np.int64)

    def locate(self, addresses: Indices, size: int, threads: Indices, writing: bool) -> Indices:
        access = _Access(self.statement, size, super().locate(addresses, size, threads, writing), threads)
        if self._copies and np.count_nonzero(in_flight := self._in_flight.get(access)):
            headline = f"is {'written' if writing else 'read'} before the wait for the cp.async that fills it"
            raise self._race(access, in_flight, headline, [copy.access for copy in self._copies])
        log = self._writes if writing else self._reads
        log.append(access)
        if len(log) > _LONGEST_LOG:
            self._check_log()
            del log[: _LONGEST_LOG // 2]
        return access.indices

    def copy_later(self, addresses: Indices, values: Bytes, threads: Indices) -> None:
        # The copy may land at any time, so it counts as a write both now and at its wait.
        self.locate(addresses, values.shape[1], threads, writing=True)
        access = self._writes[-1]
        self._in_flight.set(access, _SET)
        self._copies.append(_Copy(access, values, self._committed.take(threads)))

    def commit_copies(self, mask: Mask) -> None:
        self._committed += mask

    def wait_for_copies(self, mask: Mask, pending_groups: int) -> None:
        first_pending = np.where(mask, self._committed - pending_groups, 0)
        copies, self._copies = self._copies, []
        for copy in copies:
            done = copy.groups < first_pending.take(copy.access.threads)
            count = np.count_nonzero(done)
            if count < done.size:
                self._copies.append(copy.only(~done) if count else copy)
            if count:
                landed = copy.only(done) if count < done.size else copy
                self.put(landed.access.indices, landed.values)
                self._in_flight.set(landed.access, _CLEAR)
                self._writes.append(landed.access)

    def synchronise(self, released: Mask | None = None) -> None:
        """At a barrier, for the threads that pass it; None is all."""
        self._check_log()
        for log in (self._reads, self._writes):
            kept = [] if released is None else [access.only(~released.take(access.threads)) for access in log]
            log[:] = [access for access in kept if access.threads.size]

    def _check_log(self) -> None:
        """Two warps race if one writes a byte that the other touches, with no barrier in between."""
        if not self._writes:
            return
        for write in self._writes:
            self._writers.set(write, self._warp_marks.take(write.threads))
        for verb, log in (("written", self._writes), ("read", self._reads)):
            for access in log:
                writers = self._writers.get(access)
                if np.count_nonzero(writers):
                    others = (writers != self._warp_marks.take(access.threads)[:, None]) & (writers != 0)
                    if np.count_nonzero(others):
                        headline = f"is {verb} by one warp and written by another, with no barrier in between"
                        raise self._race(access, others, headline, self._writes, by_another_warp=True)
        for write in self._writes:
            self._writers.set(write, _CLEAR)

    def _race(
        self,
        access: _Access,
        bad_bytes: Array,
        headline: str,
        writes: list[_Access],
        by_another_warp: bool = False,
    ) -> Violation:
        row, column = np.argwhere(bad_bytes)[0]
        position, thread = int(access.indices[row] * access.size + column), int(access.threads[row])
        rivals = (
            f"{write.statement} in {self._grid.describe(other)}"
            for write in writes
            for other in write.threads[write.indices == position // write.size]
            if not by_another_warp or self._grid.warp_of[other] != self._grid.warp_of[thread]
        )
        headline = f"byte {position % self.share:,} of shared memory {headline}"
        return Violation(
            FailureKind.RACE, headline, thread, instruction=str(access.statement), against=next(rivals)
        )
