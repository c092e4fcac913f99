"""The converters to bf16, which has instructions from SM80 on."""

from dataclasses import replace

from conformance import Conversion, Suite, sweep
from conformance.elements import bf16, e2m1, f32, s2, s4, s8, u2, u4, u8

array = Conversion(arch=80, source=f32, target=bf16, width=3)

smoke = Suite(array, replace(array, source=s4, width=15), level="smoke")

usual = Suite(
    sweep(array, width=[2, 3, 8], rounding=["rn", "satfinite"]),
    sweep(array, source=[s8, u8], width=[7]),
    sweep(array, source=[u4, e2m1], width=[15]),
    sweep(array, source=[s2, u2], width=[31]),
)

every_width = Suite(
    sweep(array, source=[f32, s8, u8, s4, u4, s2, u2, e2m1], width=[None, 1, 2, 4, 8, 16, 32]),
    level="nightly",
)
