"""The hardware's barriers: for a whole block, for a given number of its threads, and for a cluster."""

from dataclasses import dataclass, field

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.synchronisation.ordering import Clock, Ordering, Stream, joined
from conformance.execution.ptx.types import Array, Indices, Mask, Violation, not_implemented
from conformance.verdict import FailureKind

_BARRIERS_PER_BLOCK = 16


@dataclass
class _Counted:
    """One barrier of one block, as used with a count of threads."""

    column: int
    arrived: Mask
    waiting: Mask
    count: int = 0
    clock: Clock | None = None
    arrivals: list[tuple[int, int]] = field(default_factory=list)
    """The time and agent of each."""
    earlier_arrivals: list[tuple[int, int]] = field(default_factory=list)
    ended: int = 0


class BlockBarriers:
    """`bar.sync`, `bar.arrive` and `bar.red`. A warp arrives when all its lanes that have not exited do."""

    def __init__(self, ordering: Ordering, exited: Mask) -> None:
        """`exited` is kept up to date by the caller."""
        self._ordering, self._grid, self._exited = ordering, ordering.grid, exited
        self.blocked = np.zeros(self._grid.size, np.bool_)
        self._at_whole: dict[int, Mask] = {}
        """By barrier, the threads that wait there for their whole block."""
        self._counted: dict[tuple[int, int], _Counted] = {}
        self._votes = np.zeros(self._grid.size, np.bool_)
        self._tallies: Array | None = None

    def synchronise(self, number: int, mask: Mask, votes: Array | None = None) -> None:
        """The threads wait for all others of their block."""
        self._require_exists(number, mask)
        self.blocked |= mask
        if votes is not None:
            np.copyto(self._votes, votes, where=mask)
            self._tallies = (
                np.zeros((2, self._grid.block_count), np.uint32) if self._tallies is None else self._tallies
            )
        self._at_whole[number] = self._at_whole[number] | mask if number in self._at_whole else mask
        self._release_whole(number)

    def tallies(self) -> tuple[Array, Array]:
        """For each thread, how many of its block voted yes at the last barrier, and how many took part."""
        assert self._tallies is not None
        yes, voters = self._tallies.repeat(self._grid.block_size, axis=1)
        return yes, voters

    def arrive(self, number: int, count: int, mask: Mask, waits: bool) -> None:
        """The threads are among `count` that the barrier needs."""
        ordering, grid = self._ordering, self._grid
        self._require_exists(number, mask)
        if count % WARP_SIZE or not 0 < count <= grid.block_size:
            headline = (
                f"a barrier for {count} threads, in a block of {grid.block_size} with warps of {WARP_SIZE}"
            )
            raise Violation(FailureKind.FAULT, headline, int(mask.argmax()))
        if waits:
            self.blocked |= mask
        by_block = mask.reshape(grid.block_count, -1)
        for block in np.flatnonzero(by_block.any(axis=1)).tolist():
            if (block, number) not in self._counted:
                self._counted[block, number] = _Counted(
                    ordering.new_agent(block), *np.zeros((2, grid.block_size), np.bool_)
                )
            barrier = self._counted[block, number]
            if waits:
                barrier.waiting |= by_block[block]
            self._arrive(barrier, block, number, count, by_block[block])

    def note_exits(self) -> None:
        for number in list(self._at_whole):
            self._release_whole(number)
        for (block, _), barrier in self._counted.items():
            if barrier.arrivals:
                self._release_counted(barrier, block)

    def describe_wait(self, number: int, thread: int) -> str:
        block = thread // self._grid.block_size
        at_whole = self._at_whole.get(number, np.zeros_like(self.blocked)).reshape(
            self._grid.block_count, -1
        )[block]
        barrier = self._counted.get((block, number))
        if not (barrier and barrier.arrivals):
            return f"barrier {number}, which has {at_whole.sum()} of the block's threads"
        if at_whole.any():
            raise not_implemented(f"barrier {number} both with and without a count of threads at once")
        return f"barrier {number}, which has {barrier.arrived.sum()} of {barrier.count} threads"

    def _release_whole(self, number: int) -> None:
        grid, arrived = self._grid, self._at_whole[number]
        by_block = arrived.reshape(grid.block_count, -1)
        complete = (arrived | self._exited).reshape(grid.block_count, -1).all(axis=1, keepdims=True)
        blocks = np.flatnonzero(complete)
        if not blocks.size:
            return
        self._ordering.synchronise_blocks(blocks)
        if self._tallies is not None:
            voted = blocks[by_block[blocks].any(axis=1)]
            for row, flags in enumerate((self._votes & arrived, arrived)):
                self._tallies[row, voted] = flags.reshape(grid.block_count, -1)[voted].sum(axis=1)
        self.blocked.reshape(grid.block_count, -1)[blocks] = False
        left = (by_block & ~complete).ravel()
        if np.count_nonzero(left):
            self._at_whole[number] = left
        else:
            del self._at_whole[number]

    def _arrive(self, barrier: _Counted, block: int, number: int, count: int, mask: Mask) -> None:
        ordering = self._ordering
        warps = self._warps(block, mask)
        first = int(warps[0])
        if barrier.arrivals and (count != barrier.count or np.count_nonzero(barrier.arrived & mask)):
            what = (
                "twice" if count == barrier.count else f"for {count} threads, and another for {barrier.count}"
            )
            raise ordering.race(f"a warp arrives at barrier {number} {what}", first, *barrier.arrivals[-1])
        for warp in warps[ordering.clocks[warps, barrier.column] < barrier.ended].tolist():
            for time, column in barrier.earlier_arrivals:
                if ordering.clocks[warp, column] < time:
                    headline = f"a warp arrives at barrier {number} while its last use may still be open"
                    raise ordering.race(headline, warp, time, column)
        barrier.count = count
        barrier.arrived |= mask
        barrier.clock = joined(barrier.clock, ordering.release(warps).max(axis=0))
        barrier.arrivals += [
            (ordering.now, column) for column in ordering.column(Stream.STEPS, warps).tolist()
        ]
        if len({column for _, column in barrier.arrivals}) * WARP_SIZE > count:
            headline = (
                f"more than {count} threads arrive at barrier {number}, so any of them may be left over"
            )
            raise ordering.race(headline, int(warps[-1]), *barrier.arrivals[0])
        self._release_counted(barrier, block)

    def _release_counted(self, barrier: _Counted, block: int) -> None:
        threads = slice(block * self._grid.block_size, (block + 1) * self._grid.block_size)
        by_warp = barrier.arrived.reshape(-1, WARP_SIZE)
        whole = (by_warp | self._exited[threads].reshape(-1, WARP_SIZE)).all(axis=1) & by_warp.any(axis=1)
        if np.count_nonzero(whole) * WARP_SIZE < barrier.count:
            return
        clock = joined(barrier.clock, np.zeros(barrier.column + 1, np.int32))
        clock[barrier.column] = barrier.ended = self._ordering.tick()
        self._ordering.acquire(self._warps(block, barrier.waiting), clock)
        self.blocked[threads] &= ~barrier.waiting
        barrier.arrived[:] = barrier.waiting[:] = False
        barrier.clock, barrier.earlier_arrivals, barrier.arrivals = None, barrier.arrivals, []

    def _warps(self, block: int, mask: Mask) -> Indices:
        return np.flatnonzero(mask.reshape(-1, WARP_SIZE).any(axis=1)) + block * self._grid.warps_per_block

    @staticmethod
    def _require_exists(number: int, mask: Mask) -> None:
        if number >= _BARRIERS_PER_BLOCK:
            headline = f"there is no barrier {number}: a block has {_BARRIERS_PER_BLOCK}"
            raise Violation(FailureKind.FAULT, headline, int(mask.argmax()))


