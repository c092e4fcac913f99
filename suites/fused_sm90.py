"""Epilogue visitor trees on Hopper."""

from dataclasses import replace

from conformance import FusedGemm, Suite, sweep
from conformance.elements import bf16, e4m3, f16, f32, s8, s32
from conformance.kernels.schedules import Schedule
from conformance.layouts import ALL_LAYOUTS, TNN, TNT

SCALED_MM = "fma(row, column * acc, column(bf16))"
BIAS = "gelu(alpha * acc + beta * c + row(f16))"
AUXILIARY = "relu(store(alpha * acc + aux, f32)) - c"
REDUCTIONS = "amax(rowsum(columnsum(rowmax(columnmax(alpha * acc)))))"
SPECIALIZED = [Schedule.WARP_SPECIALIZED, Schedule.PINGPONG, Schedule.COOPERATIVE]

pingpong = FusedGemm(
    arch=90,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=TNT,
    alignment=(8, 8, 8),
    tile=(64, 64, 64),
    stages=4,
    schedule=Schedule.PINGPONG,
)
cooperative = replace(pingpong, tile=(128, 64, 64), schedule=Schedule.COOPERATIVE)
fp8 = replace(
    pingpong, a=e4m3, b=e4m3, output=bf16, alignment=(16, 16, 8), tile=(64, 64, 128), fusion=SCALED_MM
)
int8 = replace(fp8, a=s8, b=s8, accumulator=s32, tile=(128, 64, 128), schedule=Schedule.COOPERATIVE)
softmax = replace(pingpong, schedule=Schedule.WARP_SPECIALIZED, fusion="top2(alpha * acc)")

smoke = Suite(fp8, level="smoke")

standard = Suite(
    replace(int8, stream_k=True),
    replace(fp8, output=e4m3, alignment=(16, 16, 16), fusion="alpha * amax(row * acc)", cluster=(2, 1, 1)),
    replace(cooperative, fusion=BIAS, layouts=TNN, cluster=(1, 2, 1)),
    replace(pingpong, fusion=AUXILIARY),
    replace(pingpong, fusion=REDUCTIONS),
    replace(cooperative, fusion=REDUCTIONS, stream_k=True),
    softmax,
    replace(softmax, fusion="top4(alpha * acc + column)", output=f32, alignment=(8, 8, 4)),
)

shapes = {"schedule": SPECIALIZED, "cluster": [(1, 1, 1), (2, 1, 1), (1, 2, 1)], "stream_k": [False, True]}
nightly = Suite(
    sweep(
        replace(cooperative, tile=(128, 128, 64)),
        fusion=[BIAS, AUXILIARY, REDUCTIONS],
        layouts=ALL_LAYOUTS,
        **shapes,
    ),
    [
        sweep(each, tile=[(128, 64, 128), (128, 128, 128)], layouts=[TNT, TNN], **shapes)
        for each in (fp8, int8)
    ],
    sweep(softmax, fusion=["top2(alpha * acc)", "top4(alpha * acc)"], tile=[(64, 32, 64), (64, 128, 64)]),
    level="nightly",
)
