"""NVFP4 and the MX formats on Blackwell's data-centre GPUs."""

from dataclasses import replace

from conformance import BlockScaledGemm, Suite, sweep
from conformance.elements import bf16, e2m1, e2m3, e3m2, e4m3, e5m2, f32, ue4m3, ue8m0
from conformance.layouts import NTT, TNN, TNT

nvfp4 = BlockScaledGemm(
    arch=100,
    a=e2m1,
    b=e2m1,
    output=bf16,
    accumulator=f32,
    layouts=TNT,
    alignment=(32, 32, 8),
    tile=(128, 128, 256),
    scales=(ue4m3, 16),
)
mxfp4 = replace(nvfp4, scales=(ue8m0, 32))
mxfp8 = replace(mxfp4, a=e4m3, b=e4m3, alignment=(16, 16, 8), tile=(128, 128, 128))
mxfp6 = replace(mxfp8, a=e2m3, b=e3m2, alignment=(128, 128, 8))
to_fp4 = replace(nvfp4, output=e2m1, source=bf16, alignment=(32, 32, 32), output_scales=(ue4m3, 16, "t"))
two_sms = {"tile": (256, 128, 256), "cluster": (2, 1, 1)}

smoke = Suite(replace(to_fp4, schedule="o_vs16_1sm"), level="smoke")

formats = Suite(
    nvfp4,
    replace(nvfp4, schedule="o_vs16_2sm", output=f32, alignment=(32, 32, 4), **two_sms),
    replace(nvfp4, schedule="o_vs16_1sm", scales=(ue8m0, 16), tile=(128, 192, 256)),
    # At this width the two stages of the accumulators overlap in tensor memory.
    replace(nvfp4, schedule="o_vs16_1sm", tile=(128, 256, 256)),
    replace(mxfp4, schedule="o_vs32_1sm", layouts=TNN, stages=3),
    replace(mxfp4, schedule="o_vs32_2sm", stream_k=True, **two_sms),
    replace(mxfp6, schedule="q_1sm"),
    replace(mxfp6, a=e5m2, b=e2m1, alignment=(16, 128, 8), schedule="q_2sm", **two_sms),
    sweep(mxfp8, layouts=[TNT, NTT]),
)

output_scales = Suite(
    replace(to_fp4, layouts=TNN, output_scales=(ue4m3, 16, "n")),
    replace(to_fp4, output_scales=(ue8m0, 32, "t"), source="void"),
    replace(mxfp8, output=e4m3, source=bf16, alignment=(16, 16, 16), output_scales=(ue8m0, 32, "t")),
)
