"""`device::Gemm` and its relatives on Turing tensor cores."""

from dataclasses import replace

from conformance import ClassicGemm, Suite, sweep
from conformance.elements import f16, f32, s8, s32
from conformance.layouts import ALL_LAYOUTS, NTN, TNN, TNT

VARIANTS = ["plain", "splitk_serial", "splitk_parallel", "batched", "array"]

half = ClassicGemm(
    arch=75,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=TNT,
    alignment=(8, 8, 8),
    tile=(64, 64, 32),
    stages=2,
)
int8 = replace(
    half, a=s8, b=s8, output=s8, accumulator=s32, compute=f32, alignment=(16, 16, 8), tile=(64, 64, 64)
)

smoke = Suite(replace(half, variant="splitk_serial"), level="smoke")

half_precision = Suite(sweep(replace(half, layouts=NTN), variant=VARIANTS))

integers = Suite(int8, replace(int8, variant="splitk_parallel", layouts=TNN))

every_combination = Suite(
    sweep(half, variant=VARIANTS, layouts=ALL_LAYOUTS, alignment=[(8, 8, 8), (2, 2, 2)]),
    sweep(int8, variant=VARIANTS, layouts=[TNT, TNN]),
    level="nightly",
)
