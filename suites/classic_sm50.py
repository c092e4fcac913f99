"""`device::Gemm` and its relatives without tensor cores, as on Maxwell."""

from dataclasses import replace

from conformance import ClassicGemm, Suite, sweep
from conformance.elements import cf32, f16, f32, f64, s8, s32
from conformance.layouts import ALL_LAYOUTS, NNT, NTN, TNT, TTN

VARIANTS = ["plain", "splitk_serial", "splitk_parallel", "batched", "array"]

single = ClassicGemm(
    arch=50,
    opclass="simt",
    a=f32,
    b=f32,
    output=f32,
    accumulator=f32,
    layouts=TNT,
    alignment=(1, 1, 1),
    tile=(32, 64, 8),
    stages=2,
)
double = replace(single, a=f64, b=f64, output=f64, accumulator=f64)
half = replace(single, a=f16, b=f16, output=f16, accumulator=f16)
complex_single = replace(single, a=cf32, b=cf32, output=cf32, accumulator=cf32, tile=(32, 32, 8))

smoke = Suite(single, level="smoke")

single_precision = Suite(sweep(single, variant=VARIANTS, layouts=[TNT, NTN]))

other_types = Suite(
    replace(half, layouts=NNT),
    replace(double, layouts=TTN, variant="splitk_serial"),
    replace(single, a=s8, b=s8, output=s32, accumulator=s32, variant="batched"),
    complex_single,
)

every_combination = Suite(
    sweep(single, variant=VARIANTS, layouts=ALL_LAYOUTS, tile=[(32, 64, 8), (128, 128, 8)]),
    [sweep(kernel, variant=VARIANTS, layouts=[TNT, NTN]) for kernel in (half, double, complex_single)],
    level="nightly",
)
