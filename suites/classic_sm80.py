"""`device::Gemm` and its relatives on Ampere."""

from dataclasses import replace

from conformance import ClassicGemm, Suite, sweep
from conformance.elements import bf16, f16, f32, f64, s4, s8, s32
from conformance.layouts import ALL_LAYOUTS, NNN, NNT, NTN, TNN, TNT, TTN, TTT

VARIANTS = ["plain", "splitk_serial", "splitk_parallel", "batched", "array"]

half = ClassicGemm(
    arch=80,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=TNT,
    alignment=(8, 8, 8),
    tile=(64, 64, 32),
    stages=3,
)
large = replace(half, tile=(128, 128, 64))
bfloat = replace(half, a=bf16, b=bf16, output=bf16)
single = replace(half, a=f32, b=f32, output=f32, alignment=(4, 4, 4), tile=(64, 64, 16))
double = replace(single, a=f64, b=f64, output=f64, accumulator=f64, alignment=(1, 1, 1))
int8 = replace(
    half, a=s8, b=s8, output=s8, accumulator=s32, compute=f32, alignment=(16, 16, 16), tile=(64, 64, 64)
)
int4 = replace(int8, a=s4, b=s4, output=s32, compute=None, alignment=(32, 32, 4), tile=(64, 64, 128))
simt = replace(single, opclass="simt", alignment=(1, 1, 1), tile=(32, 64, 8))

smoke = Suite(sweep(half, variant=VARIANTS), level="smoke")

half_precision = Suite(
    sweep(half, layouts=ALL_LAYOUTS),
    sweep(replace(large, layouts=NTN), variant=VARIANTS),
    replace(half, variant="splitk_serial", swizzle=4, alignment=(2, 4, 2), layouts=TTN, stages=4),
    replace(half, variant="splitk_parallel", tile=(64, 64, 64), warps=(2, 1, 2), alignment=(4, 8, 4)),
    replace(half, variant="array", accumulator=f16, alignment=(8, 2, 4), layouts=NNN),
    replace(bfloat, variant="batched", layouts=TTT),
)

other_types = Suite(
    replace(single, math="fast_f32", layouts=NTN),
    replace(single, variant="splitk_serial", layouts=NNT),
    replace(single, variant="batched", math="fast_f32"),
    sweep(double, variant=["plain", "splitk_parallel"]),
    sweep(int8, variant=["splitk_serial", "splitk_parallel", "array"]),
    sweep(int4, variant=["batched", "array"]),
    replace(half, b=s8, alignment=(8, 16, 8), tile=(128, 128, 64)),
    sweep(simt, variant=["plain", "array"]),
)

activations = Suite(
    sweep(replace(half, activation="relu"), variant=["splitk_serial", "splitk_parallel"]),
    replace(half, variant="splitk_serial", activation="gelu"),
    replace(half, variant="batched", activation="leaky_relu"),
)

# The witnesses of two known issues: CUTLASS mishandles a template argument when it transposes these.
column_major = Suite(
    replace(single, variant="batched", math="fast_f32", layouts=TNN),
    replace(half, variant="splitk_parallel", alignment=(4, 8, 8), layouts=TNN),
)

every_combination = Suite(
    sweep(
        half,
        variant=VARIANTS,
        layouts=ALL_LAYOUTS,
        alignment=[(8, 8, 8), (2, 2, 2)],
        tile=[(64, 64, 32), (128, 256, 32)],
        stages=[3, 4],
    ),
    [sweep(kernel, variant=VARIANTS, layouts=[TNT, NTN]) for kernel in (bfloat, single, double, simt)],
    sweep(int8, variant=VARIANTS, layouts=[TNT, TNN]),
    level="nightly",
)