class ClusterBarrier:
    """`barrier.cluster`, whose arrival and wait are two instructions."""

    def __init__(self, ordering: Ordering, exited: Mask) -> None:
        self._ordering, self._grid, self._exited = ordering, ordering.grid, exited
        self._arrived = np.zeros(self._grid.size, np.bool_)
        self.may_pass = np.zeros(self._grid.size, np.bool_)
        """The threads whose last arrival has been matched by all others, and that have not waited since."""
        self._gathering: dict[int, Clock] = {}
        self._complete: dict[int, Clock] = {}

    def arrive(self, mask: Mask, warps: Indices, relaxed: bool) -> None:
        ordering = self._ordering
        if np.count_nonzero(twice := mask & (self._arrived | self.may_pass)):
            headline = "a thread arrives at the cluster's barrier twice, with no wait in between"
            raise Violation(FailureKind.FAULT, headline, int(twice.argmax()))
        self._arrived |= mask
        for warp in warps.tolist():
            cluster = warp // self._grid.warps_per_cluster
            clock = ordering.release_relaxed(warp) if relaxed else ordering.release(warp)
            self._gathering[cluster] = joined(self._gathering.get(cluster), clock)
        self.note_exits()

    def pass_through(self, mask: Mask, warps: Indices) -> None:
        self.may_pass &= ~mask
        for warp in warps.tolist():
            self._ordering.acquire(warp, self._complete[warp // self._grid.warps_per_cluster])

    def note_exits(self) -> None:
        if not self._gathering:
            return
        arrived, may_pass, exited = (
            each.reshape(self._grid.cluster_count, -1)
            for each in (self._arrived, self.may_pass, self._exited)
        )
        for cluster in np.flatnonzero((arrived | exited).all(axis=1)).tolist():
            if cluster in self._gathering:
                self._complete[cluster] = self._gathering.pop(cluster)
                may_pass[cluster], arrived[cluster] = arrived[cluster], False

    def describe_wait(self, thread: int) -> str:
        cluster = self._grid.cluster_of == self._grid.cluster_of[thread]
        missing = np.count_nonzero(cluster & ~self._arrived & ~self._exited)
        return f"the cluster's barrier, which lacks {missing} threads"
