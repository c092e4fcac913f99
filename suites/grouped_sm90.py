"""Grouped and pointer-array GEMM on Hopper."""

from dataclasses import replace

from conformance import GroupedGemm, Suite, sweep
from conformance.elements import bf16, e4m3, e5m2, f16, f32
from conformance.kernels.schedules import Schedule
from conformance.layouts import ALL_LAYOUTS, NTN, TNN, TNT, TTT

GROUPINGS = ["on_device", "array"]
LONG_CLUSTERS = [(4, 1, 1), (1, 4, 1), (4, 2, 1), (2, 4, 1)]
PERSISTENT = [Schedule.PINGPONG, Schedule.COOPERATIVE]

pingpong = GroupedGemm(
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
    epilogue="tma",
)
cooperative = replace(pingpong, tile=(128, 64, 64), schedule=Schedule.COOPERATIVE)
fp8 = replace(cooperative, a=e4m3, b=e4m3, output=bf16, alignment=(16, 16, 8), tile=(128, 64, 128))
blockwise = replace(fp8, tile=(128, 128, 128), stages="auto", granularity=(1, 128, 128))

smoke = Suite(pingpong, level="smoke")

standard = Suite(
    replace(cooperative, a=bf16, b=bf16, output=bf16, cluster=(2, 1, 1), layouts=NTN, stages="auto"),
    replace(cooperative, epilogue="nosmem", layouts=TTT),
    replace(pingpong, grouping="array", cluster=(1, 2, 1)),
    replace(cooperative, grouping="array", epilogue="nosmem"),
    fp8,
    replace(fp8, b=e5m2, tile=(64, 64, 128), schedule=Schedule.PINGPONG_FAST, source="void"),
    blockwise,
    replace(blockwise, tile=(64, 128, 128), schedule=Schedule.PINGPONG, scales_along_k=True),
)

long_clusters = Suite(replace(cooperative, cluster=(4, 1, 1)), replace(pingpong, cluster=(2, 4, 1)))

shapes = {"grouping": GROUPINGS, "epilogue": ["tma", "nosmem"], "cluster": [(1, 1, 1), (2, 1, 1), (1, 2, 1)]}
nightly = Suite(
    sweep(replace(cooperative, tile=(128, 128, 64)), layouts=ALL_LAYOUTS, schedule=PERSISTENT, **shapes),
    sweep(
        replace(cooperative, a=bf16, b=bf16, output=bf16), layouts=[TNT, TNN], schedule=PERSISTENT, **shapes
    ),
    sweep(fp8, schedule=[*PERSISTENT, Schedule.PINGPONG_FAST, Schedule.COOPERATIVE_FAST], **shapes),
    sweep(blockwise, granularity=[(1, 128, 128), (128, 128, 128)], **shapes),
    sweep(cooperative, grouping=GROUPINGS, schedule=PERSISTENT, cluster=LONG_CLUSTERS),
    level="nightly",
)
