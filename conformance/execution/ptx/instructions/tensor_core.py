"""`tcgen05.mma`, the matrix product that one thread issues for its block or for a pair, and its commit.

Like `mma`, it sums in float64 and rounds once.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.instructions import rounding
from conformance.execution.ptx.instructions.descriptors import Extent, chunk_offsets, to_matrix
from conformance.execution.ptx.instructions.elements import ELEMENT_BITS, PADDED_E2M1, unpack, values_of
from conformance.execution.ptx.instructions.mbarriers import shared_address
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.instructions.tensor_memory import CTA_GROUP, blocks_of
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands, vector
from conformance.execution.ptx.state.tensor_memory import ALL_CELLS, CELL_LANES, LANES, split_address
from conformance.execution.ptx.synchronisation.ordering import Stream
from conformance.execution.ptx.syntax.instruction import Integer, Vector
from conformance.execution.ptx.types import DTYPES, Array, Indices, Unsupported, Violation, not_implemented
from conformance.verdict import FailureKind

# What the instruction descriptor's codes stand for, by kind.
_NARROW = {0: "e4m3", 1: "e5m2", 3: "e2m3", 4: "e3m2", 5: "e2m1"}
_OPERAND_TYPES = {
    "f16": {0: "f16", 1: "bf16"},
    "tf32": {2: "tf32"},
    "i8": {0: "u8", 1: "s8"},
    "f8f6f4": _NARROW,
    "mxf8f6f4": _NARROW,
    "mxf4": {1: "e2m1"},
    "mxf4nvf4": {1: "e2m1"},
}
_ACCUMULATOR_TYPES = {
    "f16": {0: "f16", 1: "f32"},
    "tf32": {1: "f32"},
    "i8": {2: "s32"},
    "f8f6f4": {0: "f16", 1: "f32"},
}
_SCALE_COUNTS = {"scale_vec::1X": 1, "scale_vec::2X": 2, "scale_vec::4X": 4, "block16": 4}


@dataclass(frozen=True)
class _Factor:
    """A or B, as one block holds it."""

    extent: Extent
    type_name: str
    is_padded: bool
    """Whether its elements are narrower than a byte, and lie in chunks of 16 with padding behind."""
    first_scale: int
    """Among the four bytes of a word of tensor memory."""

    def read(self, machine: Machine, thread: int, block: int, descriptor: int) -> Array:
        offsets = chunk_offsets(descriptor, self.extent, thread, of_blackwell=True)
        chunks = machine.shared.read_chunks(block, offsets, thread, Stream.TENSOR_CORE)
        if self.is_padded and self.type_name == "e2m1":
            return to_matrix(unpack(chunks, 4) << np.uint8(2), self.extent, PADDED_E2M1)
        return to_matrix(unpack(chunks, 6) if self.is_padded else chunks, self.extent, self.type_name)


@dataclass(frozen=True)
class _Product:
    """What an instruction descriptor asks for."""

    a: _Factor
    b: _Factor
    n: int
    d_type: str
    scale_type: str
    is_negated: bool
    saturates: bool


@lru_cache(maxsize=64)
def _decode(descriptor: int, kind: str, blocks: int) -> _Product | None:
    """None if the descriptor is not valid for that kind and number of blocks."""

    def field(first: int, bits: int = 1) -> int:
        return descriptor >> first & (1 << bits) - 1

    is_scaled, is_packed = kind.startswith("mx"), kind.startswith("mxf4")
    if field(2) or field(31):
        raise not_implemented("a tcgen05.mma that is sparse, or has a K of 96")
    m, n = field(24, 5) << 4, field(17, 6) << 3
    types = [_OPERAND_TYPES[kind].get(field(first, 3), "") for first in (7, 10)]
    d_type = "f32" if is_scaled else _ACCUMULATOR_TYPES[kind].get(field(4, 2))
    is_shape_valid = m // blocks in (64, 128) and m % blocks == 0 and 0 < n <= 256 and n % (8 * blocks) == 0
    if not (all(types) and d_type and is_shape_valid) or (is_packed and field(15, 2)):
        return None
    if is_scaled and m // blocks != LANES:
        raise not_implemented("a block-scaled tcgen05.mma with 64 rows for each block")
    a, b = (
        _Factor(
            Extent(rows // blocks, -(-ELEMENT_BITS[name] // 8), bool(transposed)),
            name,
            ELEMENT_BITS[name] < 8 and not is_packed,
            first_scale,
        )
        for rows, name, transposed, first_scale in zip(
            (m, n), types, (field(15), field(16)), (field(29, 2), field(4, 2)), strict=True
        )
    )
    scale_type = "ue8m0" if field(23) else "ue4m3"
    return _Product(a, b, n, d_type, scale_type, field(13) != field(14), kind == "i8" and bool(field(3)))


def _scales(
    machine: Machine, thread: int, block: int, address: int, rows: int, first: int, count: int
) -> Array:
    """The codes of each row's scales. Row r is in column r // 32, at lane r % 32 of every quarter."""
    # CuTe leaves the scale's byte in the top two bits, which no lane needs.
    lane, column = split_address(address & (1 << 30) - 1)
    columns = column + np.arange(-(-rows // WARP_SIZE))
    if lane or first % count:
        headline = f"a tcgen05.mma takes {count} scales for each row from byte {first} of lane {lane}"
        raise Violation(FailureKind.FAULT, headline, thread)
    machine.tensor_memory.read(block, ALL_CELLS, columns, thread, Stream.TENSOR_CORE)
    quarters = machine.tensor_memory.words[block][:, columns].reshape(4, WARP_SIZE, -1)
    if np.count_nonzero(quarters != quarters[0]):
        raise Violation(FailureKind.FAULT, "the quarters of tensor memory hold different scales", thread)
    by_row: Array = quarters[0].T.copy().view(np.uint8).reshape(-1, 4)
    return by_row[:rows, first : first + count]


def _place(values: Array, first_lane: int, blocks: int, thread: int) -> tuple[Array, Indices]:
    """One block's rows of D as they lie in tensor memory, and their lanes."""
    rows, n = values.shape
    is_half_height = rows < LANES and blocks == 1
    if first_lane not in ((0, CELL_LANES) if is_half_height else (0,)):
        raise Violation(
            FailureKind.FAULT, f"a tcgen05.mma cannot put {rows} rows at lane {first_lane}", thread
        )
    if is_half_height:
        row = np.arange(rows)
        return values, first_lane + row % CELL_LANES + row // CELL_LANES * WARP_SIZE
    # With 64 rows for each block of a pair, the second half of the columns takes the upper lanes.
    return (
        values if rows == LANES else np.concatenate([values[:, : n // 2], values[:, n // 2 :]])
    ), np.arange(LANES)


def _accumulate(
    machine: Machine,
    thread: int,
    block: int,
    address: int,
    product: _Product,
    sums: Array,
    keeps_d: bool,
    blocks: int,
) -> None:
    lane, column = split_address(address)
    sums, lanes = _place(-sums if product.is_negated else sums, lane, blocks, thread)
    memory, columns, dtype = (
        machine.tensor_memory,
        slice(column, column + sums.shape[1]),
        DTYPES[product.d_type],
    )
    memory.write(block, lanes[::CELL_LANES] // CELL_LANES, np.r_[columns], thread, Stream.TENSOR_CORE)
    # A 16-bit element takes the low half of a word.
    raw = DTYPES[f"u{8 * dtype.itemsize}"]
    if keeps_d:
        sums = sums + memory.words[block][lanes, columns].astype(raw, copy=False).view(dtype)
    memory.words[block][lanes, columns] = rounding.to_accumulator(sums, dtype, product.saturates).view(raw)


@spelling(rf"tcgen05\.mma{CTA_GROUP}\.kind::(f16|tf32|f8f6f4|i8)()")
@spelling(
    rf"tcgen05\.mma{CTA_GROUP}\.kind::(mxf8f6f4|mxf4|mxf4nvf4)\.block_scale(?:\.(scale_vec::[124]X|block16|block32))?"
)
def multiply_add(operands: Operands, group: str, kind: str, scale_size: str | None) -> Step:
    """A from tensor memory, and a scale for D, are not implemented."""
    is_scaled = kind.startswith("mx")
    d, a, b, shape, *others, keeps_d = operands.take(7) if is_scaled else operands.take(5, 6)
    if not is_scaled and others and not isinstance(others[0], Vector):
        raise Unsupported
    readers = [
        operands.address(d),
        *map(operands.reader, (a, b, shape, keeps_d), ("u64", "u64", "u32", "pred")),
    ]
    if is_scaled:
        readers += map(operands.address, others)
    else:
        readers += [operands.reader(each, "u32") for each in vector(others[0] if others else Integer(0))]
    scale_count = _SCALE_COUNTS.get(scale_size or "", 1 if kind == "mxf8f6f4" else 2)

    def scaled(
        machine: Machine, thread: int, block: int, values: Array, address: int, first: int, type_name: str
    ) -> Array:
        factors = values_of(
            _scales(machine, thread, block, address, len(values), first, scale_count), type_name
        )
        return (values.reshape(len(values), scale_count, -1) * factors[:, :, None]).reshape(values.shape)

    def step(machine: Machine) -> None:
        for thread, address, a_descriptor, b_descriptor, descriptor, keeps, *rest in machine.by_thread(
            *readers
        ):
            blocks = blocks_of(machine, thread, group)
            if not (product := _decode(descriptor, kind, len(blocks))):
                headline = f"{descriptor:#010x} is no instruction descriptor for this tcgen05.mma"
                raise Violation(FailureKind.FAULT, headline, thread)
            if not is_scaled and any(rest):
                raise not_implemented("a tcgen05.mma that leaves some lanes of D as they are")
            # Each block of a pair holds its own rows of A, and half of B for both.
            whole_b = np.concatenate(
                [product.b.read(machine, thread, block, b_descriptor) for block in blocks]
            )
            for block in blocks:
                a_values, b_values = product.a.read(machine, thread, block, a_descriptor), whole_b
                if is_scaled:
                    a_values = scaled(
                        machine, thread, block, a_values, rest[0], product.a.first_scale, product.scale_type
                    )
                    b_values = scaled(
                        machine, thread, block, b_values, rest[1], product.b.first_scale, product.scale_type
                    )
                _accumulate(
                    machine, thread, block, address, product, a_values @ b_values.T, keeps, len(blocks)
                )

    return step


@spelling(
    r"tcgen05\.commit\.cta_group::[12]\.mbarrier::arrive::one(?:\.shared::cluster)?(\.multicast::cluster)?\.b64"
)
def commit(operands: Operands, multicast: str | None) -> Step:
    address, mask, *_ = *operands.take(2 if multicast else 1), Integer(0)
    readers = shared_address(operands, address), operands.reader(mask, "u16")

    def step(machine: Machine) -> None:
        shared = machine.shared
        for thread, place, ranks in machine.by_thread(*readers):
            (named, offset), warp = shared.find(place, 8, thread, in_cluster=True), thread // WARP_SIZE
            for block in shared.blocks_in(ranks, thread) if multicast else [named]:
                shared.mbarrier_at(block, offset, thread).arrive(
                    warp, 1, machine.ordering.release(warp), Stream.TENSOR_CORE
                )
        machine.changes += 1

    return step
