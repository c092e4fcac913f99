"""The converters that need no newer instruction, as device code and as plain C++."""

from dataclasses import replace

from conformance import Conversion, Suite, sweep
from conformance.elements import (
    bf16,
    e2m1,
    e2m3,
    e3m2,
    e4m3,
    e5m2,
    f16,
    f32,
    f64,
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

NARROW_FLOATS = [e4m3, e5m2, e2m3, e3m2, e2m1, ue4m3, ue8m0]
FLOATS = [f64, f32, tf32, f16, bf16, *NARROW_FLOATS]
NARROW_INTEGERS = [s8, u8, s4, u4, s2, u2]
INTEGERS = [s32, *NARROW_INTEGERS]

scalar = Conversion(arch=50, source=f32, target=f16)
array = replace(scalar, width=8)

scalars = Suite(
    sweep(scalar, target=[tf32, f16, bf16, *NARROW_FLOATS]),
    sweep(scalar, source=[f64, tf32, f16, bf16, *NARROW_FLOATS, s32], target=[f32]),
    sweep(scalar, target=[f16, bf16, tf32], rounding=["rz", "halfulp", "dntz"]),
    sweep(scalar, target=[s32, s8, u8, s4], rounding=["rn", "rz"]),
    sweep(scalar, source=[f16], target=[s8, u8, e4m3]),
    sweep(scalar, source=[f64], target=[f16, tf32]),
    sweep(scalar, source=[s32], target=[f16, bf16, s8]),
    replace(scalar, rounding="rp"),
    sweep(scalar, source=[e4m3], target=[s32], rounding=["rn", "rz"]),
    sweep(scalar, source=[f32, s32], target=[s8, u4], variant=["clamp"]),
)

arrays = Suite(
    sweep(array, width=[2, 5]),
    sweep(array, source=[f16], target=[f32], width=[2, 5]),
    sweep(array, source=[f32, s32], target=[s8, u8], width=[1, 2, 4]),
    sweep(array, source=[f32, s32], target=[s4, u4], width=[16]),
    # Each width has a part for every packed form, and one element for the scalar converter.
    sweep(array, source=[s8, u8], target=[f16, f32], width=[7]),
    sweep(array, source=[s4, u4], target=[f16, f32, e4m3, e5m2], width=[15]),
    sweep(array, source=[s2, u2], target=[f16, e4m3, e5m2], width=[31]),
    replace(array, source=s4, target=s8, width=16),
    replace(array, source=e2m1, target=f16, width=15),
    replace(array, source=s32, target=f32, variant="fast"),
    replace(array, target=s8, variant="fast"),
)

every_pair = Suite(
    sweep(scalar, source=[*FLOATS, s32, s8, s4, u4, s2, u2], target=[*FLOATS, *INTEGERS]),
    sweep(scalar, source=[u8], target=[*FLOATS, s32, s8, u8, s4, u4, u2]),
    level="nightly",
)

every_style = Suite(
    sweep(scalar, target=[f16, bf16, e4m3, e5m2, s32, s8, u8, u4], rounding=["rz", "satfinite", "rp", "rm"]),
    sweep(scalar, source=[f64, s32], target=[f32], rounding=["rz", "rp", "rm"]),
    sweep(scalar, target=[ue8m0], rounding=["rp", "rz"]),
    sweep(array, target=[s32, s8, u8, s4, u4], rounding=["rz"]),
    sweep(array, target=[s32, s8, s4], rounding=["rp"]),
    replace(array, rounding="rz", width=2),
    level="nightly",
)

every_width = Suite(
    sweep(array, source=[f32, f16], target=[f32, f16], width=[1, 3, 4, 8, 16]),
    sweep(array, source=[f32, s32], target=[s8, u8, s4, u4], width=[8, 16, 32]),
    sweep(array, source=NARROW_INTEGERS, target=[f16, f32, e4m3, e5m2], width=[2, 4, 8, 16]),
    sweep(array, source=NARROW_FLOATS, target=[f32, f16]),
    sweep(array, source=[f32, f16], target=[tf32, bf16, *NARROW_FLOATS]),
    sweep(scalar, source=[f32, s32], target=[u8, s4], variant=["clamp"]),
    level="nightly",
)
