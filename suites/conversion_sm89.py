"""The converters of FP8 on Ada, the first with instructions for it."""

from conformance import Conversion, Suite, sweep
from conformance.elements import FP8, f16, f32

array = Conversion(arch=89, source=f32, target=f16, width=7)

both_ways = Suite(
    sweep(array, source=[f32, f16], target=FP8),
    sweep(array, source=FP8, target=[f32, f16]),
    level="nightly",
)
