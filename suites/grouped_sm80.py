"""Grouped GEMM through the 2.x API, on Ampere."""

from dataclasses import replace

from conformance import GroupedGemm, Suite, sweep
from conformance.elements import bf16, f16, f32, f64, s8, s32
from conformance.layouts import ALL_LAYOUTS, NTN, TNN, TNT, TTT

GROUPINGS = ["on_device", "precomputed"]

half = GroupedGemm(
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
wide = replace(half, tile=(64, 128, 32))
single = replace(half, a=f32, b=f32, output=f32, alignment=(1, 1, 1), tile=(64, 64, 8), opclass="simt")

smoke = Suite(half, level="smoke")

standard = Suite(
    replace(half, grouping="precomputed"),
    # A column-major D exchanges M and N in every group, which only a tile that is not square shows.
    sweep(replace(wide, layouts=NTN), grouping=GROUPINGS),
    replace(half, a=bf16, b=bf16, output=bf16, layouts=TTT, tile=(128, 128, 32), stages=4),
    replace(half, alignment=(2, 4, 1), activation="relu"),
    replace(half, stages=2),
    replace(half, a=s8, b=s8, output=s32, accumulator=s32, alignment=(16, 16, 4), tile=(64, 64, 64)),
    replace(single, layouts=TNN),
)

nightly = Suite(
    sweep(half, layouts=ALL_LAYOUTS, grouping=GROUPINGS, tile=[(64, 128, 64), (128, 64, 32)], stages=[2, 4]),
    sweep(single, layouts=[TNT, NTN], grouping=GROUPINGS),
    replace(single, a=f64, b=f64, output=f64, accumulator=f64, opclass="tensorop", tile=(64, 64, 16)),
    level="nightly",
)
