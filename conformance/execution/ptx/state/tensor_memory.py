"""Blackwell's tensor memory: for each block, 128 lanes of 512 words, handed out by columns."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from conformance.execution.ptx.synchronisation.history import Access, History
from conformance.execution.ptx.synchronisation.lifetimes import Lifetimes
from conformance.execution.ptx.synchronisation.ordering import Ordering, Stream
from conformance.execution.ptx.types import Array, Indices, Violation
from conformance.verdict import FailureKind

LANES, COLUMNS = 128, 512
# No instruction touches fewer lanes of a column, so races are looked for in cells of this height.
CELL_LANES = 16
_CELLS_PER_COLUMN = LANES // CELL_LANES
# `History` counts in bytes. It takes a cell for one piece of this size.
_CELL = 16
ALL_CELLS = np.arange(_CELLS_PER_COLUMN)


def split_address(address: int) -> tuple[int, int]:
    """Returns its lane and its column."""
    return address >> 16, address & 0xFFFF


class TensorMemory:
    """Holds the words, and checks that every access is to allocated columns and is no race."""

    def __init__(self, ordering: Ordering, lifetimes: Lifetimes) -> None:
        self._ordering, self._lifetimes, self._grid = ordering, lifetimes, ordering.grid
        self.words = defaultdict[int, Array](lambda: np.full((LANES, COLUMNS), 0xFFFFFFFF, np.uint32))
        """By block. What nothing has written is NaN."""
        self._history = History(ordering, _CELLS_PER_COLUMN * COLUMNS * _CELL, _describe_cell)
        self._is_allocated = np.zeros((self._grid.block_count, COLUMNS), np.bool_)
        self._allocations = defaultdict[int, dict[int, tuple[int, int]]](dict)
        """By block and first column, the number of columns and the time."""
        self._largest_allowed = dict[int, int]()

    def room_for(self, block: int, count: int, thread: int) -> int | None:
        """The first column of a free run of that many, if there is one."""
        if count not in (32, 64, 128, 256, 512):
            raise Violation(
                FailureKind.FAULT, f"tensor memory cannot be allocated in {count} columns", thread
            )
        free = ~self._is_allocated[block].reshape(-1, count).any(axis=1)
        return int(free.argmax()) * count if free.any() else None

    def allocate(self, block: int, count: int, thread: int) -> int:
        if count > (allowed := self._largest_allowed.get(block, COLUMNS)):
            when = (
                f"after an allocation of only {allowed}"
                if allowed
                else "after its block gave up the right to"
            )
            raise Violation(
                FailureKind.FAULT, f"a warp allocates {count} columns of tensor memory {when}", thread
            )
        column = self.room_for(block, count, thread)
        assert column is not None
        self._largest_allowed[block] = count
        self._lifetimes.let_stores_outlast(block)
        self._is_allocated[block, column : column + count] = True
        self._allocations[block][column] = count, self._ordering.tick(int(self._grid.warp_of[thread]))
        return column

    def relinquish(self, block: int) -> None:
        self._largest_allowed[block] = 0

    def free(self, block: int, address: int, count: int, thread: int) -> None:
        """Another block may get the columns at once, so this counts as a write to all of them."""
        if self._allocations[block].get(address, (None,))[0] != count:
            headline = (
                f"{count} columns of tensor memory are freed at {address:#x}, and were not allocated so"
            )
            raise Violation(FailureKind.FAULT, headline, thread)
        # The allowance `freeing_awaits_loads` of docs/findings.md.
        ordering, warp = self._ordering, int(self._grid.warp_of[thread])
        issued = ordering.release(warp)[ordering.columns(Stream.STEPS)]
        ordering.learn(warp, ordering.columns(Stream.TENSOR_LOADS), issued)
        self.write(block, ALL_CELLS, np.arange(address, address + count), thread, Stream.WRITES)
        self._is_allocated[block, address : address + count] = False
        del self._allocations[block][address]

    def require_freed(self, block: int) -> None:
        for count, time in self._allocations[block].values():
            headline = (
                f"{self._grid.describe_block(block)} exits with {count} columns of tensor memory allocated"
            )
            against = self._ordering.describe(time, 0, 0)
            raise Violation(FailureKind.FAULT, headline, block * self._grid.block_size, against=against)

    def read(self, block: int, cells: Indices, columns: Indices, thread: int, stream: Stream) -> None:
        """Notes a read of those cells of each column. The caller takes the words."""
        self._note(self._history.read, block, cells, columns, thread, stream)

    def write(self, block: int, cells: Indices, columns: Indices, thread: int, stream: Stream) -> None:
        self._note(self._history.write, block, cells, columns, thread, stream)

    def _note(
        self,
        record: Callable[[Access], int],
        block: int,
        cells: Indices,
        columns: Indices,
        thread: int,
        stream: Stream,
    ) -> None:
        warp, peer, last = (
            int(self._grid.warp_of[thread]),
            block - thread // self._grid.block_size,
            int(columns.max()),
        )
        # A race with the freeing of these columns comes first, since its report names that too.
        if last < COLUMNS:
            indices = (block * _CELLS_PER_COLUMN + cells[:, None]) * COLUMNS + columns
            time = record(Access(indices, _CELL, warp, stream, peer))
            self._lifetimes.use(block, warp, self._ordering.column(stream, warp), time)
        if last >= COLUMNS or not self._is_allocated[block].take(columns).all():
            span = f"columns {int(columns.min())} to {last} of tensor memory"
            headline = f"an access to {span}, which {self._grid.describe_block(block)} has not all allocated"
            raise Violation(FailureKind.OUT_OF_BOUNDS, headline, thread)


def _describe_cell(offset: int) -> str:
    cell, column = divmod(offset // _CELL, COLUMNS)
    return f"column {column} of tensor memory, from lane {cell * CELL_LANES},"
