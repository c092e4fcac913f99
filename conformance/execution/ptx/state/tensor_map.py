"""The descriptor of a TMA copy: the CPU executor's own encoding of one, and the box that it describes."""

import struct
from collections.abc import Sequence
from functools import lru_cache, reduce
from math import ceil

import numpy as np

from conformance.execution.plan import TENSOR_MAP_BYTES, Im2colMap, TensorMap, TiledMap
from conformance.execution.ptx.state.im2col import PixelWalk
from conformance.execution.ptx.state.swizzles import Swizzle
from conformance.execution.ptx.types import Indices, not_implemented

_MOST_AXES = 5
_CHUNK = 16
# Newer CUTLASS clears a bit in the second word of the driver's descriptor, so that word is left empty.
_LAYOUT = struct.Struct("<Q8x4s5B5B5H5I4Q")
# Behind that, an im2col descriptor has its lower and its upper corner.
_CORNERS = struct.Struct("<3h3h")
_TILED, _IM2COL = b"tile", b"im2c"

# By CUtensorMapDataType: the bits of an element in global memory, and in shared memory.
_BITS = {
    number: (bits, bits) for number, bits in enumerate((8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4))
}
_BITS |= {14: (4, 8), 15: (6, 8)}
_FLUSHING, _TF32 = (10, 12), 11
# By CUtensorMapSwizzle.
_SWIZZLES = {0: Swizzle(16), 1: Swizzle(32), 2: Swizzle(64), 3: Swizzle(128), 4: Swizzle(128, atom=32)}


def broken_rule(tensor_map: TensorMap) -> str | None:
    """The first of the driver's documented conditions that the arguments do not meet."""
    global_bits, shared_bits = _BITS.get(tensor_map.data_type, (0, 0))
    alignment = 16 if global_bits == shared_bits else 32
    rules = [
        (global_bits > 0, "a known data type"),
        (0 < len(tensor_map.extents) <= _MOST_AXES, f"1 to {_MOST_AXES} axes"),
        (all(0 < extent <= 1 << 32 for extent in tensor_map.extents), "extents from 1 to 2^32"),
        (tensor_map.address % alignment == 0, f"an address aligned to {alignment} bytes"),
        (
            all(stride % alignment == 0 for stride in tensor_map.strides),
            f"strides aligned to {alignment} bytes",
        ),
        (all(stride < 1 << 40 for stride in tensor_map.strides), "strides under 2^40"),
        (all(0 < step <= 8 for step in tensor_map.steps), "steps from 1 to 8"),
    ]
    if isinstance(tensor_map, TiledMap) and not tensor_map.interleave:
        row, swizzle = tensor_map.box[0] * shared_bits // 8, _SWIZZLES.get(tensor_map.swizzle, Swizzle(128))
        rules += [
            (all(0 < extent <= 256 for extent in tensor_map.box), "a box of 1 to 256 along each axis"),
            (row % _CHUNK == 0, "a box whose rows are whole multiples of 16 bytes"),
            (not tensor_map.swizzle or row <= swizzle.span, "a box no wider than its swizzle"),
            (alignment == 16 or tensor_map.box[0] == 128, "a box of 128 elements that it unpacks"),
            (alignment == 16 or tensor_map.extents[0] % 128 == 0, "whole boxes of elements that it unpacks"),
        ]
    if isinstance(tensor_map, Im2colMap):
        rules += _im2col_rules(tensor_map, shared_bits)
    return next((rule for holds, rule in rules if not holds), None)


