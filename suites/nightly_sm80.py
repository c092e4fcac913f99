"""Every combination of layout, alignment, tile, stages and schedule for Ampere's commonest GEMMs."""

from dataclasses import replace

from conformance import Gemm, Suite, sweep
from conformance.elements import bf16, f16, f32, s8, s32
from conformance.layouts import ALL_LAYOUTS, TNN, TNT

SCHEDULES = [{}, {"swizzle": 4}, {"stream_k": True}]

half = Gemm(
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
single = replace(half, a=f32, b=f32, output=f32, alignment=(4, 4, 4))
int8 = replace(half, a=s8, b=s8, output=s8, accumulator=s32, compute=f32, tile=(64, 64, 64))


def every_combination(baseline, **axes):
    return Suite([sweep(replace(baseline, **schedule), **axes) for schedule in SCHEDULES], level="nightly")


half_precision = every_combination(
    half,
    layouts=ALL_LAYOUTS,
    alignment=[(8, 8, 8), (4, 4, 4), (2, 2, 2), (8, 4, 1)],
    tile=[(64, 64, 32), (64, 128, 64), (128, 64, 32), (128, 128, 32), (128, 128, 64), (128, 256, 32)],
    stages=[2, 3, 4, 5],
)
single_precision = every_combination(
    single,
    layouts=ALL_LAYOUTS,
    alignment=[(4, 4, 4), (1, 2, 1)],
    tile=[(64, 64, 32), (128, 128, 16), (256, 128, 16)],
    stages=[3, 4],
)
integers = every_combination(
    int8,
    layouts=[TNT, TNN],
    alignment=[(16, 16, 16), (8, 8, 8), (4, 4, 4)],
    tile=[(64, 64, 128), (128, 128, 64), (256, 128, 64)],
    stages=[2, 3, 5],
)
integers_to_floats = every_combination(
    replace(int8, output=f32, alignment=(16, 16, 8)),
    output=[f32, f16, bf16],
    layouts=[TNT, TNN],
    instruction=[(16, 8, 32), (16, 8, 16)],
)

shallow_instructions = Suite(
    sweep(replace(single, instruction=(16, 8, 4)), layouts=ALL_LAYOUTS, math=["default", "fast_f32"]),
    level="nightly",
)
narrow_and_tall_tiles = Suite(
    sweep(
        half,
        layouts=ALL_LAYOUTS,
        tile=[(16, 64, 64), (16, 256, 64), (32, 256, 32), (256, 16, 64), (256, 32, 32)],
    ),
    level="nightly",
)
