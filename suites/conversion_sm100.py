"""The converters of FP6, FP4 and ue8m0, which have instructions from Blackwell on."""

from dataclasses import replace

from conformance import Conversion, Suite, sweep
from conformance.elements import bf16, e2m1, e2m3, e3m2, f16, f32, ue8m0

NARROW = [e2m3, e3m2, e2m1, ue8m0]

array = Conversion(arch=100, source=f32, target=e2m1, width=8)

usual = Suite(
    sweep(array, width=[2, 4, 16]),
    sweep(array, target=[e2m3, e3m2], width=[4]),
    sweep(array, target=[ue8m0], rounding=["rn", "rz"], width=[2, 4]),
    sweep(array, source=NARROW, target=[f32]),
    replace(array, source=ue8m0, target=f32, width=2),
    replace(array, source=e2m1, target=f16, width=15),
)

every_width = Suite(
    sweep(array, source=[f32, f16, bf16], target=NARROW, width=[None, 2, 5, 8]),
    sweep(array, source=NARROW, target=[f32, f16, bf16], width=[None, 2, 5, 8]),
    level="nightly",
)
