"""The scaled product of FP8 matrices through the 2.x API's visitors, on Ada."""

from conformance import FusedGemm, Suite, sweep
from conformance.elements import bf16, e4m3, f32
from conformance.layouts import TNT

scaled_mm = FusedGemm(
    arch=89,
    a=e4m3,
    b=e4m3,
    output=bf16,
    accumulator=f32,
    layouts=TNT,
    alignment=(16, 16, 8),
    tile=(64, 128, 64),
    stages=3,
    fusion="fma(row, column * acc, column(bf16))",
)

standard = Suite(scaled_mm)

nightly = Suite(sweep(scaled_mm, stream_k=[False, True], math=["default", "fastaccum"]), level="nightly")
