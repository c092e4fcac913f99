"""`cp.async.bulk`: TMA's copies between global and shared memory, of a tensor's box or of plain bytes."""

from math import gcd

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.buffers import POISON, Bytes
from conformance.execution.plan import TENSOR_MAP_BYTES
from conformance.execution.ptx.instructions import rounding
from conformance.execution.ptx.instructions.async_copies import pending_groups
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state import tensor_map
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.memory import WIDEST_ACCESS, WINDOWS
from conformance.execution.ptx.state.operands import Operands, Reader, vector
from conformance.execution.ptx.state.tensor_map import Box
from conformance.execution.ptx.synchronisation.ordering import Stream
from conformance.execution.ptx.syntax.instruction import Address, Integer, Operand
from conformance.execution.ptx.types import Indices, Unsupported, Violation, not_implemented
from conformance.verdict import FailureKind

_BULK = r"cp\.async\.bulk"
_INTO_SHARED = (
    r"\.shared::(cluster|cta)\.global(?:\.tile|(\.im2col))?"
    r"\.mbarrier::complete_tx::bytes(\.multicast::cluster)?"
)
_OUT_OF_SHARED = r"\.global\.shared::cta(?:\.tile|(\.im2col_no_offs))?\.bulk_group"
_GROUP = r"(?:\.cta_group::([12]))?"
_HINT = r"(\.L2::cache_hint)?"
_BOX_ALIGNMENT = 128


