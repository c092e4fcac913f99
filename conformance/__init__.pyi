"""What type checkers and editors see in place of `__init__.py`, which loads its exports lazily.

A kernel's constructor takes more than its fields hold: `a="f16"` becomes the `Element` f16, and a list
becomes a tuple. So each class is declared again here, with the constructor that users really call.
tests/test_api.py holds these declarations to the classes.
"""

from typing import Literal, Required, TypeAlias, TypedDict, Unpack

from conformance.dispatch.arrays import gemm
from conformance.elements import Element
from conformance.execution.device import Device
from conformance.kernels.families.block_scaled import kernel as _block_scaled
from conformance.kernels.families.blockwise import kernel as _blockwise
from conformance.kernels.families.classic_gemm import kernel as _classic_gemm
from conformance.kernels.families.collective import kernel as _collective
from conformance.kernels.families.collective_conv import kernel as _collective_conv
from conformance.kernels.families.conv import kernel as _conv
from conformance.kernels.families.conversion import kernel as _conversion
from conformance.kernels.families.epilogue import kernel as _epilogue
from conformance.kernels.families.fused import kernel as _fused
from conformance.kernels.families.gather_scatter import kernel as _gather_scatter
from conformance.kernels.families.gemm import kernel as _gemm
from conformance.kernels.families.grouped import kernel as _grouped
from conformance.kernels.families.mixed_input import kernel as _mixed_input
from conformance.kernels.families.mma import kernel as _mma
from conformance.kernels.families.reduction import kernel as _reduction
from conformance.kernels.families.sparse import kernel as _sparse
from conformance.kernels.families.tile_iterator import kernel as _tile_iterator
from conformance.kernels.families.user_conv.kernel import UserConv2d, UserConv3d
from conformance.kernels.families.user_gemm.kernel import UserCollectiveGemm, UserGemm
from conformance.kernels.families.user_kernel.kernel import UserKernel
from conformance.kernels.families.user_kernel.parts import Scalar, Size, Tensor
from conformance.layouts import Layouts
from conformance.testgen.families.user_kernel.evaluation import rounded
from conformance.testgen.family import Family
from conformance.testgen.registry import register_family
from conformance.testgen.suite import Suite, sweep

__all__ = [
    "BlockScaledGemm",
    "BlockwiseGemm",
    "ClassicGemm",
    "CollectiveConv2d",
    "CollectiveConv3d",
    "CollectiveGemm",
    "Conv2d",
    "Conv3d",
    "Conversion",
    "Epilogue",
    "Family",
    "FusedGemm",
    "GatherScatterGemm",
    "Gemm",
    "GroupedGemm",
    "MixedInputGemm",
    "Mma",
    "Reduction",
    "Scalar",
    "Size",
    "SparseGemm",
    "Suite",
    "Tensor",
    "TileIterator",
    "UserCollectiveGemm",
    "UserConv2d",
    "UserConv3d",
    "UserGemm",
    "UserKernel",
    "gemm",
    "register_family",
    "rounded",
    "select",
    "sweep",
]

_Element: TypeAlias = Element | str
_Pair: TypeAlias = tuple[int, int] | list[int]
_Triple: TypeAlias = tuple[int, int, int] | list[int]
_Stages: TypeAlias = int | Literal["auto"]

# Every enumeration of choices is a StrEnum, so `str` stands for its members too.
class _Product(TypedDict, total=False):
    arch: Required[int]
    a: Required[_Element]
    b: Required[_Element]
    output: Required[_Element]
    accumulator: Required[_Element]
    tile: Required[_Triple]
    activation: str
    compute: _Element | None

class _Gemm(_Product):
    layouts: Layouts | str
    alignment: _Triple

class _Warps(TypedDict, total=False):
    opclass: str
    math: str
    warps: _Triple | None
    instruction: _Triple | None

class _Threadblock(_Gemm, _Warps, total=False):
    stages: Required[int]
    swizzle: int

class _Clustered(_Gemm, total=False):
    stages: _Stages
    stream_k: bool
    cluster: _Triple
    source: _Element | None

class _Collective(_Clustered, total=False):
    schedule: str
    epilogue: str

class _EitherApi(_Clustered, _Warps, total=False):
    swizzle: int | None
    schedule: str | None
    epilogue: str | None

class _Conv(_Product, _Warps, total=False):
    operator: Required[str]
    stages: Required[int]
    iterator: str
    strided: bool
    swizzle: int
    split_k: str
    slices: int
    alignment: _Triple | None

class _CollectiveConv(_Product, total=False):
    operator: Required[str]
    cluster: _Triple
    stages: _Stages

