"""GEMMs that gather A or B and scatter D, on Ampere."""

from dataclasses import replace

from conformance import GatherScatterGemm, Suite, sweep
from conformance.elements import f16, f32, s8, s32
from conformance.layouts import ALL_LAYOUTS, NTT, TNN, TNT

everything = GatherScatterGemm(
    arch=80,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=TNT,
    alignment=(8, 8, 8),
    tile=(64, 64, 32),
    stages=3,
    gather_a=True,
    gather_b=True,
    scatter_d=True,
)
single = replace(everything, a=f32, b=f32, output=f32, alignment=(1, 1, 1), tile=(64, 64, 8), opclass="simt")
BOTH = [False, True]

smoke = Suite(everything, level="smoke")

standard = Suite(
    replace(everything, gather_b=False, scatter_d=False, alignment=(4, 2, 4)),
    replace(everything, gather_a=False, layouts=TNN, tile=(128, 64, 32)),
    # The lines of these A and B are counted along K.
    replace(everything, scatter_d=False, layouts=NTT),
    replace(everything, gather_a=False, gather_b=False, tile=(128, 128, 32)),
    replace(everything, stages=2),
    replace(everything, a=s8, b=s8, output=s32, accumulator=s32, alignment=(16, 16, 4), tile=(64, 64, 64)),
    sweep(replace(single, stages=2), scatter_d=BOTH),
)

nightly = Suite(
    sweep(
        replace(everything, tile=(128, 64, 64)),
        layouts=ALL_LAYOUTS,
        gather_a=BOTH,
        gather_b=BOTH,
        scatter_d=BOTH,
    ),
    # A scatter would have the known issue scatter_reads_other_rows_of_c.
    sweep(replace(single, scatter_d=False), layouts=[TNT, NTT], stages=[2, 3]),
    level="nightly",
)