class _Arrival:
    """The far end of a copy into shared memory: where the bytes land, and which barriers are told."""

    def __init__(
        self, operands: Operands, given: list[Operand], space: str, multicast: bool, pair: bool
    ) -> None:
        """`given` is the destination, the barrier, and any mask of blocks."""
        destination, barrier, *rest = given
        mask = operands.reader(rest[0] if multicast else Integer(0), "u16")
        self.readers = operands.address(destination), operands.address(barrier), mask
        self._in_cluster, self._multicast, self._pair = space == "cluster", multicast, pair

    def land(
        self, machine: Machine, thread: int, values: list[int], box: Box | None, chunks: Bytes, size: int
    ) -> None:
        """`values` are the thread's from `readers`. `size` is what the barrier counts."""
        shared, (destination, barrier_address, mask) = machine.shared, values
        block, start = shared.find(
            destination, _BOX_ALIGNMENT if box else WIDEST_ACCESS, thread, self._in_cluster
        )
        told, barrier_offset = shared.find(barrier_address, 8, thread, self._in_cluster)
        if not self._multicast and told != block and not (self._pair and told == block ^ 1):
            raise Violation(
                FailureKind.FAULT, "a copy's mbarrier lies in another block than its destination", thread
            )
        offsets = (
            box.swizzle.apply(start + box.offsets) if box else start + WIDEST_ACCESS * np.arange(len(chunks))
        )
        for target in shared.blocks_in(mask, thread) if self._multicast else [block]:
            # In a pair, the address of the barrier says which of the two blocks is told.
            barrier = shared.mbarrier_at(
                target & ~1 | told & 1 if self._pair else target, barrier_offset, thread
            )
            barrier.admit_copy(thread // WARP_SIZE)
            shared.write_chunks(target, offsets, chunks, thread, barrier)
            barrier.deliver(thread // WARP_SIZE, size)
        machine.changes += 1


def _tensor_readers(operands: Operands, tensor: Operand, rank: str) -> list[Reader]:
    """For the address of the descriptor, and for each coordinate."""
    if not isinstance(tensor, Address) or len(tensor.coordinates) != int(rank):
        raise Unsupported
    return [operands.address(tensor), *(operands.reader(each, "s32") for each in tensor.coordinates)]


def _box(machine: Machine, thread: int, descriptor: int, coordinates: list[int], is_im2col: bool) -> Box:
    holders = machine.descriptor_holders.get(descriptor)
    if holders is not None and thread // machine.grid.block_size not in holders:
        headline = (
            "a TMA copy takes a descriptor that was changed, with no fence.proxy.tensormap to acquire it"
        )
        raise Violation(FailureKind.RACE, headline, thread)
    space = "param" if descriptor >> 56 == WINDOWS["param"] >> 56 else "global"
    addresses = descriptor - WINDOWS[space] + np.arange(0, TENSOR_MAP_BYTES, WIDEST_ACCESS)
    box = tensor_map.decode(
        machine.spaces[space].load(addresses, WIDEST_ACCESS, np.full(8, thread)).tobytes()
    )
    if not box or descriptor % 64:
        cause = "takes something for a descriptor that is none, or that is not aligned to 64 bytes"
    elif box.rank != len(coordinates):
        cause = f"gives {len(coordinates)} coordinates for a tensor with {box.rank} axes"
    elif is_im2col != bool(box.walk):
        cause = "and its descriptor differ in whether they are for im2col"
    elif box.walk and not box.walk.holds(coordinates[1:]):
        cause = f"starts at the pixel {tuple(coordinates[1:])}, outside the corners of its descriptor"
    elif not box.is_aligned(coordinates):
        cause = f"starts at element {coordinates[0]} of a row, which is not aligned to 16 bytes"
    else:
        return box
    raise Violation(FailureKind.FAULT, f"a TMA copy {cause}", thread)


def _ragged_bytes(inside: Indices, whole: int) -> tuple[Indices, Indices]:
    """The chunk and the place in it of each byte, for the chunks that the tensor's edge cuts."""
    cut = ((inside > 0) & (inside < whole)).nonzero()[0]
    chunk, byte = (np.arange(whole) < inside[cut, None]).nonzero()
    return cut[chunk], byte


def _read_box(machine: Machine, thread: int, box: Box, coordinates: list[int], tap: list[int]) -> Bytes:
    """What lies outside the tensor is zero. The padding behind narrow elements is undefined."""
    memory, (addresses, inside) = machine.spaces["global"], box.locate(coordinates, tap)
    chunks = np.zeros((addresses.size, WIDEST_ACCESS), np.uint8)
    chunks[:, box.chunk_bytes :] = POISON
    whole, unit = (inside == box.chunk_bytes).nonzero()[0], gcd(box.chunk_bytes, WIDEST_ACCESS)
    pieces = (addresses.take(whole)[:, None] + np.arange(0, box.chunk_bytes, unit)).ravel()
    loaded = memory.load(pieces, unit, np.full(pieces.size, thread))
    chunks[whole, : box.chunk_bytes] = loaded.view(np.uint8).reshape(-1, box.chunk_bytes)
    if np.count_nonzero(inside) > whole.size:
        chunk, byte = _ragged_bytes(inside, box.chunk_bytes)
        chunks[chunk, byte] = memory.load(addresses[chunk] + byte, 1, np.full(byte.size, thread))
    return rounding.to_tf32(chunks.view(np.float32), "rn").view(np.uint8) if box.rounds_to_tf32 else chunks


@spelling(rf"{_BULK}\.tensor\.([1-5])d{_GROUP}{_INTO_SHARED}{_GROUP}{_HINT}")
def load_box(
    operands: Operands,
    rank: str,
    group: str | None,
    space: str,
    im2col: str | None,
    multicast: str | None,
    group_last: str | None,
    hint: str | None,
) -> Step:
    destination, tensor, *rest = operands.take(3 + bool(im2col) + bool(multicast) + bool(hint))
    tap = vector(rest.pop(1), int(rank) - 2) if im2col else ()
    arrival = _Arrival(operands, [destination, *rest], space, bool(multicast), "2" in (group, group_last))
    readers = [*arrival.readers, *_tensor_readers(operands, tensor, rank)]
    readers += [operands.reader(each, "u16") for each in tap]

    def step(machine: Machine) -> None:
        for thread, *values in machine.by_thread(*readers):
            descriptor, *coordinates = values[3 : 4 + int(rank)]
            box = _box(machine, thread, descriptor, coordinates, bool(im2col))
            chunks = _read_box(machine, thread, box, coordinates, values[4 + int(rank) :])
            arrival.land(machine, thread, values[:3], box, chunks, len(chunks) * box.chunk_bytes)

    return step


@spelling(rf"{_BULK}\.tensor\.([1-5])d{_OUT_OF_SHARED}{_HINT}")
def store_box(operands: Operands, rank: str, im2col: str | None, hint: str | None) -> Step:
    tensor, source, *_ = operands.take(2 + bool(hint))
    readers = [operands.address(source), *_tensor_readers(operands, tensor, rank)]

    def step(machine: Machine) -> None:
        memory, shared = machine.spaces["global"], machine.shared
        # CUTLASS lets a whole warp issue the same store, and once does as well.
        distinct = {(row[0] // WARP_SIZE, *row[1:]): row for row in machine.by_thread(*readers)}
        for thread, origin, descriptor, *coordinates in distinct.values():
            box = _box(machine, thread, descriptor, coordinates, bool(im2col))
            if box.chunk_bytes != WIDEST_ACCESS:
                raise not_implemented("a TMA store that packs narrow elements")
            if min(coordinates) < 0:
                raise Violation(
                    FailureKind.FAULT, f"a TMA store starts at {tuple(coordinates)}, below 0", thread
                )
            block, start = shared.find(origin, _BOX_ALIGNMENT, thread)
            chunks = shared.read_chunks(
                block, box.swizzle.apply(start + box.offsets), thread, Stream.BULK_STORES
            )
            addresses, inside = box.locate(coordinates)
            whole = (inside == WIDEST_ACCESS).nonzero()[0]
            memory.store(addresses.take(whole), chunks.take(whole, axis=0), np.full(whole.size, thread))
            if np.count_nonzero(inside) > whole.size:
                chunk, byte = _ragged_bytes(inside, WIDEST_ACCESS)
                memory.store(addresses[chunk] + byte, chunks[chunk, byte, None], np.full(byte.size, thread))
        machine.changes += 1

    return step


def _chunk_offsets(size: int, thread: int) -> Indices:
    if size % WIDEST_ACCESS or not size:
        raise Violation(
            FailureKind.FAULT, f"a bulk copy of {size:,} bytes, which is no multiple of 16", thread
        )
    return np.arange(0, size, WIDEST_ACCESS)


@spelling(rf"{_BULK}{_INTO_SHARED}{_HINT}")
def load_bytes(operands: Operands, space: str, _mode: None, multicast: str | None, hint: str | None) -> Step:
    destination, source, size, *rest = operands.take(4 + bool(multicast) + bool(hint))
    arrival = _Arrival(operands, [destination, *rest], space, bool(multicast), pair=False)
    readers = [operands.address(source), operands.reader(size, "u32"), *arrival.readers]

    def step(machine: Machine) -> None:
        for thread, origin, count, *values in machine.by_thread(*readers):
            offsets = _chunk_offsets(count, thread)
            loaded = machine.spaces["global"].load(
                origin + offsets, WIDEST_ACCESS, np.full(offsets.size, thread)
            )
            arrival.land(
                machine, thread, values, None, loaded.view(np.uint8).reshape(-1, WIDEST_ACCESS), count
            )

    return step


@spelling(rf"{_BULK}{_OUT_OF_SHARED}{_HINT}")
def store_bytes(operands: Operands, _mode: None, hint: str | None) -> Step:
    destination, source, size, *_ = operands.take(3 + bool(hint))
    readers = operands.address(destination), operands.address(source), operands.reader(size, "u32")

    def step(machine: Machine) -> None:
        for thread, target, origin, count in machine.by_thread(*readers):
            offsets, (block, start) = (
                _chunk_offsets(count, thread),
                machine.shared.find(origin, WIDEST_ACCESS, thread),
            )
            chunks = machine.shared.read_chunks(block, start + offsets, thread, Stream.BULK_STORES)
            machine.spaces["global"].store(target + offsets, chunks, np.full(offsets.size, thread))
        machine.changes += 1

    return step


@spelling(rf"{_BULK}\.commit_group")
def commit_group(operands: Operands) -> Step:
    return lambda machine: machine.bulk_groups.commit(machine.warps)


@spelling(rf"{_BULK}\.wait_group(?:\.read)?")
def wait_group(operands: Operands) -> Step:
    """Global memory has the bytes at once here, so a wait for the reads alone is a wait for all."""
    pending = pending_groups(operands)
    return lambda machine: machine.bulk_groups.wait(machine.warps, pending)
