"""Which operand types each architecture multiplies through the 2.x API, and with which instructions."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from itertools import product

from conformance.elements import (
    FP8,
    Element,
    bf16,
    cf32,
    cf64,
    f16,
    f32,
    f64,
    s4,
    s8,
    s32,
    tf32,
    u4,
    u8,
)
from conformance.kernels.kernel import Shape


class OpClass(StrEnum):
    SIMT = "simt"
    TENSOR_OP = "tensorop"


class Math(StrEnum):
    """The math operation, where CUTLASS has several for one pair of types."""

    DEFAULT = "default"
    FAST_F32 = "fast_f32"  # 3xTF32
    FAST_F16 = "fast_f16"
    FAST_BF16 = "fast_bf16"
    FAST_ACCUMULATION = "fastaccum"
    GAUSSIAN = "gaussian"


@dataclass(frozen=True)
class Multiplier:
    """One way to multiply: the architectures and types that have it, and CUTLASS's tag for it."""

    archs: tuple[int, ...]
    opclass: OpClass
    operands: tuple[tuple[Element, Element], ...]
    accumulators: tuple[Element, ...]
    instructions: tuple[Shape, ...] = ()
    """The first is the default, unless the alignment asks for dp4a. The 3.x builders choose their own."""
    operator: str = "OpMultiplyAdd"
    math: Math = Math.DEFAULT
    narrows_to: Element | None = None
    """The type to which the mainloop rounds wider operands."""


def same_types(*elements: Element) -> tuple[tuple[Element, Element], ...]:
    """Pairs in which A and B have one type."""
    return tuple((element, element) for element in elements)


def both_orders(wide: Element, *narrow: Element) -> tuple[tuple[Element, Element], ...]:
    return tuple(pair for element in narrow for pair in ((wide, element), (element, wide)))


_SIMT, _TENSOR = OpClass.SIMT, OpClass.TENSOR_OP
_EVERY_ARCH = (50, 60, 61, 70, 75, 80, 90)
FP8_PAIRS = tuple(product(FP8, FP8))
_SCALAR, DP4A = (1, 1, 1), (1, 1, 4)
_K4, _K8, _K16, _K32 = (8, 8, 4), (16, 8, 8), (16, 8, 16), (16, 8, 32)
_TALL_K4 = (16, 8, 4)
_COMPLEX, _SATURATE = "OpMultiplyAddComplex", "OpMultiplyAddSaturate"
_UPCAST = "OpMultiplyAddMixedInputUpcast"

MULTIPLIERS = (
    Multiplier(_EVERY_ARCH, _SIMT, same_types(f16), (f32, f16), (_SCALAR,)),
    Multiplier(_EVERY_ARCH, _SIMT, same_types(f32), (f32,), (_SCALAR,)),
    Multiplier(_EVERY_ARCH, _SIMT, same_types(f64), (f64,), (_SCALAR,)),
    Multiplier((50, 60, 70, 75, 80, 90), _SIMT, same_types(s8), (s32,), (_SCALAR,)),
    Multiplier((61,), _SIMT, same_types(s8), (s32,), (_SCALAR, DP4A)),
    Multiplier((50, 80), _SIMT, same_types(cf32), (cf32,), (_SCALAR,), _COMPLEX),
    Multiplier((50, 80), _SIMT, same_types(cf64), (cf64,), (_SCALAR,), _COMPLEX),
    Multiplier((70,), _TENSOR, same_types(f16), (f32, f16), (_K4,)),
    Multiplier((75,), _TENSOR, same_types(f16), (f32, f16), (_K8,)),
    Multiplier((75,), _TENSOR, same_types(s8, u8), (s32,), ((8, 8, 16),), _SATURATE),
    Multiplier((75,), _TENSOR, same_types(s4, u4), (s32,), ((8, 8, 32),), _SATURATE),
    Multiplier((80,), _TENSOR, same_types(f16), (f32, f16), (_K16, _K8)),
    Multiplier((80,), _TENSOR, same_types(bf16), (f32,), (_K16, _K8)),
    Multiplier((80,), _TENSOR, same_types(tf32), (f32,), (_K8, _TALL_K4)),
    Multiplier((80,), _TENSOR, same_types(f32), (f32,), (_K8, _TALL_K4), narrows_to=tf32),
    Multiplier(
        (80,), _TENSOR, same_types(f32), (f32,), (_K8, _TALL_K4), "OpMultiplyAddFastF32", Math.FAST_F32
    ),
    Multiplier((80,), _TENSOR, same_types(f32), (f32,), (_K8,), "OpMultiplyAddFastF16", Math.FAST_F16, f16),
    Multiplier(
        (80,), _TENSOR, same_types(f32), (f32,), (_K8,), "OpMultiplyAddFastBF16", Math.FAST_BF16, bf16
    ),
    Multiplier((80,), _TENSOR, same_types(f64), (f64,), (_K4,)),
    Multiplier((80,), _TENSOR, same_types(s8, u8), (s32,), (_K32, _K16), _SATURATE),
    Multiplier((80,), _TENSOR, same_types(s4, u4), (s32,), ((16, 8, 64),), _SATURATE),
    Multiplier((80,), _TENSOR, both_orders(f16, s8, u8), (f32, f16), (_K16,), _UPCAST),
    Multiplier((80,), _TENSOR, both_orders(bf16, s8, u8), (f32,), (_K16,), _UPCAST),
    Multiplier((80,), _TENSOR, both_orders(s8, s4), (s32,), (_K32,), _UPCAST),
    Multiplier((80,), _TENSOR, same_types(cf32), (cf32,), (_K8,), _COMPLEX, narrows_to=tf32),
    Multiplier(
        (80,), _TENSOR, same_types(cf32), (cf32,), (_K8,), "OpMultiplyAddComplexFastF32", Math.FAST_F32
    ),
    Multiplier((80,), _TENSOR, same_types(cf64), (cf64,), (_K4,), _COMPLEX),
    Multiplier(
        (80,), _TENSOR, same_types(cf64), (cf64,), (_K4,), "OpMultiplyAddGaussianComplex", Math.GAUSSIAN
    ),
    Multiplier((89,), _TENSOR, FP8_PAIRS, (f32,), (_K32,)),
    Multiplier((89,), _TENSOR, FP8_PAIRS, (f32,), (_K32,), "OpMultiplyAddFastAccum", Math.FAST_ACCUMULATION),
    Multiplier((90,), _SIMT, same_types(*FP8), (f32,), (_SCALAR,)),
    Multiplier((90,), _TENSOR, same_types(f64), (f64,), (_TALL_K4, _K8, _K16)),
)


@cache
def find_multiplier(arch: int, opclass: OpClass, a: Element, b: Element, math: Math) -> Multiplier | None:
    for row in MULTIPLIERS:
        if arch in row.archs and (row.opclass, row.math) == (opclass, math) and (a, b) in row.operands:
            return row
    return None
