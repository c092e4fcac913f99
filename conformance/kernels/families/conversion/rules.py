"""Which converters CUTLASS has, and which of them are also plain C++."""

from enum import StrEnum

from conformance.elements import (
    FP8,
    Element,
    bf16,
    e2m1,
    e2m3,
    e3m2,
    e4m3,
    e5m2,
    f16,
    f32,
    s2,
    s4,
    s8,
    s32,
    tf32,
    u2,
    u4,
    u8,
    ue4m3,
    ue8m0,
)
from conformance.kernels.kernel import Rules
from conformance.reference.families.conversion import FORMATS, FloatFormat, IntegerFormat, Rounding

MOST_LANES = 32
FP6 = (e2m3, e3m2)
_BYTE_FLOATS = (*FP8, *FP6, ue4m3, ue8m0)
_WITHOUT_HOST_CODE = {
    *(
        (source, target)
        for source in (s2, u2, s4, u4)
        for target in (*FP8, f16)
        if (source, target) != (u4, e5m2)
    ),
    *((source, target) for source in (s8, u8) for target in (f16, f32)),
    (s4, f32),
    (e2m1, f16),
}


class Variant(StrEnum):
    PLAIN = "plain"
    CLAMP = "clamp"
    """`NumericConverterClamp`."""
    FAST = "fast"
    """`FastNumericArrayConverter`."""


def type_rules(source: Element, target: Element) -> Rules:
    yield {source, target} <= FORMATS.keys(), f"a conversion's types are among {', '.join(map(str, FORMATS))}"
    yield (
        not (source in (u4, u2) and target in (tf32, *FP6, e2m1)),
        "the cast from u4 or u2 to tf32, FP6 or FP4 is ambiguous",
    )


def rounding_rules(source: Element, target: Element, rounding: Rounding) -> Rules:
    yield (
        rounding is Rounding.NEAREST or not _is_always_exact(source, target),
        "a pair of types that never rounds has only the style rn",
    )
    yield (
        rounding is not Rounding.HALF_ULP or (source == f32 and target in (bf16, tf32)),
        "the style halfulp is for f32 to bf16 or tf32",
    )
    yield (
        rounding is not Rounding.HALF_ULP_DNTZ or (source, target) == (f32, tf32),
        "the style dntz is for f32 to tf32",
    )
    yield (
        rounding is not Rounding.NEAREST_FINITE or not target.is_integer,
        "the style satfinite is for a floating-point target",
    )
    yield (
        target != ue8m0 or rounding in (Rounding.NEAREST, Rounding.UP, Rounding.TOWARD_ZERO),
        "ue8m0 has the styles rp and rz, and rn stands for rp",
    )


def _is_always_exact(source: Element, target: Element) -> bool:
    """Whether no finite value lies between two of the target's, or is a float beyond them."""
    given, wanted = FORMATS[source], FORMATS[target]
    if isinstance(wanted, IntegerFormat):
        return source.is_integer
    if isinstance(given, FloatFormat):
        return given.exponent_bits <= wanted.exponent_bits and given.mantissa_bits <= wanted.mantissa_bits
    return source.precision <= target.precision and max(-given.lowest, given.highest) <= wanted.highest


def array_rules(source: Element, target: Element, width: int) -> Rules:
    yield 1 <= width <= MOST_LANES, f"an array has 1 to {MOST_LANES} elements"
    yield (
        not (source in _BYTE_FLOATS and target in _BYTE_FLOATS)
        or {source, target} <= {e4m3, e5m2}
        or (source == target and source in FP6),
        "arrays of FP8, FP6 and scales convert among each other only from FP8 to FP8, or FP6 to itself",
    )
    if source in (f32, s32) and target in (s8, u8):
        yield (
            width <= 2 or width % 4 == 0,
            "an array from 32 bits to s8 or u8 has 1, 2 or a multiple of 4 elements",
        )
    if (source, target) == (f32, e2m1):
        yield (
            width in (2, 4) or width % 8 == 0,
            "an array from f32 to e2m1 has 2, 4 or a multiple of 8 elements",
        )
    if (source in (f32, s32) and target in (s4, u4)) or (source, target) in ((e2m1, f32), (s4, s8)):
        yield width % 8 == 0, "an array of this pair of types has a multiple of 8 elements"


def variant_rules(
    source: Element, target: Element, rounding: Rounding, width: int | None, variant: Variant
) -> Rules:
    yield variant is Variant.PLAIN or rounding is Rounding.NEAREST, "clamp and fast have only the style rn"
    if variant is Variant.CLAMP:
        yield width is None, "the clamp converts scalars"
        yield (
            source in (f32, s32) and target in (s8, u8, s4, u4),
            "the clamp is for f32 or s32 to an integer of 8 or 4 bits",
        )
    if variant is Variant.FAST:
        yield (source, target) in ((s32, f32), (f32, s8)), "fast is for s32 to f32, and for f32 to s8"
        yield width is not None, "fast converts arrays"
        yield target == f32 or (width or 0) % 4 == 0, "a fast array of s8 has a multiple of 4 elements"


def is_plain_cxx(source: Element, target: Element, width: int | None, variant: Variant) -> bool:
    """The others have only PTX, or call device functions."""
    if variant is Variant.FAST:
        return target == f32
    return width is None or (source, target) not in _WITHOUT_HOST_CODE
