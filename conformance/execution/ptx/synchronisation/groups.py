"""Asynchronous operations that a warp commits in groups, and waits for oldest first."""

import numpy as np

from conformance.execution.ptx.synchronisation.ordering import Ordering, Stream
from conformance.execution.ptx.types import Array, Indices

MOST_PENDING_GROUPS = 64


class Groups:
    """Remembers when each warp committed its last groups. A group holds all that was issued before then."""

    def __init__(self, ordering: Ordering, stream: Stream) -> None:
        self._ordering, self._stream = ordering, stream
        self._counts = np.zeros(ordering.grid.warp_count, np.int64)
        self._times = np.zeros((ordering.grid.warp_count, MOST_PENDING_GROUPS), np.int32)

    def commit(self, warps: Indices) -> None:
        counts = self._counts[warps]
        self._times[warps, counts % MOST_PENDING_GROUPS] = self._ordering.tick()
        self._counts[warps] = counts + 1

    def committed_by(self, warps: Indices, skipping: int = 0) -> Array:
        """The time of each warp's last commit, not counting the newest `skipping`. 0 if there is none."""
        return self._times[warps, (self._counts[warps] - 1 - skipping) % MOST_PENDING_GROUPS]

    def wait(self, warps: Indices, pending: int) -> None:
        """All but the newest `pending` groups are now known to be complete."""
        ordering = self._ordering
        ordering.learn(warps, ordering.column(self._stream, warps), self.committed_by(warps, pending))
