"""GEMM with 2:4 sparsity on Ampere."""

from dataclasses import replace

from conformance import SparseGemm, Suite, sweep
from conformance.elements import bf16, f16, f32, s8, s32, u8
from conformance.layouts import NNT, NTT, TNT, TTT

half = SparseGemm(
    arch=80,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=TNT,
    alignment=(8, 8, 8),
    tile=(64, 64, 64),
    stages=3,
)
int8 = replace(half, a=s8, b=s8, output=s32, accumulator=s32, alignment=(16, 16, 4), tile=(64, 64, 128))

smoke = Suite(half, level="smoke")

standard = Suite(
    replace(half, layouts=NTT, tile=(128, 128, 64)),
    replace(half, accumulator=f16, layouts=TTT, stages=4),
    replace(half, a=bf16, b=bf16, output=f32, alignment=(8, 8, 4), layouts=NNT, swizzle=2),
    int8,
)

nightly = Suite(
    sweep(
        half, layouts=[TNT, TTT, NNT, NTT], tile=[(64, 128, 64), (128, 64, 64), (256, 128, 64)], stages=[3, 4]
    ),
    sweep(int8, tile=[(128, 128, 128), (128, 64, 128)]),
    replace(int8, a=u8, b=u8),
    level="nightly",
)
