"""The happens-before relation of one launch, kept as a vector clock for each warp."""

from enum import IntEnum
from typing import Any

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.grid import Grid
from conformance.execution.ptx.syntax.instruction import Instruction
from conformance.execution.ptx.types import Array, Indices, Mask, Violation
from conformance.verdict import FailureKind

Clock = Array
"""For each agent of a cluster, the time up to which its actions are known to have happened."""
Warps = Any
"""The number of one warp, or an array of them."""

_ALWAYS = np.iinfo(np.int32).max


class Stream(IntEnum):
    """The kinds of action of one warp. Synchronisation may publish one kind and not another."""

    STEPS = 0
    """How far the warp has come, whatever has become of its accesses."""
    READS = 1
    WRITES = 2
    INITS = 3
    """mbarrier.init"""
    COPIES = 4
    """cp.async"""
    FENCED_WRITES = 5
    FENCED_COPIES = 6
    """The writes and copies once more, as far as a proxy fence has shown them to asynchronous hardware."""
    BULK_STORES = 7
    WGMMA = 8
    """Only the first warp of a warpgroup has any."""
    TENSOR_CORE = 9
    """tcgen05.mma and tcgen05.cp"""
    TENSOR_LOADS = 10
    TENSOR_STORES = 11


# A warp always knows its own actions of the streams before this one. For the others it must wait.
_FIRST_ASYNCHRONOUS = Stream.COPIES
AFTER_A_PROXY_FENCE: dict[Stream | None, Stream] = {
    Stream.WRITES: Stream.FENCED_WRITES,
    Stream.COPIES: Stream.FENCED_COPIES,
}


