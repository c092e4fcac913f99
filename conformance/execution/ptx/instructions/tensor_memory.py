"""The `tcgen05` instructions that allocate tensor memory, and copy into it from shared memory."""

from collections.abc import Iterator

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.instructions.descriptors import Extent, chunk_offsets
from conformance.execution.ptx.instructions.effects import Collective, Wait
from conformance.execution.ptx.instructions.mbarriers import shared_address
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands, Reader
from conformance.execution.ptx.state.tensor_memory import ALL_CELLS, LANES, split_address
from conformance.execution.ptx.synchronisation.ordering import Stream
from conformance.execution.ptx.types import Mask, Violation
from conformance.verdict import FailureKind

CTA_GROUP = r"\.cta_group::([12])"


def blocks_of(machine: Machine, thread: int, group: str) -> list[int]:
    """The thread's block, or both blocks of its pair with the even one first."""
    block = thread // machine.grid.block_size
    if group == "1":
        return [block]
    if machine.grid.cluster_size % 2:
        headline = f"an instruction for a pair of blocks, in a cluster of {machine.grid.cluster_size}"
        raise Violation(FailureKind.FAULT, headline, thread)
    return [block & ~1, block | 1]


def by_warp(machine: Machine, *readers: Reader) -> Iterator[tuple[int, ...]]:
    """Yields the block and first thread of each selected warp, and the operands that its lanes share."""
    threads = machine.threads[::WARP_SIZE]
    values = (machine.agreed(read, "an operand").tolist() for read in readers)
    return zip((threads // machine.grid.block_size).tolist(), threads.tolist(), *values, strict=True)


@spelling(rf"tcgen05\.alloc{CTA_GROUP}\.sync\.aligned(?:\.shared::cta)?\.b32")
def allocate(operands: Operands, group: str) -> Wait:
    """For a pair, one warp of each block takes it together. Both get the same columns if they ask alike."""
    destination, count = operands.take(2)
    read_address, read_count = shared_address(operands, destination), operands.reader(count, "u32")

    def may_pass(machine: Machine) -> Mask:
        """One warp of a block at a time, once all its lanes are here and there is room."""
        counts, served = machine.whole(read_count(machine.registers)), dict[int, int]()
        for thread in (np.flatnonzero(machine.mask.reshape(-1, WARP_SIZE).all(axis=1)) * WARP_SIZE).tolist():
            block = thread // machine.grid.block_size
            if machine.tensor_memory.room_for(block, int(counts[thread]), thread) is not None:
                served.setdefault(block, thread)
        threads = [each for each in served.values() if served.keys() >= set(blocks_of(machine, each, group))]
        return np.isin(machine.grid.warp_of, machine.grid.warp_of[threads])

    def leave(machine: Machine) -> None:
        for block, thread, address, columns in by_warp(machine, read_address, read_count):
            first = np.array([[machine.tensor_memory.allocate(block, columns, thread)]], np.uint32)
            machine.shared.store(np.array([address]), first.view(np.uint8), np.array([thread]))
        if group == "2":
            # The allowance `pair_allocation_publishes` of docs/findings.md.
            ordering, peers = machine.ordering, machine.warps.reshape(-1, 2)[:, ::-1].ravel()
            ordering.learn(machine.warps, ordering.column(Stream.INITS, peers), ordering.tick())

    cause = "an allocation of tensor memory can never be met", "free columns, or the others that must ask too"
    return Wait(may_pass, lambda machine, thread: cause, leave=leave)


@spelling(r"tcgen05\.dealloc\.cta_group::[12]\.sync\.aligned\.b32")
def free(operands: Operands) -> Collective:
    readers = [operands.reader(each, "u32") for each in operands.take(2)]

    def step(machine: Machine) -> None:
        for block, thread, address, columns in by_warp(machine, *readers):
            machine.tensor_memory.free(block, address, columns, thread)

    return Collective(step)


@spelling(r"tcgen05\.relinquish_alloc_permit\.cta_group::[12]\.sync\.aligned")
def relinquish(operands: Operands) -> Collective:
    def step(machine: Machine) -> None:
        for block, _ in by_warp(machine):
            machine.tensor_memory.relinquish(block)

    return Collective(step)


@spelling(rf"tcgen05\.cp{CTA_GROUP}\.(?:(32)x(128)b\.warpx4|(128)x(128|256)b)")
def copy(operands: Operands, group: str, *sizes: str | None) -> Step:
    """Rows of shared memory become lanes. With `.warpx4`, each quarter of the lanes gets all 32 rows."""
    rows, bits = (int(size) for size in sizes if size)
    destination, source = operands.take(2)
    readers, extent = (
        (operands.address(destination), operands.reader(source, "u64")),
        Extent(rows, 1, False, bits // 8),
    )

    def step(machine: Machine) -> None:
        memory = machine.tensor_memory
        for thread, address, descriptor in machine.by_thread(*readers):
            lane, column = split_address(address)
            if lane:
                raise Violation(
                    FailureKind.OUT_OF_BOUNDS,
                    f"a copy to all lanes of tensor memory starts at lane {lane}",
                    thread,
                )
            offsets, columns = (
                chunk_offsets(descriptor, extent, thread, of_blackwell=True),
                column + np.arange(bits // 32),
            )
            for block in blocks_of(machine, thread, group):
                chunks = machine.shared.read_chunks(block, offsets, thread, Stream.TENSOR_CORE)
                memory.write(block, ALL_CELLS, columns, thread, Stream.TENSOR_CORE)
                memory.words[block][:, columns] = np.tile(
                    chunks.reshape(rows, -1).view(np.uint32), (LANES // rows, 1)
                )

    return step
