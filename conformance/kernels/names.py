"""Reads the name of a kernel of any family."""

import re

from conformance.errors import UsageError, unknown
from conformance.kernels.block_scaled import BlockScaledGemm
from conformance.kernels.blockwise import BlockwiseGemm
from conformance.kernels.collective import CollectiveGemm
from conformance.kernels.conv import Conv2d, Conv3d
from conformance.kernels.epilogue import Epilogue
from conformance.kernels.gemm import Gemm
from conformance.kernels.kernel import Kernel
from conformance.kernels.reduction import Reduction
from conformance.kernels.tile_iterator import TileIterator
from conformance.kernels.user import UserGemm

FAMILIES: tuple[type[Kernel], ...] = (
    *(CollectiveGemm, Gemm, BlockwiseGemm, BlockScaledGemm),
    *(Conv2d, Conv3d, Reduction, Epilogue, TileIterator),
)

EXAMPLE = "SM80_Device_Gemm_f16t_f16n_f16t_tensorop_f32_128x128x32_1x1x1_3_align8-8-8"


def parse_kernel(name: str) -> Kernel:
    """The kernel that `name` describes. It has neither `test_` nor a compiler."""
    try:
        return _family_of(name).from_name(name)
    except UsageError as error:
        raise UsageError(f"bad name {name[:200]!r}: {error}") from None


def _family_of(name: str) -> type[Kernel]:
    match = re.match(r"SM\d+_Device_([a-z0-9]+)", name, re.IGNORECASE)
    if not match:
        raise UsageError(f"a name looks like {EXAMPLE}. To select by a part of one, use -k.")
    if match[1].lower() == UserGemm.family.lower():
        return UserGemm
    classes = [family for family in FAMILIES if family.family.lower() == match[1].lower()]
    if not classes:
        raise unknown("family", match[1], dict.fromkeys(family.family for family in FAMILIES))
    return next((family for family in classes if family.describes(name)), classes[-1])
