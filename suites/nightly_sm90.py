"""Every combination of layout, alignment, tile, stages and schedule that exists for Hopper's dense GEMMs."""

from dataclasses import replace

from conformance import CollectiveGemm, Suite, sweep
from conformance.elements import bf16, e4m3, e5m2, f16, f32, s8, s32
from conformance.kernels.schedules import DENSE_TAGS
from conformance.layouts import ALL_LAYOUTS, TNN, TNT

half = CollectiveGemm(
    arch=90, a=f16, b=f16, output=f16, accumulator=f32, layouts=TNT, alignment=(8, 8, 8), tile=(128, 128, 64)
)

every_combination = Suite(
    sweep(
        half,
        layouts=ALL_LAYOUTS,
        alignment=[(8, 8, 8), (4, 4, 4)],
        tile=[(64, 128, 64), (128, 128, 64)],
        stages=["auto", 3],
        schedule=[schedule for schedule in DENSE_TAGS[90] if not schedule.has("fastaccum")],
    ),
    level="nightly",
)

BY_TMA = {
    "schedule": [each for each in DENSE_TAGS[90] if each.has("warpspecialized") and not each.has("cpasync")],
    "epilogue": ["nosmem", "tma"],
    "cluster": [(1, 1, 1), (2, 1, 1), (1, 2, 1), (2, 2, 1)],
    "stream_k": [False, True],
}
brain = replace(half, a=bf16, b=bf16, output=bf16)
fp8 = replace(brain, a=e4m3, b=e4m3, alignment=(16, 16, 8), tile=(128, 128, 128))
int8 = replace(fp8, a=s8, b=s8, output=s32, accumulator=s32, alignment=(16, 16, 4))
DEEP_TILES = [(64, 128, 128), (128, 64, 128), (128, 128, 128)]

clusters_and_epilogues = Suite(
    sweep(
        brain,
        layouts=ALL_LAYOUTS,
        stages=["auto", 3],
        tile=[(64, 128, 64), (128, 64, 64), (128, 128, 64), (128, 192, 64)],
        **BY_TMA,
    ),
    sweep(fp8, b=[e4m3, e5m2], layouts=[TNT, TNN], tile=DEEP_TILES, **BY_TMA),
    sweep(int8, layouts=[TNT, TNN], tile=DEEP_TILES, **BY_TMA),
    level="nightly",
)

WITHOUT_CP_ASYNC = [each for each in DENSE_TAGS[90] if not each.has("cpasync") and each != "auto"]

long_clusters = Suite(
    sweep(
        replace(brain, tile=(128, 64, 64)),
        schedule=WITHOUT_CP_ASYNC,
        cluster=[(4, 1, 1), (1, 4, 1), (4, 2, 1), (2, 4, 1), (8, 1, 1), (1, 8, 1)],
        stream_k=[False, True],
    ),
    level="nightly",
)

narrow_tiles = Suite(
    [
        sweep(
            each,
            tile=[(64, 8, 128), (64, 24, 128), (128, 16, 128), (128, 40, 128), (256, 16, 128)],
            layouts=[TNT, TNN],
            epilogue=["nosmem", "tma"],
        )
        for each in (brain, fp8)
    ],
    level="nightly",
)

integers_to_floats = Suite(
    sweep(replace(int8, output=f32), epilogue=["nosmem", "tma"], layouts=[TNT, TNN]),
    sweep(replace(int8, alignment=(16, 16, 4), output=f16), output=[f16, bf16], source=[None, f32]),
    level="nightly",
)
