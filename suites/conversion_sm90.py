"""The converters that take other instructions on Hopper: FP8, tf32, and bytes to f32."""

from dataclasses import replace

from conformance import Conversion, Suite, sweep
from conformance.elements import FP8, bf16, e2m1, f16, f32, s8, s32, tf32, ue4m3

WIDE = [f32, f16, bf16]

scalar = Conversion(arch=90, source=f32, target=tf32)

usual = Suite(
    # A pair has a converter of its own. Five elements are a packed four and a scalar.
    sweep(scalar, source=WIDE, target=FP8, width=[2, 5]),
    sweep(scalar, source=FP8, target=WIDE, width=[2, 5]),
    sweep(scalar, source=FP8, target=FP8, width=[5]),
    sweep(scalar, target=[ue4m3], width=[None, 2, 5]),
    sweep(scalar, source=[ue4m3], target=[f32], width=[2, 5]),
    scalar,
    replace(scalar, source=s8, target=f32, width=7),
    replace(scalar, source=e2m1, target=f16, width=15),
)

every_width = Suite(
    sweep(scalar, source=[*WIDE, s32], target=FP8, width=[None, 1, 4, 8, 16]),
    sweep(scalar, source=FP8, target=[*WIDE, s32], width=[None, 1, 4, 8, 16]),
    sweep(scalar, target=FP8, rounding=["rz", "satfinite"], width=[2, 4]),
    sweep(scalar, rounding=["rn", "rz", "halfulp", "dntz"], width=[4]),
    level="nightly",
)
