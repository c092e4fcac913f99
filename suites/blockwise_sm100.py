"""FP8 GEMM with f32 scales for blocks of A and B, on Blackwell's data-centre GPUs."""

from dataclasses import replace

from conformance import BlockwiseGemm, Suite, sweep
from conformance.elements import bf16, e4m3, f32
from conformance.kernels.schedules import Schedule
from conformance.layouts import TNN, TNT

one_sm = BlockwiseGemm(
    arch=100,
    a=e4m3,
    b=e4m3,
    output=bf16,
    accumulator=f32,
    layouts=TNT,
    alignment=(16, 16, 8),
    tile=(128, 128, 128),
    schedule=Schedule.ONE_SM,
    epilogue="tma",
)
two_sms = replace(one_sm, tile=(256, 128, 128), cluster=(2, 1, 1), schedule=Schedule.TWO_SM)

standard = Suite(one_sm, replace(two_sms, granularity=(128, 128, 128), scales_along_k=True))

nightly = Suite(
    [
        sweep(
            each,
            granularity=[(1, 128, 128), (128, 128, 128)],
            scales_along_k=[False, True],
            layouts=[TNT, TNN],
        )
        for each in (one_sm, two_sms)
    ],
    level="nightly",
)
