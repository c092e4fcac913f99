"""Grouped and pointer-array GEMM on Blackwell, dense, block-scaled and blockwise."""

from dataclasses import replace

from conformance import GroupedGemm, Suite, sweep
from conformance.elements import bf16, e2m1, e4m3, f32, ue4m3, ue8m0
from conformance.kernels.schedules import Schedule
from conformance.layouts import NTN, TNT

one_sm = GroupedGemm(
    arch=100,
    a=bf16,
    b=bf16,
    output=bf16,
    accumulator=f32,
    layouts=TNT,
    alignment=(8, 8, 8),
    tile=(128, 64, 64),
    stages=4,
    schedule=Schedule.ONE_SM,
    epilogue="tma",
)
two_sms = replace(one_sm, tile=(256, 64, 64), cluster=(2, 1, 1), schedule=Schedule.TWO_SM)
fp8 = replace(two_sms, a=e4m3, b=e4m3, alignment=(16, 16, 8), tile=(256, 64, 128))
nvfp4 = replace(
    one_sm,
    a=e2m1,
    b=e2m1,
    alignment=(32, 32, 8),
    tile=(128, 128, 256),
    scales=(ue4m3, 16),
    schedule=Schedule.NVFP4_ONE_SM,
)
mxfp8 = replace(fp8, tile=(256, 128, 128), scales=(ue8m0, 32), schedule=Schedule.MIXED_TWO_SM)
blockwise = replace(fp8, tile=(256, 128, 128), stages="auto", granularity=(1, 128, 128))

smoke = Suite(one_sm, level="smoke")

standard = Suite(
    fp8, replace(one_sm, grouping="array"), nvfp4, replace(nvfp4, epilogue="nosmem"), mxfp8, blockwise
)

LONG_CLUSTERS = [(4, 1, 1), (1, 4, 1), (4, 2, 1), (2, 4, 1)]
nightly = Suite(
    [
        sweep(each, grouping=["on_device", "array"], epilogue=["tma", "nosmem"], layouts=[TNT, NTN])
        for each in (one_sm, two_sms, fp8, nvfp4, mxfp8)
    ],
    [sweep(each, cluster=LONG_CLUSTERS) for each in (one_sm, two_sms)],
    level="nightly",
)
