"""Grouped GEMM on Blackwell's workstation GPUs: NVFP4, and FP8 with blockwise scales."""

from conformance import GroupedGemm, Suite
from conformance.elements import bf16, e2m1, e4m3, f32, ue4m3
from conformance.kernels.schedules import Schedule
from conformance.layouts import TNT

shared = {
    "arch": 120,
    "output": bf16,
    "accumulator": f32,
    "layouts": TNT,
    "tile": (128, 128, 128),
    "epilogue": "tma",
}
nvfp4 = GroupedGemm(
    a=e2m1, b=e2m1, alignment=(32, 32, 8), scales=(ue4m3, 16), schedule=Schedule.NVFP4_COOPERATIVE, **shared
)
blockwise = GroupedGemm(
    a=e4m3, b=e4m3, alignment=(16, 16, 8), granularity=(1, 128, 128), schedule=Schedule.COOPERATIVE, **shared
)

standard = Suite(nvfp4, blockwise)
