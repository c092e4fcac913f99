"""Conformance tests for CUTLASS kernels. These are the names that suite files and programs need."""

from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from conformance.dispatch.arrays import gemm
    from conformance.dispatch.selection import select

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


def __getattr__(name: str) -> object:
    """Dispatch loads most of the package, which would slow the start of each sandbox's child."""
    if name not in ("gemm", "select"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from conformance.dispatch import arrays, selection

    return arrays.gemm if name == "gemm" else selection.select
