"""`device::Gemm` and its relatives on Volta tensor cores."""

from dataclasses import replace

from conformance import ClassicGemm, Suite, sweep
from conformance.elements import f16, f32
from conformance.layouts import ALL_LAYOUTS, NTN, TNT

VARIANTS = ["plain", "splitk_serial", "splitk_parallel", "batched", "array"]

half = ClassicGemm(
    arch=70,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=TNT,
    alignment=(8, 8, 8),
    tile=(64, 64, 32),
    stages=2,
)

smoke = Suite(replace(half, variant="splitk_parallel"), level="smoke")

half_precision = Suite(sweep(half, variant=VARIANTS), replace(half, accumulator=f16, layouts=NTN))

every_combination = Suite(
    sweep(half, variant=VARIANTS, layouts=ALL_LAYOUTS, accumulator=[f32, f16]), level="nightly"
)