class Ordering:
    """Says what each warp knows to have happened, from the synchronisation that it has gone through.

    An *agent* is one stream of one warp, or a barrier, which stands for the copies that complete on it. Every
    action gets the next tick of one counter as its time. A warp's clock has a column for each agent of its
    cluster, and an action happens before the warp's next one if the clock has reached its time. Only
    synchronisation advances a clock. So whether two accesses are ordered does not depend on which of them
    the interpreter ran first, and data can move at once although the hardware would move it later.

    The lanes of a warp count as one.
    """

    instruction: Instruction
    """The one that is running."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.stream_columns = len(Stream) * grid.warps_per_cluster
        self.clocks = np.zeros((grid.warp_count, self.stream_columns), np.int32)
        warps = np.arange(grid.warp_count)[:, None]
        self.clocks[warps, self.column(np.arange(_FIRST_ASYNCHRONOUS), warps)] = _ALWAYS
        self._set_aside = np.zeros((2, *self.clocks.shape), np.int32)
        """What each warp knew at its last fence: of any scope, and of one that spans the cluster."""
        self._awaiting_fence: dict[int, Clock] = {}
        """By warp, what its relaxed atomics have seen."""
        self._columns_taken = [self.stream_columns] * grid.cluster_count
        self._actions: list[tuple[Instruction, int | None]] = []
        self.settled: dict[Stream | None, int] = {}
        """For some streams, a time up to which every warp knows all of them. It only saves checks."""

    @property
    def now(self) -> int:
        return len(self._actions)

    def tick(self, warp: int | None = None) -> int:
        """The time of a new action. `warp` is needed to describe it only if its agent is a barrier."""
        self._actions.append((self.instruction, warp))
        return len(self._actions)

    def column(self, stream: Any, warps: Warps) -> Any:
        per_cluster = self.grid.warps_per_cluster
        return stream * per_cluster + warps % per_cluster

    def columns(self, stream: Stream) -> slice:
        return slice(self.column(stream, 0), self.column(stream + 1, 0))

    def stream_of(self, column: int) -> Stream | None:
        """None for a barrier."""
        return Stream(column // self.grid.warps_per_cluster) if column < self.stream_columns else None

    def new_agent(self, block: int) -> int:
        """Returns the column for a barrier. Clocks that were taken before may be narrower afterwards."""
        cluster = block // self.grid.cluster_size
        column = self._columns_taken[cluster]
        self._columns_taken[cluster] += 1
        if column == self.clocks.shape[1]:
            self.clocks = np.pad(self.clocks, ((0, 0), (0, 32 * self.grid.cluster_size)))
        return column

    def release(self, warps: Warps) -> Clock:
        """What the warps know and have done, to be handed to others. There is a clock for each."""
        clocks: Clock = np.minimum(self.clocks[warps], self.tick())
        return clocks

    def release_relaxed(self, warp: int, to_other_blocks: bool = True) -> Clock:
        """It holds the warp's progress, and of its accesses only what a fence has set aside."""
        clock, steps = np.zeros(self.clocks.shape[1], np.int32), self.columns(Stream.STEPS)
        fenced = self._set_aside[int(to_other_blocks), warp]
        clock[: fenced.size] = fenced
        clock[steps] = self.release(warp)[steps]
        return clock

    def acquire(self, warps: Warps, clock: Clock) -> None:
        known = warps, slice(clock.shape[-1])
        self.clocks[known] = np.maximum(self.clocks[known], clock)

    def acquire_at_next_fence(self, warp: int, clock: Clock) -> None:
        self._awaiting_fence[warp] = joined(self._awaiting_fence.get(warp), clock)

    def has_fenced(self, warps: Indices) -> Mask:
        fenced: Mask = self._set_aside[0, warps, self.column(Stream.STEPS, warps)] > 0
        return fenced

    def learn(self, warps: Warps, columns: Any, times: Any) -> None:
        self.clocks[warps, columns] = np.maximum(self.clocks[warps, columns], times)

    def synchronise_blocks(self, blocks: Indices) -> None:
        """Every warp of each block learns what the others know."""
        grid, now = self.grid, self.tick()
        by_block = self.clocks.reshape(grid.block_count, grid.warps_per_block, -1)
        clocks = by_block[blocks]
        common = np.minimum(clocks.max(axis=1, keepdims=True), now)
        by_block[blocks] = np.maximum(clocks, common)
        if blocks.size == grid.cluster_count == grid.block_count:
            copies = int(common[..., self.columns(Stream.COPIES)].min())
            self.settled = {Stream.READS: now, Stream.WRITES: now, Stream.COPIES: copies}

    def fence(self, warps: Indices, within_block: bool) -> None:
        """Acquires what relaxed atomics have seen, and sets aside what a later relaxed one publishes."""
        for warp in self._awaiting_fence.keys() & warps.tolist() if self._awaiting_fence else ():
            self.acquire(warp, self._awaiting_fence.pop(warp))
        self._set_aside[: 1 if within_block else 2, warps] = self.release(warps)[:, : self.stream_columns]

    def fence_initialisations(self, warps: Indices) -> None:
        self._set_aside[:, warps, self.column(Stream.INITS, warps)] = self.tick()

    def fence_proxies(self, warps: Indices) -> None:
        """Shows the writes that the warps know of to the asynchronous hardware."""
        now = self.tick()
        for written in (Stream.WRITES, Stream.COPIES):
            fenced = AFTER_A_PROXY_FENCE[written]
            self.learn(
                warps, self.columns(fenced), np.minimum(self.clocks[warps, self.columns(written)], now)
            )

    def describe(self, time: int, column: int, near: int) -> str:
        """Names an action for a report. `near` is any warp of its cluster."""
        (instruction, warp), per_cluster = self._actions[time - 1], self.grid.warps_per_cluster
        if warp is None:
            warp = near - near % per_cluster + column % per_cluster
        return f"{instruction} in {self.grid.describe_warp(warp)}, at {instruction.place}"

    def race(self, headline: str, warp: int, time: int, column: int) -> Violation:
        """The report that what `warp` does now is not ordered after an earlier action."""
        against = self.describe(time, column, warp)
        return Violation(FailureKind.RACE, headline, warp * WARP_SIZE, is_of_warp=True, against=against)


def joined(first: Clock | None, second: Clock) -> Clock:
    """A new clock that knows what either does."""
    if first is None:
        return second.copy()
    wide, narrow = (first, second) if first.size >= second.size else (second, first)
    result = wide.copy()
    np.maximum(result[: narrow.size], narrow, out=result[: narrow.size])
    return result


def knows(clock: Clock, column: int, time: int) -> bool:
    return column < clock.size and bool(clock[column] >= time)
