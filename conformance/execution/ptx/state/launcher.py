"""Decides when each cluster of a launch starts, and lets running ones take over those that have not."""

from collections import deque

import numpy as np

from conformance.execution.ptx.grid import Grid
from conformance.execution.ptx.types import Mask

# Enough for the stages of a scheduler's pipeline and of the accumulators to be used again.
_TILES_PER_CLUSTER = 5
# Each round of tiles costs a pass over all threads, so a grid with more than these has only two.
_MANY_THREADS = 1 << 14


class Launcher:
    """Most kernels start whole, so that all their blocks run in step.

    That hides a missing wait for another block, so a `staggered` launch holds back every other cluster. A
    kernel that `cancels` clusters starts with only a few, as on a GPU that is too small for it, and those
    take the tiles of the others. Whatever is held back starts when nothing else can go on.
    """

    def __init__(self, grid: Grid, exited: Mask, staggered: bool, cancels: bool) -> None:
        self._grid, self._exited = grid, exited.reshape(grid.cluster_count, -1)
        clusters = np.arange(grid.cluster_count)
        self._hands_out = cancels and not staggered
        rounds = (2 if grid.size > _MANY_THREADS else _TILES_PER_CLUSTER) if self._hands_out else 1
        self._at_once = -(-grid.cluster_count // rounds)
        if staggered:
            is_odd = grid.in_odd_cluster().reshape(grid.cluster_count, -1)[:, 0]
            clusters, self._at_once = np.argsort(is_odd, kind="stable"), int(np.count_nonzero(~is_odd))
        self._waiting = deque[int](clusters.tolist())

    def start_more(self) -> Mask | None:
        """Returns the threads that start now, if any are left."""
        if not self._waiting:
            return None
        starting = np.zeros(self._grid.cluster_count, np.bool_)
        starting[[self._waiting.popleft() for _ in range(min(self._at_once, len(self._waiting)))]] = True
        return starting.repeat(self._exited.shape[1]) & self._grid.started

    def cancel(self) -> tuple[int, ...] | None:
        """Takes the next cluster out of the launch, and returns the coordinates of its first block."""
        if not (self._hands_out and self._waiting):
            return None
        cluster = self._waiting.popleft()
        self._exited[cluster] = True
        return self._grid.coordinates("ctaid", cluster * self._exited.shape[1])
