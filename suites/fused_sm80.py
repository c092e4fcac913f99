"""Fused epilogues through the 2.x API, on Ampere."""

from dataclasses import replace

from conformance import FusedGemm, Suite, sweep
from conformance.elements import bf16, f16, f32, s8, s32
from conformance.layouts import NNT, NTT, TNT, TTT

LINEAR = "alpha * acc + beta * c"
SCALED_MM = "fma(row, column * acc, column(bf16))"
BIAS = f"gelu({LINEAR} + row(f16))"
AUXILIARY = "relu(store(alpha * acc + aux, f32)) - c"
REDUCTIONS = "amax(rowsum(columnsum(rowmax(columnmax(alpha * acc)))))"
BROADCAST = f"relu(store({LINEAR} + column(f16)))"
SCHEDULES = [{}, {"stream_k": True}, {"tile": (64, 64, 64), "warps": (2, 1, 2)}]

half = FusedGemm(
    arch=80,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=TNT,
    alignment=(8, 8, 8),
    tile=(64, 128, 32),
    stages=3,
)
scaled_mm = replace(
    half,
    a=s8,
    b=s8,
    output=bf16,
    accumulator=s32,
    alignment=(16, 16, 8),
    tile=(64, 128, 64),
    fusion=SCALED_MM,
)
broadcast = replace(half, fuser="broadcast", fusion=BROADCAST)
k_sums = replace(half, fuser="ksum_a")

smoke = Suite(scaled_mm, level="smoke")

standard = Suite(
    replace(scaled_mm, stream_k=True),
    replace(half, fusion=BIAS),
    replace(half, fusion=AUXILIARY, alignment=(4, 4, 4), layouts=NTT),
    [
        replace(each, **schedule)
        for each in (replace(half, fusion=REDUCTIONS, warps=(2, 2, 1)), broadcast)
        for schedule in SCHEDULES
    ],
    replace(half, fusion="columnsum(alpha * acc)"),
    k_sums,
    replace(k_sums, fuser="ksum_b", a=bf16, b=bf16, output=f32, alignment=(8, 8, 4), layouts=NNT),
    replace(k_sums, **SCHEDULES[2]),
)

nightly = Suite(
    [
        sweep(
            replace(half, **{"warps": (2, 2, 1)} | schedule),
            fusion=[BIAS, AUXILIARY, REDUCTIONS],
            layouts=[TNT, NTT],
            stages=[2, 4],
        )
        for schedule in SCHEDULES
    ],
    sweep(scaled_mm, tile=[(128, 128, 64), (128, 64, 128)], stream_k=[False, True], output=[f16, bf16]),
    sweep(broadcast, fusion=[f"{LINEAR} + column(f16)", f"gelu({LINEAR} + column(f16))"], layouts=[TNT, TTT]),
    sweep(k_sums, fuser=["ksum_a", "ksum_b"], layouts=[TNT, NTT], tile=[(128, 128, 32)], swizzle=[1, 4]),
    level="nightly",
)
