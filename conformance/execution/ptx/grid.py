"""The threads of one launch, numbered cluster by cluster and block by block."""

import re
from functools import cached_property
from math import prod

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.plan import Extent
from conformance.execution.ptx.types import Array, Indices, Mask

SPECIAL_REGISTER = re.compile(
    r"%(n?tid|n?ctaid|n?clusterid|cluster_n?ctaid)\.[xyz]|%laneid|%smid|%cluster_n?ctarank"
    r"|%warpid|%lanemask_(eq|lt|le|gt|ge)|%dynamic_smem_size"
)
WARPS_PER_WARPGROUP = 4
WARPGROUP_SIZE = WARPS_PER_WARPGROUP * WARP_SIZE


class Grid:
    """Maps each thread's number to its cluster, block, warp and lane, and gives the special registers.

    Blocks and warps are numbered through the whole grid. A block's rank is its place in its cluster.
    """

    def __init__(self, blocks: Extent, block: Extent, cluster: Extent = (1, 1, 1)) -> None:
        clusters = tuple(whole // part for whole, part in zip(blocks, cluster, strict=True))
        self._extents = {"ctaid": blocks, "tid": block, "cluster_ctaid": cluster, "clusterid": clusters}
        self.block_count, self.cluster_count, self.cluster_size = prod(blocks), prod(clusters), prod(cluster)
        # A last warp that is not full has lanes that never start.
        self.warps_per_block = -(-prod(block) // WARP_SIZE)
        self.warps_per_cluster = self.warps_per_block * self.cluster_size
        self.warp_count = self.warps_per_block * self.block_count
        self.block_size = self.warps_per_block * WARP_SIZE
        self.size = self.block_count * self.block_size
        self.threads = np.arange(self.size)
        self.block_of, self._place_in_block = np.divmod(self.threads, self.block_size)
        self.warp_of, self.lane_of = np.divmod(self.threads, WARP_SIZE)
        self.started: Mask = self._place_in_block < prod(block)

    @cached_property
    def cluster_of(self) -> Indices:
        return self.block_of // self.cluster_size

    @cached_property
    def rank_of(self) -> Indices:
        return self.block_of % self.cluster_size

    def special_register(self, name: str) -> Array:
        kind, _, axis = name[1:].partition(".")
        values: Array | list[int]
        if kind in ("smid", "dynamic_smem_size"):
            # The machine sets them.
            values = [0]
        elif kind == "warpid":
            values = self._place_in_block // WARP_SIZE
        elif kind.startswith("lanemask"):
            own = 1 << self.lane_of
            below, above = own - 1, (1 << WARP_SIZE) - 2 * own
            values = {"eq": own, "lt": below, "le": below | own, "gt": above, "ge": above | own}[kind[-2:]]
        elif not axis:
            values = {"laneid": self.lane_of, "cluster_ctarank": self.rank_of}.get(kind, [self.cluster_size])
        elif kind in self._extents:
            values = self._coordinate(kind, "xyz".index(axis), self.threads)
        else:
            values = [self._extents[kind.replace("n", "", 1)]["xyz".index(axis)]]
        return np.array(values, np.uint32)

    def in_odd_cluster(self) -> Mask:
        """As on a chessboard: a cluster's neighbours along each axis have the other colour."""
        x, y, z = (self._coordinate("clusterid", axis, self.threads) for axis in range(3))
        odd: Mask = (x + y + z) % 2 == 1
        return odd

    def coordinates(self, kind: str, thread: int) -> tuple[int, ...]:
        return tuple(int(self._coordinate(kind, axis, np.array(thread))) for axis in range(3))

    def describe(self, thread: int) -> str:
        return f"{self.describe_block(thread // self.block_size)}, thread {self.coordinates('tid', thread)}"

    def describe_warp(self, warp: int) -> str:
        block, place = divmod(warp, self.warps_per_block)
        return f"{self.describe_block(block)}, warp {place}"

    def describe_block(self, block: int) -> str:
        return f"block {self.coordinates('ctaid', block * self.block_size)}"

    def _coordinate(self, kind: str, axis: int, threads: Array) -> Array:
        if kind == "ctaid":
            cluster, within = (
                self._coordinate(each, axis, threads) for each in ("clusterid", "cluster_ctaid")
            )
            return np.asarray(cluster * self._extents["cluster_ctaid"][axis] + within)
        linear = {"tid": self._place_in_block, "clusterid": self.cluster_of}.get(kind, self.rank_of)
        extents = self._extents[kind]
        return np.asarray(linear[threads] // prod(extents[:axis]) % extents[axis])
