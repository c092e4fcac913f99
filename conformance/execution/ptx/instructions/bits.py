"""Logic, shifts, bit fields, counts of bits and byte permutation."""

from functools import reduce

import numpy as np

from conformance.execution.ptx.instructions.table import compute, spelling
from conformance.execution.ptx.state.machine import Step
from conformance.execution.ptx.state.operands import Operands, integer
from conformance.execution.ptx.syntax.instruction import Integer
from conformance.execution.ptx.types import DTYPES, Array, bits_of

LOGIC = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


@spelling(r"(and|or|xor)\.(pred|b16|b32|b64)")
def logic(operands: Operands, name: str, type_name: str) -> Step:
    return compute(operands, LOGIC[name], type_name, type_name, type_name)


@spelling(r"not\.(pred|b16|b32|b64)")
def invert(operands: Operands, type_name: str) -> Step:
    return compute(operands, np.invert, type_name, type_name)


@spelling(r"lop3\.b32")
def look_up_table(operands: Operands) -> Step:
    table = integer(operands.take(5)[4])

    def function(a: Array, b: Array, c: Array, _: Array) -> Array:
        rows = (
            (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
            for row in range(8)
            if table >> row & 1
        )
        return reduce(np.bitwise_or, rows, np.zeros(1, np.uint32))

    return compute(operands, function, *["b32"] * 5)


@spelling(r"(shl)\.(b16|b32|b64)")
@spelling(r"(shr)\.([bsu](?:16|32|64))")
def shift(operands: Operands, name: str, type_name: str) -> Step:
    # PTX clamps the distance to the width. NumPy then shifts every bit out, as PTX does.
    move, dtype, width = (
        np.left_shift if name == "shl" else np.right_shift,
        DTYPES[type_name],
        bits_of(type_name),
    )
    if isinstance(distance := operands.take(3)[2], Integer):
        fixed = np.array([min(distance.value % (1 << 32), width)], dtype)
        return compute(operands, lambda a, _: move(a, fixed), type_name, type_name, "u32")
    limit = np.array([width], np.uint32)
    return compute(
        operands, lambda a, b: move(a, np.minimum(b, limit).astype(dtype)), type_name, type_name, "u32"
    )


@spelling(r"shf\.([lr])\.(clamp|wrap)\.b32")
def funnel_shift(operands: Operands, direction: str, mode: str) -> Step:
    def function(low: Array, high: Array, distance: Array) -> Array:
        both = high.astype(np.uint64) << 32 | low
        distance = np.minimum(distance, 32) if mode == "clamp" else distance & 31
        shifted: Array = both << distance >> 32 if direction == "l" else both >> distance
        return shifted.astype(np.uint32)

    return compute(operands, function, *["b32"] * 4)


def _low_bits(count: Array, like: Array) -> Array:
    ones: Array = ~(~np.zeros(1, like.dtype) << np.minimum(count, 8 * like.itemsize).astype(like.dtype))
    return ones


@spelling(r"bfe\.([su])(32|64)")
def extract_field(operands: Operands, sign: str, bits: str) -> Step:
    def function(a: Array, position: Array, length: Array) -> Array:
        # A signed shift repeats the top bit, which is what a field past the end holds.
        shifted = a >> np.minimum(position & 0xFF, int(bits)).astype(a.dtype)
        length = length & 0xFF
        spare = (int(bits) - np.minimum(length, int(bits))).astype(a.dtype)
        return np.where(length == 0, 0, shifted << spare >> spare)

    return compute(operands, function, sign + bits, sign + bits, "u32", "u32")


@spelling(r"bfi\.(b32|b64)")
def insert_field(operands: Operands, type_name: str) -> Step:
    def function(field: Array, base: Array, position: Array, length: Array) -> Array:
        position = (position & 0xFF).astype(base.dtype)
        mask = _low_bits(length & 0xFF, base) << position
        inserted: Array = base & ~mask | field << position & mask
        return inserted

    return compute(operands, function, type_name, type_name, type_name, "u32", "u32")


@spelling(r"bmsk\.(clamp|wrap)\.b32")
def mask_of_field(operands: Operands, mode: str) -> Step:
    def function(position: Array, length: Array) -> Array:
        if mode == "wrap":
            position, length = position & 31, length & 31
        mask: Array = _low_bits(length, length) << np.minimum(position, 32)
        return mask

    return compute(operands, function, *["b32"] * 3)


def _each_bit(a: Array) -> Array:
    """A row for each value, with its lowest bit first."""
    return np.unpackbits(np.ascontiguousarray(a)[:, None].view(np.uint8), axis=1, bitorder="little")


@spelling(r"popc\.(b32|b64)")
def count_ones(operands: Operands, type_name: str) -> Step:
    return compute(operands, lambda a: _each_bit(a).sum(axis=1, dtype=np.uint32), "u32", type_name)


@spelling(r"brev\.(b32|b64)")
def reverse(operands: Operands, type_name: str) -> Step:
    def function(a: Array) -> Array:
        return np.packbits(_each_bit(a)[:, ::-1], axis=1, bitorder="little").view(a.dtype)[:, 0]

    return compute(operands, function, type_name, type_name)


@spelling(r"(clz)()\.b(32|64)")
@spelling(r"(bfind)(\.shiftamt)?\.u(32|64)")
def find_highest_one(operands: Operands, name: str, from_top: str | None, bits: str) -> Step:
    def function(a: Array) -> Array:
        leading = _each_bit(a)[:, ::-1].argmax(axis=1)
        found = leading if name == "clz" or from_top else int(bits) - 1 - leading
        return np.where(a == 0, int(bits) if name == "clz" else -1, found).astype(np.uint32)

    return compute(operands, function, "u32", f"b{bits}")


@spelling(r"fns\.b32")
def find_nth_one(operands: Operands) -> Step:
    """It counts from the base, upwards or downwards by the offset's sign. With 0 it tests only the base."""

    def function(mask: Array, base: Array, offset: Array) -> Array:
        away, offset = np.arange(32) - base[:, None], offset[:, None]
        ones = (_each_bit(mask) == 1) & ((away == 0) | (np.sign(away) == np.sign(offset)))
        upwards = ones.cumsum(axis=1)
        counts = np.where(offset < 0, upwards[:, -1:] - upwards + 1, upwards)
        found = ones & (counts == np.maximum(np.abs(offset), 1))
        return np.where(found.any(axis=1), found.argmax(axis=1), -1).astype(np.uint32)

    return compute(operands, function, "b32", "b32", "u32", "s32")


@spelling(r"prmt\.b32")
def permute_bytes(operands: Operands) -> Step:
    nibbles = np.array([0, 4, 8, 12], np.uint32)

    def function(a: Array, b: Array, selector: Array) -> Array:
        choices = selector[:, None] >> nibbles
        picked = ((b.astype(np.uint64) << 32 | a)[:, None] >> (choices & 7) * 8).astype(np.uint8)
        signs = (picked.view(np.int8) >> 7).view(np.uint8)
        chosen: Array = np.where(choices & 8, signs, picked)
        return chosen.view(np.uint32)[:, 0]

    return compute(operands, function, *["b32"] * 4)
