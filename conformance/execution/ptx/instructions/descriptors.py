"""The descriptors by which `wgmma` and `tcgen05` find a matrix in shared memory."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from conformance.buffers import Bytes
from conformance.execution.ptx.instructions.elements import values_of
from conformance.execution.ptx.state.memory import WIDEST_ACCESS
from conformance.execution.ptx.state.operands import FIRST_ADDRESS
from conformance.execution.ptx.state.swizzles import Swizzle
from conformance.execution.ptx.types import Array, Indices, Violation, not_implemented
from conformance.verdict import FailureKind

# By bits 61 to 63. Hopper has only the even codes, and ignores bit 61.
_SWIZZLES = {0: Swizzle(16), 1: Swizzle(128, atom=32), 2: Swizzle(128), 4: Swizzle(64), 6: Swizzle(32)}
_FIELD = (1 << 14) - 1


class Extent(NamedTuple):
    """A matrix as one instruction reads it. Its rows run along M or N."""

    rows: int
    element_bytes: int
    is_transposed: bool = False
    """Whether neighbouring rows are neighbours in memory, and not the elements of one row."""
    row_bytes: int = 32


def chunk_offsets(descriptor: int, extent: Extent, thread: int, of_blackwell: bool) -> Indices:
    """Where the matrix's chunks of 16 bytes lie in shared memory, in the order that `to_matrix` takes."""
    if of_blackwell and (descriptor >> 46 & 7 != 1 or descriptor >> 61 not in _SWIZZLES):
        raise Violation(
            FailureKind.FAULT, f"{descriptor:#018x} is no descriptor of a matrix for tcgen05", thread
        )
    if descriptor >> 49 & (15 if of_blackwell else 7):
        raise not_implemented("a matrix descriptor with a base offset or an absolute leading address")
    return _chunk_offsets(descriptor if of_blackwell else descriptor & ~(1 << 61), extent)


@lru_cache(maxsize=1024)
def _chunk_offsets(descriptor: int, extent: Extent) -> Indices:
    start, leading, stride = ((descriptor >> shift & _FIELD) * WIDEST_ACCESS for shift in (0, 16, 32))
    swizzle = _SWIZZLES[descriptor >> 61]
    span, is_swizzled = swizzle.span, swizzle.span > WIDEST_ACCESS
    if extent.is_transposed:
        k, chunk = np.indices(
            (
                extent.row_bytes // extent.element_bytes,
                -(-extent.rows * extent.element_bytes // WIDEST_ACCESS),
            )
        )
        # Without a swizzle, the two offsets change places.
        along_rows, along_k = (leading, stride) if is_swizzled else (stride, leading)
        per_span, lines = span // WIDEST_ACCESS, 128 // swizzle.atom
        offsets = (
            chunk % per_span * WIDEST_ACCESS
            + chunk // per_span * along_rows
            + k % lines * span
            + k // lines * along_k
        )
    else:
        row, chunk = np.indices((extent.rows, extent.row_bytes // WIDEST_ACCESS))
        offsets = row % 8 * span + row // 8 * stride + chunk * (WIDEST_ACCESS if is_swizzled else leading)
    return swizzle.apply(start - FIRST_ADDRESS + offsets)


def to_matrix(chunks: Bytes, extent: Extent, type_name: str) -> Array:
    """Returns float64 values by row and K. Any axes before those of `chunk_offsets` are kept."""
    values = values_of(chunks.reshape(*chunks.shape[:-2], -1), type_name)
    return values.swapaxes(-1, -2)[..., : extent.rows, :] if extent.is_transposed else values
