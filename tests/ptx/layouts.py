"""Puts a matrix into shared memory element by element, after the ISA's table of canonical layouts."""

import numpy as np

from conformance.execution.ptx.types import DTYPES

LEADING, STRIDE = 2048, 1024
_SWIZZLE_CODES = {16: 0, 32: 6, 64: 4, 128: 2}


def place(image, start, matrix, type_name, span, transposed=False):
    """`matrix` has a row for each M or N. Returns the bits of its descriptor, without the start."""
    content = np.ascontiguousarray(matrix.astype(DTYPES["f32" if type_name == "tf32" else type_name]))
    size, per_chunk = content.itemsize, 16 // content.itemsize
    leading, stride = (LEADING, STRIDE) if span > 16 and transposed else (128, 256 if span == 16 else STRIDE)
    for (row, k), element in zip(
        np.ndindex(matrix.shape), content.view(np.uint8).reshape(-1, size), strict=True
    ):
        if not transposed:
            along_k = k // per_chunk * (leading if span == 16 else 16) + k % per_chunk * size
            offset = row % 8 * span + row // 8 * stride + along_k
        elif span == 16:
            offset = row % per_chunk * size + row // per_chunk * stride + k % 8 * 16 + k // 8 * leading
        else:
            offset = row * size % span + row * size // span * leading + k % 8 * span + k // 8 * stride
        offset += start
        offset ^= offset // 128 % (span // 16) * 16
        image[offset : offset + size] = element
    return leading >> 4 << 16 | stride >> 4 << 32 | _SWIZZLE_CODES[span] << 61


def descriptor(register, start, bits):
    return f"""add.u32 %r30, %shared, {start}; and.b32 %r30, %r30, 0x3FFFF; shr.u32 %r30, %r30, 4;
        cvt.u64.u32 {register}, %r30; or.b64 {register}, {register}, {bits:#x};"""
