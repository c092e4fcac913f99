"""How a user's own GEMM is tested: as the shipped kernel that its binary turns out to be like."""

from conformance.kernels.families.user_gemm.kernel import UserCollectiveGemm, UserGemm
from conformance.testgen.families import (
    block_scaled,
    blockwise,
    classic_gemm,
    collective,
    gather_scatter,
    gemm,
    grouped,
    mixed_input,
    sparse,
)
from conformance.testgen.families.user_gemm.by_type import UsersGemmFamily
from conformance.testgen.family import AnyFamily

_MODULES = (
    gemm,
    classic_gemm,
    gather_scatter,
    collective,
    mixed_input,
    blockwise,
    block_scaled,
    grouped,
    sparse,
)
_SHIPPED: list[AnyFamily] = [family for module in _MODULES for family in module.FAMILIES]

FAMILIES = (UsersGemmFamily(UserGemm, _SHIPPED), UsersGemmFamily(UserCollectiveGemm, _SHIPPED))
