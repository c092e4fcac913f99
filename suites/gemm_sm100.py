"""Dense GEMM on Blackwell's data-centre GPUs."""

from dataclasses import replace

from conformance import CollectiveGemm, Suite, sweep
from conformance.elements import bf16, e4m3, e5m2, f16, f32, s8, s32
from conformance.layouts import ALL_LAYOUTS, NNN, NTT, TNT, TTN

one_sm = CollectiveGemm(
    arch=100,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=TNT,
    alignment=(8, 8, 8),
    tile=(128, 128, 64),
    schedule="1sm",
)
two_sms = replace(one_sm, tile=(256, 128, 64), cluster=(2, 1, 1), schedule="2sm")
fp8 = replace(one_sm, a=e4m3, b=e4m3, output=bf16, alignment=(16, 16, 8), tile=(128, 128, 128))

smoke = Suite(two_sms, level="smoke")

half_precision = Suite(
    sweep(one_sm, layouts=[TNT, NTT, NNN]),
    replace(one_sm, tile=(64, 192, 64), cluster=(1, 2, 1), stages=4, epilogue="nosmem", alignment=(8, 8, 1)),
    replace(two_sms, layouts=TTN, cluster=(4, 2, 1), epilogue="tma", activation="gelu"),
    replace(two_sms, tile=(128, 64, 64), schedule="auto", source="void"),
    replace(two_sms, stream_k=True),
    replace(one_sm, tile=(128, 64, 64), cluster=(2, 1, 1)),
)

eight_bit_floats = Suite(
    fp8,
    replace(fp8, b=e5m2, layouts=NTT, output=e4m3, alignment=(16, 16, 16)),
    replace(fp8, tile=(256, 256, 128), cluster=(2, 2, 1), schedule="2sm", output=f32, alignment=(16, 16, 4)),
)

narrow = replace(one_sm, tile=(128, 16, 64), epilogue="tma")
int8 = replace(fp8, a=s8, b=s8, output=f32, accumulator=s32, alignment=(16, 16, 4), epilogue="nosmem")

narrow_tiles_in_long_clusters = Suite(
    replace(narrow, cluster=(4, 1, 1), stream_k=True),
    replace(int8, tile=(64, 16, 128), cluster=(1, 4, 1), stages=4),
    replace(fp8, output=e4m3, alignment=(16, 16, 16), tile=(128, 32, 128), cluster=(2, 4, 1), schedule="2sm"),
)

LONG_CLUSTERS = [(4, 1, 1), (1, 4, 1), (4, 2, 1), (2, 4, 1)]
CLUSTERS = [(1, 1, 1), (2, 1, 1), (1, 2, 1), (2, 2, 1)]
nightly = Suite(
    [
        sweep(each, layouts=ALL_LAYOUTS, cluster=CLUSTERS, stream_k=[False, True])
        for each in (
            # An automatic epilogue would have the known issue auto_epilogue_assumes_pairs.
            replace(one_sm, epilogue="tma"),
            replace(fp8, epilogue="tma"),
            two_sms,
            replace(fp8, tile=(256, 128, 128), cluster=(2, 1, 1), schedule="2sm"),
        )
    ],
    [sweep(each, cluster=LONG_CLUSTERS, stream_k=[False, True]) for each in (narrow, two_sms)],
    level="nightly",
)
