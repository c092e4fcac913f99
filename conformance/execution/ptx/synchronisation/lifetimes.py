"""Checks that a block lives for as long as others, or its own asynchronous work, use its memory."""

from collections import defaultdict

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.synchronisation.ordering import Ordering, Stream, knows
from conformance.execution.ptx.types import Indices, Violation
from conformance.verdict import FailureKind


class Lifetimes:
    """Knows which blocks have exited, and which uses each of the others must outlast.

    It is not enough that a use came first in this run. Some warp of the block must know of it when the last
    one exits.
    """

    def __init__(self, ordering: Ordering) -> None:
        self._ordering, self._grid = ordering, ordering.grid
        self._exits: dict[int, int] = {}
        """The time at which each block exited."""
        self._uses = defaultdict[int, dict[int, int]](dict)
        """By block, the time of the last use by each agent."""
        self._outlasted = set[int]()

    def use(self, block: int, warp: int, column: int, time: int) -> None:
        """`warp` has set off an action on the block's memory. It is that of the agent `column` at `time`."""
        ordering, grid = self._ordering, self._grid
        if block in self._exits:
            headline = f"the memory of {grid.describe_block(block)} is used after that block has exited"
            raise ordering.race(headline, warp, self._exits[block], 0)
        self._uses[block][column] = time

    def let_stores_outlast(self, block: int) -> None:
        """The allowance `stores_outlast_the_block` of docs/findings.md."""
        self._outlasted.add(block)

    def require_started(self, block: int, warp: int) -> None:
        first = self._ordering.column(Stream.STEPS, block * self._grid.warps_per_block)
        if not self._ordering.clocks[warp, first : first + self._grid.warps_per_block].any():
            owner = self._grid.describe_block(block)
            headline = f"the memory of {owner} is used before that block is known to have started"
            raise Violation(FailureKind.RACE, headline, warp * WARP_SIZE, is_of_warp=True)

    def end(self, blocks: Indices, last_warps: Indices) -> None:
        ordering, grid = self._ordering, self._grid
        for block, warp in zip(blocks.tolist(), last_warps.tolist(), strict=True):
            self._exits[block] = ordering.tick(warp)
            if not (uses := self._uses.pop(block, None)):
                continue
            warps = block * grid.warps_per_block + np.arange(grid.warps_per_block)
            clock = ordering.release(warps).max(axis=0)
            for column, time in uses.items():
                is_allowed = block in self._outlasted and ordering.stream_of(column) is Stream.BULK_STORES
                if not (is_allowed or knows(clock, column, time)):
                    headline = f"{grid.describe_block(block)} exits while its memory may still be in use"
                    raise ordering.race(headline, warp, time, column)