class Gemm(_gemm.Gemm):
    def __init__(
        self,
        *,
        conjugate: tuple[bool, bool] | list[bool] = ...,
        stream_k: bool = ...,
        **fields: Unpack[_Threadblock],
    ) -> None: ...

class ClassicGemm(_classic_gemm.ClassicGemm):
    def __init__(self, *, variant: str = ..., **fields: Unpack[_Threadblock]) -> None: ...

class GatherScatterGemm(_gather_scatter.GatherScatterGemm):
    def __init__(
        self,
        *,
        gather_a: bool = ...,
        gather_b: bool = ...,
        scatter_d: bool = ...,
        **fields: Unpack[_Threadblock],
    ) -> None: ...

class CollectiveGemm(_collective.CollectiveGemm):
    def __init__(self, **fields: Unpack[_Collective]) -> None: ...

class BlockwiseGemm(_blockwise.BlockwiseGemm, CollectiveGemm):
    def __init__(
        self, *, granularity: _Triple = ..., scales_along_k: bool = ..., **fields: Unpack[_Collective]
    ) -> None: ...

class BlockScaledGemm(_block_scaled.BlockScaledGemm, CollectiveGemm):
    def __init__(
        self,
        *,
        scales: tuple[_Element, int] = ...,
        output_scales: tuple[_Element, int, str] | None = ...,
        **fields: Unpack[_Collective],
    ) -> None: ...

class MixedInputGemm(_mixed_input.MixedInputGemm, CollectiveGemm):
    def __init__(
        self, *, scale: _Element | None = ..., zeros: bool = ..., **fields: Unpack[_Collective]
    ) -> None: ...

class GroupedGemm(_grouped.GroupedGemm):
    def __init__(
        self,
        *,
        grouping: str = ...,
        granularity: _Triple | None = ...,
        scales_along_k: bool | None = ...,
        scales: tuple[_Element, int] | None = ...,
        **fields: Unpack[_EitherApi],
    ) -> None: ...

class FusedGemm(_fused.FusedGemm):
    def __init__(self, *, fusion: str = ..., fuser: str = ..., **fields: Unpack[_EitherApi]) -> None: ...

class SparseGemm(_sparse.SparseGemm):
    def __init__(self, *, splits_k: bool = ..., **fields: Unpack[_EitherApi]) -> None: ...

class Conv2d(_conv.Conv2d):
    def __init__(self, **fields: Unpack[_Conv]) -> None: ...

class Conv3d(_conv.Conv3d):
    def __init__(self, **fields: Unpack[_Conv]) -> None: ...

class CollectiveConv2d(_collective_conv.CollectiveConv2d):
    def __init__(self, **fields: Unpack[_CollectiveConv]) -> None: ...

class CollectiveConv3d(_collective_conv.CollectiveConv3d):
    def __init__(self, **fields: Unpack[_CollectiveConv]) -> None: ...

class Conversion(_conversion.Conversion):
    def __init__(
        self,
        *,
        arch: int,
        source: _Element,
        target: _Element,
        rounding: str = ...,
        width: int | None = ...,
        variant: str = ...,
    ) -> None: ...

class Epilogue(_epilogue.Epilogue):
    def __init__(
        self,
        *,
        arch: int,
        output: _Element,
        accumulator: _Element,
        tile: _Triple,
        alignment: int,
        opclass: str = ...,
        warps: _Triple | None = ...,
        compute: _Element | None = ...,
    ) -> None: ...

class Mma(_mma.Mma):
    def __init__(
        self, *, arch: int, a: _Element, b: _Element, accumulator: _Element, instruction: _Triple
    ) -> None: ...

class Reduction(_reduction.Reduction):
    def __init__(
        self,
        *,
        arch: int,
        workspace: _Element,
        output: _Element,
        accumulator: _Element,
        alignment: int,
        tile: _Pair = ...,
        partitions: int = ...,
        compute: _Element | None = ...,
    ) -> None: ...

class TileIterator(_tile_iterator.TileIterator):
    def __init__(
        self,
        *,
        arch: int,
        element: _Element,
        tile: _Pair,
        threads: int,
        alignment: int,
        layout: str = ...,
        advance: str = ...,
        vector: int | None = ...,
    ) -> None: ...

# Declared again so that it returns the `Gemm` above.
def select(
    types: _Element | tuple[_Element, _Element, _Element] | list[_Element],
    sizes: _Triple,
    layouts: Layouts | str = ...,
    *,
    batch: int = ...,
    alignment: _Triple = ...,
    gpu: Device | int | str | None = ...,
    allow_tf32x3: bool = ...,
) -> Gemm: ...
