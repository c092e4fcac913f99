"""The values of matrix elements, from their bits as they lie packed in registers or in memory."""

from functools import cache

import numpy as np

from conformance.buffers import Bytes
from conformance.execution.ptx.types import DTYPES, Array

PADDED_E2M1 = "e2m1 in a byte"
"""As `mma` takes it beside wider types: in the middle four bits. FP6 always has a byte, and its low bits."""

ELEMENT_BITS = {
    **dict.fromkeys(("s4", "u4", "e2m1"), 4),
    **dict.fromkeys(("e2m3", "e3m2"), 6),
    **dict.fromkeys(("s8", "u8", "e4m3", "e5m2", "ue8m0", "ue4m3", PADDED_E2M1), 8),
    **dict.fromkeys(("f16", "bf16"), 16),
    **dict.fromkeys(("tf32", "f32", "s32"), 32),
    "f64": 64,
}


def values_of(content: Bytes, type_name: str) -> Array:
    """Returns float64 values. The last axis of `content` is bytes, and becomes elements."""
    bits = ELEMENT_BITS[type_name]
    if type_name == "tf32":
        return (content.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32).astype(np.float64)
    if bits > 16:
        return content.view(DTYPES[type_name]).astype(np.float64)
    codes = content.view(np.uint16) if bits == 16 else content
    return _table(type_name).take(codes, axis=0).reshape(*content.shape[:-1], -1)


def unpack(chunks: Bytes, bits: int) -> Bytes:
    """Each chunk of 16 bytes starts with 16 narrow elements. This gives every element a byte of its own."""
    starts = np.arange(16) * bits
    pairs = chunks.take(starts // 8, axis=-1) | chunks.take(starts // 8 + 1, axis=-1).astype(np.uint16) << 8
    unpacked: Bytes = (pairs >> (starts % 8).astype(np.uint16) & (1 << bits) - 1).astype(np.uint8)
    return unpacked


@cache
def _table(type_name: str) -> Array:
    """The values for each byte, or for each pair of bytes."""
    bits = ELEMENT_BITS[type_name]
    codes: Array = np.arange(1 << 16, dtype=np.uint16) if bits == 16 else np.arange(1 << 8, dtype=np.uint8)
    if bits == 4:
        codes = np.stack([codes & 15, codes >> 4], axis=-1)
    elif bits == 6:
        codes &= 63
    if type_name == PADDED_E2M1:
        codes, type_name = codes >> 2 & 15, "e2m1"
    elif type_name == "ue4m3":
        codes, type_name = codes & 127, "e4m3"
    elif type_name in ("s4", "u4"):
        return ((codes ^ 8).astype(np.float64) - 8) if type_name == "s4" else codes.astype(np.float64)
    return codes.view(DTYPES[type_name]).astype(np.float64)
