"""Decides when each cluster of a launch starts, and lets running ones take over those that have not."""

from collections import deque

import numpy as np

from conformance.execution.ptx.grid import Grid
from conformance.execution.ptx.types import Array, Mask

# Enough for the stages of a scheduler's pipeline and of the accumulators to be used again.
_TILES_PER_CLUSTER = 5
# Each round of tiles costs a pass over all threads, so a grid with more than these has only two.
_MANY_THREADS = 1 << 14


class Launcher:
    """Most kernels start whole, so that all their blocks run in step.

    That hides a missing wait for another block, so a `staggered` launch holds back every other cluster. A
    kernel that `cancels` clusters starts with only a few, as on a GPU that is too small for it, and those
    take the tiles of the others. Whatever is held back starts when nothing else can go on.

    A kernel that reads `%smid` counts on no two running blocks having the same. It is given
    `multiprocessors`, and each holds one block at a time.
    """

    def __init__(
        self, grid: Grid, exited: Mask, staggered: bool, cancels: bool, multiprocessors: int | None
    ) -> None:
        self._grid, self._exited = grid, exited.reshape(grid.cluster_count, -1)
        clusters = np.arange(grid.cluster_count)
        self._hands_out = cancels and not staggered
        rounds = (2 if grid.size > _MANY_THREADS else _TILES_PER_CLUSTER) if self._hands_out else 1
        self._at_once = -(-grid.cluster_count // rounds)
        if staggered:
            is_odd = grid.in_odd_cluster().reshape(grid.cluster_count, -1)[:, 0]
            clusters, self._at_once = np.argsort(is_odd, kind="stable"), int(np.count_nonzero(~is_odd))
        self._waiting = deque[int](clusters.tolist())
        self._seated: list[int | None] = [None] * ((multiprocessors or 0) // grid.cluster_size)
        """The cluster that each run of multiprocessors got last."""
        self._seat_of_cluster = np.zeros(grid.cluster_count, np.uint32)

    def start_more(self) -> Mask | None:
        """Returns the threads that start now, if any are left."""
        free = [seat for seat, last in enumerate(self._seated) if last is None or self._exited[last].all()]
        count = min(self._at_once, len(self._waiting), len(free) if self._seated else self._at_once)
        if not count:
            return None
        clusters = [self._waiting.popleft() for _ in range(count)]
        for seat, cluster in zip(free, clusters, strict=False):
            self._seated[seat], self._seat_of_cluster[cluster] = cluster, seat
        starting = np.zeros(self._grid.cluster_count, np.bool_)
        starting[clusters] = True
        return starting.repeat(self._exited.shape[1]) & self._grid.started

    def multiprocessor_of_threads(self) -> Array:
        grid = self._grid
        return np.asarray(
            self._seat_of_cluster[grid.cluster_of] * grid.cluster_size + grid.rank_of, np.uint32
        )

    def cancel(self) -> tuple[int, ...] | None:
        """Takes the next cluster out of the launch, and returns the coordinates of its first block."""
        if not (self._hands_out and self._waiting):
            return None
        cluster = self._waiting.popleft()
        self._exited[cluster] = True
        return self._grid.coordinates("ctaid", cluster * self._exited.shape[1])
