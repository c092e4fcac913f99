"""The threads of one launch, numbered block by block."""

from math import prod

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.plan import Extent
from conformance.execution.ptx.types import Array, Mask


class Grid:
    """Maps each thread's number to its block, warp and lane, and gives the special registers."""

    def __init__(self, blocks: Extent, block: Extent) -> None:
        self._extents = {"ctaid": blocks, "tid": block}
        self.block_count = prod(blocks)
        # A last warp that is not full has lanes that never start.
        self.block_size = -(-prod(block) // WARP_SIZE) * WARP_SIZE
        self.size = self.block_count * self.block_size
        self.threads = np.arange(self.size)
        self.block_of, self._rank = np.divmod(self.threads, self.block_size)
        self.lane_of = self.threads % WARP_SIZE
        self.warp_of = (self._rank // WARP_SIZE).astype(np.uint8)
        self.started: Mask = self._rank < prod(block)

    def special_register(self, name: str) -> Array:
        if name == "%laneid":
            return self.lane_of.astype(np.uint32)
        kind, axis = name[1:-2], "xyz".index(name[-1])
        extents = self._extents[kind.removeprefix("n")]
        if kind.startswith("n"):
            return np.array([extents[axis]], np.uint32)
        linear = self._rank if kind == "tid" else self.block_of
        coordinates: Array = linear // prod(extents[:axis]) % extents[axis]
        return coordinates.astype(np.uint32)

    def in_odd_block(self) -> Mask:
        """As on a chessboard: a block's neighbours along each axis have the other colour."""
        x, y, z = (self.special_register(f"%ctaid.{axis}") for axis in "xyz")
        odd: Mask = (x + y + z) % 2 == 1
        return odd

    def describe(self, thread: int) -> str:
        def coordinates(kind: str) -> tuple[int, ...]:
            return tuple(int(self.special_register(f"%{kind}.{axis}")[thread]) for axis in "xyz")

        return f"block {coordinates('ctaid')}, thread {coordinates('tid')}"
