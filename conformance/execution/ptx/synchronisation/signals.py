"""The order that atomic accesses to shared memory give, as in a lock, a flag or a barrier built from them."""

from typing import NamedTuple

import numpy as np

from conformance.execution.ptx.synchronisation.ordering import Clock, Ordering, joined
from conformance.execution.ptx.types import Indices


class Atomicity(NamedTuple):
    """What an `atom`, a `red`, or a load or store with a memory order does."""

    reads: bool
    """Whether the thread gets the value. A `red` does not."""
    writes: bool
    acquires: bool
    releases: bool

    @classmethod
    def of(cls, modifiers: str, reads: bool, writes: bool) -> "Atomicity":
        both = ".acq_rel" in modifiers
        return cls(reads, writes, both or ".acquire" in modifiers, both or ".release" in modifiers)


class Signals:
    """A clock for each place in shared memory, with all that atomic writes to it have published.

    A write publishes what its warp knows if it releases, and otherwise what the warp knew at its last fence.
    A read learns that at once if it acquires, and otherwise at the warp's next fence.
    """

    def __init__(self, ordering: Ordering) -> None:
        self._ordering = ordering
        self._published: dict[int, Clock] = {}

    def exchange(self, places: Indices, warps: Indices, kind: Atomicity) -> None:
        """The warps take their turns in the order of their numbers, as their threads do."""
        ordering = self._ordering
        publishes = (kind.releases or ordering.has_fenced(warps)) & np.full(warps.size, kind.writes)
        if not (self._published or publishes.any()):
            return
        matters = np.isin(places, [*self._published, *np.unique(places[publishes]).tolist()])
        turns = np.unique(np.stack([warps, places, publishes], axis=1)[matters], axis=0)
        for warp, place, is_publishing in turns.tolist():
            known = self._published.get(place)
            if kind.reads and known is not None:
                (ordering.acquire if kind.acquires else ordering.acquire_at_next_fence)(warp, known)
            if is_publishing:
                clock = ordering.release(warp) if kind.releases else ordering.release_relaxed(warp, False)
                self._published[place] = joined(known, clock)
