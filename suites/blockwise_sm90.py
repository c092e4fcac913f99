"""FP8 GEMM on Hopper with f32 scales for blocks of A and B."""

from dataclasses import replace

from conformance import BlockwiseGemm, Suite, sweep
from conformance.elements import bf16, e4m3, e5m2, f32
from conformance.kernels.schedules import Schedule
from conformance.layouts import TNN, TNT

per_row = BlockwiseGemm(
    arch=90,
    a=e4m3,
    b=e4m3,
    output=bf16,
    accumulator=f32,
    layouts=TNT,
    alignment=(16, 16, 8),
    tile=(128, 128, 128),
    epilogue="tma",
    granularity=(1, 128, 128),
)
to_single = replace(per_row, output=f32, alignment=(16, 16, 4))

smoke = Suite(per_row, level="smoke")

granularities = Suite(
    sweep(to_single, granularity=[(1, 128, 128), (128, 128, 128), (128, 1, 128), (1, 1, 128)]),
    sweep(to_single, granularity=[(64, 128, 128), (64, 8, 128)]),
    replace(to_single, scales_along_k=True),
    replace(to_single, tile=(128, 64, 256), granularity=(1, 64, 256)),
    replace(to_single, tile=(128, 48, 128), granularity=(1, 1, 128)),
)

schedules = Suite(
    replace(per_row, tile=(64, 128, 128), schedule=Schedule.PINGPONG),
    replace(per_row, granularity=(128, 128, 128), cluster=(1, 2, 1), source="void"),
    replace(per_row, cluster=(2, 1, 1), b=e5m2, layouts=TNN, epilogue="nosmem"),
    replace(to_single, stream_k=True),
)

# Each warpgroup takes its rows of these in two waves.
tall = replace(to_single, tile=(256, 128, 128))
tall_tiles = Suite(tall, replace(tall, granularity=(256, 1, 128)))

nightly = Suite(
    sweep(tall, granularity=[(1, 128, 128), (256, 128, 128), (1, 1, 128)], cluster=[(1, 1, 1), (1, 2, 1)]),
    sweep(per_row, cluster=[(4, 1, 1), (1, 4, 1), (4, 2, 1), (2, 4, 1)]),
    level="nightly",
)
