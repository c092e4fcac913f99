"""Conformance tests for CUTLASS kernels. These are the names that suite files and programs need."""

from conformance.dispatch.arrays import gemm
from conformance.dispatch.selection import select
from conformance.kernels.block_scaled import BlockScaledGemm
from conformance.kernels.blockwise import BlockwiseGemm
from conformance.kernels.collective import CollectiveGemm
from conformance.kernels.conv import Conv2d, Conv3d
from conformance.kernels.epilogue import Epilogue
from conformance.kernels.gemm import Gemm
from conformance.kernels.reduction import Reduction
from conformance.kernels.tile_iterator import TileIterator
from conformance.kernels.user import UserCollectiveGemm, UserGemm
from conformance.testgen.suite import Suite, sweep

__all__ = [
    "BlockScaledGemm",
    "BlockwiseGemm",
    "CollectiveGemm",
    "Conv2d",
    "Conv3d",
    "Epilogue",
    "Gemm",
    "Reduction",
    "Suite",
    "TileIterator",
    "UserCollectiveGemm",
    "UserGemm",
    "gemm",
    "select",
    "sweep",
]