def _im2col_rules(tensor_map: Im2colMap, bits: int) -> list[tuple[bool, str]]:
    axes, span = len(tensor_map.extents) - 2, _SWIZZLES.get(tensor_map.swizzle, Swizzle(128)).span
    corners, limit = tensor_map.lower_corner + tensor_map.upper_corner, 2 ** (16 // max(1, axes) - 1)
    edges = zip(tensor_map.extents[1:], tensor_map.lower_corner, tensor_map.upper_corner, strict=False)
    return [
        (axes > 0, "3 to 5 axes for im2col"),
        (all(-limit <= corner < limit for corner in corners), f"corners from {-limit} to {limit - 1}"),
        (all(lower < extent + upper for extent, lower, upper in edges), "corners that enclose a pixel"),
        (
            0 < tensor_map.channels <= 256 and 0 < tensor_map.pixels <= 1024,
            "1 to 256 channels of 1 to 1024 pixels",
        ),
        (
            not tensor_map.swizzle or tensor_map.channels * bits <= 8 * span,
            "channels no wider than its swizzle",
        ),
    ]


def encode(tensor_map: TensorMap) -> bytes:
    def padded(values: Sequence[int], count: int = _MOST_AXES) -> tuple[int, ...]:
        return (*values, *[0] * (count - len(values)))

    if isinstance(tensor_map, Im2colMap):
        kind, box = _IM2COL, [tensor_map.channels, tensor_map.pixels]
        corners = _CORNERS.pack(*padded(tensor_map.lower_corner, 3), *padded(tensor_map.upper_corner, 3))
    else:
        assert isinstance(tensor_map, TiledMap)
        kind, box, corners = _TILED, [*tensor_map.box], b""
    modes = tensor_map.data_type, tensor_map.interleave, tensor_map.swizzle, tensor_map.fill
    last_indices = tuple(extent - 1 for extent in tensor_map.extents)
    per_axis = (
        *padded(tensor_map.steps),
        *padded(box),
        *padded(last_indices),
        *padded(tensor_map.strides, 4),
    )
    content = _LAYOUT.pack(tensor_map.address, kind, len(last_indices), *modes, *per_axis)
    return (content + corners).ljust(TENSOR_MAP_BYTES, b"\0")


def with_field(content: bytes, field: str, axis: int, value: int) -> bytes:
    """The descriptor with another `address`, or with another `dim` or `stride` along one axis."""
    values = list(_LAYOUT.unpack_from(content))
    first = {"address": 0, "dim": len(values) - 2 * _MOST_AXES + 1, "stride": len(values) - _MOST_AXES + 1}
    values[first[field] + axis] = (value - 1) % (1 << 32) if field == "dim" else value
    return _LAYOUT.pack(*values).ljust(TENSOR_MAP_BYTES, b"\0")


class Box:
    """What one copy moves, as chunks that take 16 bytes each in shared memory."""

    def __init__(self, content: bytes) -> None:
        self._address, kind, self.rank, data_type, interleave, swizzle, fill, *per_axis = _LAYOUT.unpack_from(
            content
        )
        steps, box, last_indices, self._strides = (
            per_axis[start : start + self.rank] for start in (0, 5, 10, 15)
        )
        self._extents = [index + 1 for index in last_indices]
        self._bits, shared_bits = _BITS[data_type]
        self.chunk_bytes = _CHUNK * self._bits // shared_bits
        """In global memory. Fewer than 16 where the copy pads narrow elements."""
        self.rounds_to_tf32 = data_type == _TF32
        row_bytes = box[0] * shared_bits // 8
        if interleave or fill or data_type in _FLUSHING or steps[0] != 1 or swizzle not in _SWIZZLES:
            raise not_implemented(
                "a TMA descriptor that interleaves, flushes, fills with NaN or skips elements"
            )
        self.swizzle = _SWIZZLES[swizzle]
        if swizzle and row_bytes != self.swizzle.span:
            raise not_implemented("a TMA descriptor whose box is narrower than its swizzle")
        self._along_row = np.arange(row_bytes // _CHUNK) * self.chunk_bytes
        self._along_axes = [
            np.arange(ceil(size / step)) * step for size, step in zip(box[1:], steps[1:], strict=True)
        ]
        self.walk: PixelWalk | None = None
        """In im2col mode it picks the rows, and there is only one other axis."""
        if kind == _IM2COL:
            corners, axes = list(_CORNERS.unpack_from(content, _LAYOUT.size)), self.rank - 2
            self.walk = PixelWalk(
                self._extents[1:-1], steps[1:-1], corners[:axes], corners[3 : 3 + axes], box[1]
            )
            self._along_axes = [np.arange(box[1])]
        self.offsets = (
            np.arange(self._along_row.size * np.prod([each.size for each in self._along_axes], dtype=int))
            * _CHUNK
        )
        """Of each chunk in shared memory, before the swizzle."""

    def is_aligned(self, coordinates: list[int]) -> bool:
        return coordinates[0] * self._bits % (8 * _CHUNK) == 0

    def locate(self, coordinates: list[int], tap: Sequence[int] = ()) -> tuple[Indices, Indices]:
        """Each chunk's address in global memory, and how many of its bytes lie inside the tensor.

        In im2col mode, `tap` is added to every pixel's spatial coordinates.
        """
        starts = coordinates[0] * self._bits // 8 + self._along_row
        inside = np.clip(self._extents[0] * self._bits // 8 - starts, 0, self.chunk_bytes) * (starts >= 0)
        if self.walk:
            places = np.array(self.walk.places(coordinates[1:]))
            places[: len(tap)] += np.array(tap, int)[:, None]
            is_inside = ((places >= 0) & (self._extents[1:] > places.T).T).all(axis=0)
            rows = self._address + self._strides[: self.rank - 1] @ places
            return np.add.outer(rows, starts).ravel(), np.multiply.outer(is_inside, inside).ravel()
        offsets, factors = [self._address + starts], [inside]
        for first, along, extent, stride in zip(
            coordinates[1:], self._along_axes, self._extents[1:], self._strides, strict=False
        ):
            indices = first + along
            offsets.append(indices * stride)
            factors.append((indices >= 0) & (indices < extent))
        return reduce(np.add.outer, offsets[::-1]).ravel(), reduce(np.multiply.outer, factors[::-1]).ravel()


@lru_cache(maxsize=64)
def decode(content: bytes) -> Box | None:
    """None if the bytes are no descriptor."""
    return Box(content) if _LAYOUT.unpack_from(content)[1] in (_TILED, _IM2COL) else None
