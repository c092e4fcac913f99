"""The last accesses to each piece of a memory, against which every new one is checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from conformance.execution.ptx.grid import WARPS_PER_WARPGROUP
from conformance.execution.ptx.synchronisation.ordering import AFTER_A_PROXY_FENCE, Ordering, Stream, Warps
from conformance.execution.ptx.types import Array, Indices, Violation

_WIDEST = 16
# A write is remembered as its time above these bits, and its agent's column in them.
_COLUMN_BITS = 24
_COLUMN_MASK = (1 << _COLUMN_BITS) - 1
_GENERIC_PROXY = (Stream.READS, Stream.WRITES, Stream.COPIES)

_UNFINISHED_WRITES = {
    Stream.COPIES: "before the wait for the cp.async that fills it",
    Stream.TENSOR_CORE: "before the tcgen05 instruction that writes it is known to be complete",
    Stream.TENSOR_STORES: "before the wait for the tcgen05.st that writes it",
    None: "before the copy that fills it is known to be complete",
}
_UNFINISHED_READS: dict[Stream | None, str] = {
    Stream.BULK_STORES: "while a bulk copy may still read it",
    Stream.WGMMA: "while a wgmma may still read it",
    Stream.TENSOR_CORE: "while a tcgen05 instruction may still read it",
    Stream.TENSOR_LOADS: "while a tcgen05.ld may still read it",
}


class Access(NamedTuple):
    """Aligned pieces of one size that one instruction reads or writes."""

    indices: Indices
    """Among the pieces of that size in the memory of all blocks."""
    size: int
    warps: Warps
    """Who touches each piece. It broadcasts against `indices`."""
    stream: Stream | None
    """None for a copy that completes on a barrier."""
    peer: int = 0
    """The block that owns the memory, less the block of the warps."""
    barrier: int = 0
    """The column of that barrier."""


@dataclass
class _Plane:
    """The accesses of one size and kind. Keeping sizes apart makes a wide access one element."""

    size: int
    stream: Stream | None
    entries: Array
    """For plain writes, the last one to each piece. Otherwise the time of the last by each possible agent."""
    touched: Array | None
    """For pieces of 1 or 2 bytes, which of the widest pieces hold any entry."""
    readers: Array | None = None
    """The column of each possible reader, by the block that owns the memory."""
    latest: int = 0


class History:
    """Finds races in one kind of memory: two accesses to a byte, one a write, with neither before the other.

    It keeps the last write to each piece and the last read by each agent. That is enough, because whatever
    they replaced was checked to come before them. Atomic accesses need no order among themselves, so the
    last of each agent is kept for them too.
    """

    def __init__(self, ordering: Ordering, bytes_per_block: int, describe: Callable[[int], str]) -> None:
        """`describe` names the place of a byte in the memory of one block."""
        self._ordering, self._grid = ordering, ordering.grid
        self._share, self._describe = bytes_per_block, describe
        self._writes: dict[object, _Plane] = {}
        self._reads: dict[object, _Plane] = {}
        self._atomic_reads: dict[object, _Plane] = {}
        self._atomic_writes: dict[object, _Plane] = {}

    def read(self, access: Access) -> int:
        """Checks and remembers the access, and returns its time."""
        self._check_against_writes(access, "read")
        if self._atomic_writes:
            self._check_against_each_agent(self._atomic_writes, access, "read")
        return self._remember_by_agent(self._reads, access)

    def atomic(self, access: Access) -> int:
        """Its stream says whether it writes."""
        writes = access.stream is Stream.WRITES
        self._check_against_writes(access, "atomically updated" if writes else "read")
        if writes:
            self._check_against_each_agent(self._reads, access, "atomically updated")
        return self._remember_by_agent(self._atomic_writes if writes else self._atomic_reads, access)

    def _remember_by_agent(self, planes: dict[object, _Plane], access: Access) -> int:
        plane, slots = self._plane_by_agent(planes, access)
        if access.stream is Stream.WGMMA:
            # The four warps have been checked one by one, and count as one reader.
            slots = slots[:, :1]
        plane.entries.reshape(-1)[access.indices * plane.entries.shape[1] + slots] = self._note(plane, access)
        return plane.latest

    def write(self, access: Access) -> int:
        self._check_against_writes(access, "written")
        for planes in (self._reads, self._atomic_reads, self._atomic_writes):
            if planes:
                self._check_against_each_agent(planes, access, "written")
        ordering = self._ordering
        if (key := (access.size, access.stream)) not in self._writes:
            self._writes[key] = self._new_plane(access, (), np.int64)
        plane = self._writes[key]
        columns = access.barrier if access.stream is None else ordering.column(access.stream, access.warps)
        plane.entries[access.indices] = stamps = self._note(plane, access) << _COLUMN_BITS | columns
        if isinstance(stamps, np.ndarray):
            # Of two warps that write one piece in this very instruction, only one has left its stamp.
            kept = plane.entries.take(access.indices)
            if np.count_nonzero(lost := kept != stamps):
                raise self._race(access, "written", lost, kept >> _COLUMN_BITS, kept & _COLUMN_MASK, True)
        return plane.latest

    def _check_against_writes(self, access: Access, verb: str) -> None:
        ordering, is_generic = self._ordering, access.stream in _GENERIC_PROXY
        for plane in self._writes.values():
            fenced = None if is_generic else AFTER_A_PROXY_FENCE.get(plane.stream)
            settled = 0 if fenced else ordering.settled.get(plane.stream, 0)
            stamps = self._entries_under(plane, access) if plane.latest > settled else None
            if stamps is None or int(stamps.max()) >> _COLUMN_BITS <= settled:
                continue
            pieces = _split(access, plane.size)
            times, columns = stamps >> _COLUMN_BITS, stamps & _COLUMN_MASK
            self._require_known(pieces, verb, times, columns, True)
            if fenced:
                self._require_fenced(pieces, verb, times, columns, fenced)

    def _check_against_each_agent(self, planes: dict[object, _Plane], access: Access, verb: str) -> None:
        """By the allowance `reads_need_no_proxy_fence` of docs/findings.md, order is enough after a read."""
        of_writes = planes is self._atomic_writes
        needs_fence = of_writes and access.stream not in _GENERIC_PROXY
        for plane in planes.values():
            settled = 0 if needs_fence else self._ordering.settled.get(plane.stream, 0)
            times = self._entries_under(plane, access) if plane.latest > settled else None
            if times is not None and times.max() > settled:
                pieces = _split(access, plane.size)
                assert plane.readers is not None
                blocks = pieces.warps // self._grid.warps_per_block + pieces.peer
                columns, pieces = plane.readers.take(blocks, axis=0), _with_another_axis(pieces)
                self._require_known(pieces, verb, times, columns, of_writes)
                if needs_fence:
                    self._require_fenced(pieces, verb, times, columns, Stream.FENCED_WRITES)

    def _require_fenced(
        self, access: Access, verb: str, times: Array, columns: Array, fenced: Stream
    ) -> None:
        if np.count_nonzero(unfenced := times > self._known(access, self._ordering.column(fenced, columns))):
            cause = "by asynchronous hardware, with no fence.proxy.async since a thread wrote it"
            raise self._race(access, verb, unfenced, times, columns, True, cause)

    def _require_known(
        self, access: Access, verb: str, times: Array, columns: Array, of_writes: bool
    ) -> None:
        unknown = times > self._known(access, columns)
        if access.stream is Stream.TENSOR_CORE:
            # The allowance `tensor_core_in_order` of docs/findings.md.
            unknown &= columns != self._ordering.column(Stream.TENSOR_CORE, access.warps)
        if np.count_nonzero(unknown):
            raise self._race(access, verb, unknown, times, columns, of_writes)

    def _known(self, access: Access, columns: Array) -> Array:
        clocks = self._ordering.clocks
        known: Array = clocks.take(access.warps * clocks.shape[1] + columns)
        return known

    def _entries_under(self, plane: _Plane, access: Access) -> Array | None:
        """The plane's entries for each piece of the access. One that spans several gets another axis."""
        if plane.size == access.size:
            return plane.entries.take(access.indices, axis=0)
        if plane.size > access.size:
            return plane.entries.take(access.indices // (plane.size // access.size), axis=0)
        if (
            plane.touched is not None
            and not plane.touched.take(access.indices // (_WIDEST // access.size)).any()
        ):
            return None
        grouped = plane.entries.reshape(-1, access.size // plane.size, *plane.entries.shape[1:])
        return grouped.take(access.indices, axis=0)

    def _plane_by_agent(self, planes: dict[object, _Plane], access: Access) -> tuple[_Plane, Warps]:
        """Also returns the place of each warp among the plane's readers."""
        grid, places = self._grid, access.warps % self._grid.warps_per_block
        if isinstance(places, int):
            readers, slots = range(places, places + 1), 0
        elif access.stream is Stream.WGMMA:
            readers, slots = (
                range(0, grid.warps_per_block, WARPS_PER_WARPGROUP),
                places // WARPS_PER_WARPGROUP,
            )
        else:
            readers, slots = range(grid.warps_per_block), places
        if (key := (access.size, access.stream, access.peer, readers)) not in planes:
            plane = planes[key] = self._new_plane(access, (len(readers),), np.int32)
            first_warps = (np.arange(grid.block_count)[:, None] - access.peer) * grid.warps_per_block
            plane.readers = self._ordering.column(access.stream, first_warps + readers)
        return planes[key], slots

    def _new_plane(self, access: Access, per_piece: tuple[int, ...], dtype: type) -> _Plane:
        total = self._share * self._grid.block_count
        touched = np.zeros(total // _WIDEST, np.bool_) if access.size < 4 else None
        entries: Array = np.zeros((total // access.size, *per_piece), dtype)
        return _Plane(access.size, access.stream, entries, touched)

    def _note(self, plane: _Plane, access: Access) -> int:
        if plane.touched is not None:
            plane.touched[access.indices // (_WIDEST // access.size)] = True
        plane.latest = self._ordering.tick(access.warps if access.stream is None else None)
        return plane.latest

    def _race(
        self,
        access: Access,
        verb: str,
        bad: Array,
        times: Array,
        columns: Array,
        of_write: bool,
        cause: str = "",
    ) -> Violation:
        first = np.unravel_index(bad.argmax(), bad.shape)
        index, warp, time, column = (
            int(np.broadcast_to(each, bad.shape)[first])
            for each in (access.indices, access.warps, times, columns)
        )
        stream = self._ordering.stream_of(column)
        # Only the warp that copies can wait, so for any other the missing link may be the barrier after it.
        if not cause and stream is Stream.COPIES and column != self._ordering.column(stream, warp):
            cause = "before the wait for another warp's cp.async, or with no barrier in between"
        cause = cause or (_UNFINISHED_WRITES if of_write else _UNFINISHED_READS).get(
            stream,
            f"by one warp and {'written' if of_write else 'read'} by another, with no barrier in between",
        )
        place = self._describe(index * access.size % self._share)
        return self._ordering.race(f"{place} is {verb} {cause}", warp, time, column)


def _with_another_axis(access: Access) -> Access:
    return access._replace(indices=access.indices[..., None], warps=np.asarray(access.warps)[..., None])


def _split(access: Access, size: int) -> Access:
    """The same access in pieces of at most that size, to match what `_entries_under` returns."""
    if access.size <= size:
        return access
    parts, wider = access.size // size, _with_another_axis(access)
    return wider._replace(indices=wider.indices * parts + np.arange(parts), size=size)
