"""GEMM with 2:4 sparsity on Hopper, after CUTLASS's own compressor."""

from dataclasses import replace

from conformance import SparseGemm, Suite, sweep
from conformance.elements import bf16, e4m3, f16, f32, s8, s32
from conformance.kernels.schedules import Schedule
from conformance.layouts import ALL_LAYOUTS, NTN, TNN, TNT

SPECIALIZED = [Schedule.WARP_SPECIALIZED, Schedule.PINGPONG, Schedule.COOPERATIVE]

half = SparseGemm(
    arch=90,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=TNT,
    alignment=(16, 8, 8),
    tile=(64, 64, 64),
    stages=4,
    schedule=Schedule.PINGPONG,
)
cooperative = replace(half, tile=(128, 64, 128), schedule=Schedule.COOPERATIVE)
fp8 = replace(cooperative, a=e4m3, b=e4m3, output=bf16, alignment=(32, 16, 8))
int8 = replace(half, a=s8, b=s8, output=s32, accumulator=s32, alignment=(32, 16, 4), tile=(64, 64, 128))

smoke = Suite(half, level="smoke")

standard = Suite(
    replace(cooperative, a=bf16, b=bf16, output=bf16, layouts=NTN, cluster=(1, 2, 1), epilogue="tma"),
    replace(cooperative, stream_k=True),
    fp8,
    replace(int8, schedule=Schedule.WARP_SPECIALIZED, cluster=(2, 1, 1)),
)

shapes = {"cluster": [(1, 1, 1), (2, 1, 1), (1, 2, 1)], "epilogue": ["nosmem", "tma"]}
nightly = Suite(
    sweep(half, layouts=ALL_LAYOUTS, tile=[(128, 128, 64), (128, 64, 128)], schedule=SPECIALIZED, **shapes),
    sweep(fp8, layouts=[TNT, TNN], schedule=[*SPECIALIZED, Schedule.COOPERATIVE_FAST], **shapes),
    sweep(replace(int8, tile=(128, 128, 128)), schedule=SPECIALIZED, **shapes),
    level="nightly",
)
