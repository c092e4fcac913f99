"""The shared memory of all blocks, whose every access is checked for races."""

from functools import cached_property

import numpy as np

from conformance.buffers import Bytes
from conformance.execution.ptx.state.memory import WIDEST_ACCESS, Scratch
from conformance.execution.ptx.state.operands import FIRST_ADDRESS
from conformance.execution.ptx.synchronisation.history import Access, History
from conformance.execution.ptx.synchronisation.lifetimes import Lifetimes
from conformance.execution.ptx.synchronisation.mbarriers import Mbarrier
from conformance.execution.ptx.synchronisation.ordering import Ordering, Stream
from conformance.execution.ptx.synchronisation.signals import Atomicity, Signals
from conformance.execution.ptx.types import Array, Indices, Violation
from conformance.verdict import FailureKind

# As on a GPU, an address holds the rank of its block from this bit up. CUTLASS relies on that for pairs.
RANK_SHIFT = 24
OFFSET_MASK = (1 << RANK_SHIFT) - 1
_MBARRIER_BYTES = 8
# The bytes of an mbarrier hold this, so that a stray write to them shows.
_MBARRIER_MARK = 0x6D62617272696572


class SharedMemory(Scratch):
    """The space `.shared::cta`, in which each thread reaches only its own block's memory.

    Asynchronous instructions, which one thread issues for many bytes, use `find`, `read_chunks` and
    `write_chunks`. A chunk is 16 aligned bytes.
    """

    def __init__(self, size: int, ordering: Ordering, lifetimes: Lifetimes) -> None:
        super().__init__("shared memory", size, ordering.grid.block_of)
        self._ordering, self._lifetimes, self._grid = ordering, lifetimes, ordering.grid
        self.history = History(ordering, self.share, lambda offset: f"byte {offset:,} of shared memory")
        self._signals = Signals(ordering)
        self.chunks: Bytes = self.content.reshape(-1, WIDEST_ACCESS)
        self.mbarriers: dict[tuple[int, int], Mbarrier] = {}
        """By block and offset. Their state is kept here and not in the bytes that they occupy."""

    def locate(self, addresses: Indices, size: int, threads: Indices, writing: bool) -> Indices:
        indices = super().locate(addresses, size, threads, writing)
        warps = self._grid.warp_of.take(threads)
        if writing:
            self.history.write(Access(indices, size, warps, Stream.WRITES))
        else:
            self.history.read(Access(indices, size, warps, Stream.READS))
        return indices

    def locate_atomic(
        self, addresses: Indices, size: int, threads: Indices, kind: Atomicity, in_cluster: bool = False
    ) -> Indices:
        warps = self._grid.warp_of.take(threads)
        if in_cluster:
            indices = self.locate_in_cluster(addresses, size, threads, kind.writes, is_atomic=True)
        else:
            indices = super().locate(addresses, size, threads, kind.writes)
            self.history.atomic(Access(indices, size, warps, Stream.WRITES if kind.writes else Stream.READS))
        self._signals.exchange(indices * size, warps, kind)
        return indices

    def copy_later(self, addresses: Indices, values: Bytes, threads: Indices) -> None:
        """For `cp.async`. Nobody may touch the bytes before its wait, so they can be written now."""
        indices = super().locate(addresses, values.shape[1], threads, writing=True)
        self.history.write(Access(indices, values.shape[1], self._grid.warp_of.take(threads), Stream.COPIES))
        self.put(indices, values)

    def locate_in_cluster(
        self, addresses: Indices, size: int, threads: Indices, writing: bool, is_atomic: bool = False
    ) -> Indices:
        grid, indices = self._grid, np.empty_like(addresses)
        ranks = self.ranks_of(addresses, threads)
        peers = ranks - grid.rank_of.take(threads)
        record = self.history.atomic if is_atomic else self.history.write if writing else self.history.read
        for peer in np.unique(peers).tolist():
            chosen = peers == peer
            theirs, warps = threads[chosen] + peer * grid.block_size, grid.warp_of.take(threads[chosen])
            indices[chosen] = found = super().locate(addresses[chosen], size, theirs, writing)
            stream = Stream.WRITES if writing else Stream.READS
            time = record(Access(found, size, warps, stream, peer))
            for warp in np.unique(warps).tolist() if peer else ():
                block = warp // grid.warps_per_block + peer
                self._lifetimes.require_started(block, warp)
                self._lifetimes.use(block, warp, self._ordering.column(stream, warp), time)
        return indices

    def ranks_of(self, addresses: Indices, threads: Indices) -> Indices:
        ranks = addresses >> RANK_SHIFT
        if np.count_nonzero(outside := ranks.view(np.uint64) >= self._grid.cluster_size):
            self._refuse_rank(int(ranks[outside.argmax()]), int(threads[outside.argmax()]))
        return ranks

    def find(self, address: int, alignment: int, thread: int, in_cluster: bool = False) -> tuple[int, int]:
        """Returns the block and the offset that an address stands for."""
        grid, rank, offset = self._grid, address >> RANK_SHIFT, (address & OFFSET_MASK) - FIRST_ADDRESS
        block = thread // grid.block_size
        if in_cluster:
            block = self.block_at(rank, thread)
        elif rank != block % grid.cluster_size:
            raise Violation(FailureKind.OUT_OF_BOUNDS, f"an access {self._describe(address)}", thread)
        if not 0 <= offset < self.size:
            raise Violation(
                FailureKind.OUT_OF_BOUNDS, f"an access {self._describe(address & OFFSET_MASK)}", thread
            )
        if offset % alignment:
            headline = f"byte {offset:,} of shared memory is not aligned to {alignment} bytes"
            raise Violation(FailureKind.FAULT, headline, thread)
        return block, offset

    def block_at(self, rank: int, thread: int) -> int:
        """The block of that rank in the thread's cluster."""
        grid = self._grid
        if not 0 <= rank < grid.cluster_size:
            self._refuse_rank(rank, thread)
        return thread // (grid.block_size * grid.cluster_size) * grid.cluster_size + rank

    def blocks_in(self, rank_mask: int, thread: int) -> list[int]:
        """The blocks that a multicast reaches."""
        return [
            self.block_at(rank, thread) for rank in range(rank_mask.bit_length()) if rank_mask >> rank & 1
        ]

    def find_mbarrier(self, address: int, thread: int, in_cluster: bool = False) -> Mbarrier:
        return self.mbarrier_at(*self.find(address, _MBARRIER_BYTES, thread, in_cluster), thread)

    def mbarrier_at(self, block: int, offset: int, thread: int) -> Mbarrier:
        if not (barrier := self.mbarriers.get((block, offset))):
            place = f"byte {offset:,} of the shared memory of {self._grid.describe_block(block)}"
            raise Violation(
                FailureKind.RACE, f"the mbarrier at {place} is used before it is initialised", thread
            )
        if (
            self._units[_MBARRIER_BYTES].item((block * self.share + offset) // _MBARRIER_BYTES)
            != _MBARRIER_MARK
        ):
            raise Violation(FailureKind.FAULT, f"{barrier} has been overwritten", thread)
        return barrier

    def initialise_mbarrier(self, address: int, count: int, thread: int) -> None:
        block, offset = self.find(address, _MBARRIER_BYTES, thread)
        warp = int(self._grid.warp_of[thread])
        self._units[_MBARRIER_BYTES][(block * self.share + offset) // _MBARRIER_BYTES] = _MBARRIER_MARK
        self.mbarriers[block, offset] = Mbarrier(self._ordering, self._lifetimes, block, offset, count, warp)

    def chunk_indices(self, blocks: Array | int, offsets: Indices, thread: int) -> Indices:
        """Where the chunks at these offsets of these blocks lie among all chunks."""
        if (last := int(offsets.view(np.uint64).max())) + WIDEST_ACCESS > self.size:
            headline = f"an access {self._describe(int(np.uint64(last).view(np.int64)) + FIRST_ADDRESS)}"
            raise Violation(FailureKind.OUT_OF_BOUNDS, headline, thread)
        indices: Indices = (offsets + blocks * self.share) // WIDEST_ACCESS
        return indices

    def read_chunks(self, block: int, offsets: Indices, thread: int, stream: Stream) -> Bytes:
        """One thread's asynchronous read, which ends when the thread's `stream` is complete."""
        indices, (warp, peer) = self.chunk_indices(block, offsets, thread), self._warp_and_peer(block, thread)
        time = self.history.read(Access(indices, WIDEST_ACCESS, warp, stream, peer))
        self._lifetimes.use(block, warp, self._ordering.column(stream, warp), time)
        return self.chunks.take(indices, axis=0)

    def write_chunks(
        self, block: int, offsets: Indices, chunks: Bytes, thread: int, barrier: Mbarrier
    ) -> None:
        """One thread's asynchronous write, which ends with the barrier's current phase."""
        indices, (warp, peer) = self.chunk_indices(block, offsets, thread), self._warp_and_peer(block, thread)
        time = self.history.write(Access(indices, WIDEST_ACCESS, warp, None, peer, barrier.column))
        self._lifetimes.use(block, warp, barrier.column, time)
        self.put(indices, chunks)

    def _warp_and_peer(self, block: int, thread: int) -> tuple[int, int]:
        return int(self._grid.warp_of[thread]), block - thread // self._grid.block_size

    def _refuse_rank(self, rank: int, thread: int) -> None:
        headline = f"an access to the block of rank {rank}, in a cluster of {self._grid.cluster_size}"
        raise Violation(FailureKind.OUT_OF_BOUNDS, headline, thread)

    def _translate(
        self, addresses: Indices, size: int, threads: Indices, writing: bool
    ) -> tuple[Indices, Array]:
        if self._grid.cluster_size > 1:
            addresses = addresses - self._window_of_thread.take(threads)
        return super()._translate(addresses, size, threads, writing)

    @cached_property
    def _window_of_thread(self) -> Indices:
        return self._grid.rank_of << RANK_SHIFT

    def _describe(self, address: int) -> str:
        if not 0 < (rank := address >> RANK_SHIFT) < self._grid.cluster_size:
            return super()._describe(address)
        return f"{super()._describe(address & OFFSET_MASK)}, in the block of rank {rank}"


class ClusterMemory:
    """The space `.shared::cluster`: the same bytes, by addresses that say whose they are."""

    def __init__(self, shared: SharedMemory) -> None:
        self._shared = shared

    def load(self, addresses: Indices, size: int, threads: Indices) -> Array:
        return self._shared.get(self._shared.locate_in_cluster(addresses, size, threads, False), size)

    def store(self, addresses: Indices, values: Bytes, threads: Indices) -> None:
        self._shared.put(self._shared.locate_in_cluster(addresses, values.shape[1], threads, True), values)

    def locate_atomic(self, addresses: Indices, size: int, threads: Indices, kind: Atomicity) -> Indices:
        return self._shared.locate_atomic(addresses, size, threads, kind, in_cluster=True)

    def get(self, indices: Indices, size: int) -> Array:
        return self._shared.get(indices, size)

    def put(self, indices: Indices, values: Bytes) -> None:
        self._shared.put(indices, values)
