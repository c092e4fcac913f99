"""FP8 GEMM on Blackwell's workstation GPUs: dense, and with f32 scales for blocks of A and B."""

from dataclasses import replace

from conformance import BlockwiseGemm, CollectiveGemm, Suite, sweep
from conformance.elements import bf16, e4m3, e5m2, f32
from conformance.kernels.schedules import Schedule
from conformance.layouts import TNN, TNT

SCHEDULES = [Schedule.COOPERATIVE, Schedule.PINGPONG]

shared = {"a": e4m3, "b": e4m3, "output": bf16, "accumulator": f32, "layouts": TNT, "alignment": (16, 16, 8)}
dense = CollectiveGemm(arch=120, tile=(128, 64, 64), **shared)
blockwise = BlockwiseGemm(arch=120, tile=(128, 128, 128), **shared)

standard = Suite(
    dense,
    replace(dense, b=e5m2, tile=(64, 64, 128), schedule=Schedule.PINGPONG, layouts=TNN),
    blockwise,
    replace(blockwise, tile=(64, 128, 128), schedule=Schedule.PINGPONG, scales_along_k=True),
)

nightly = Suite(
    sweep(
        dense,
        tile=[(128, 128, 128), (128, 64, 64)],
        schedule=SCHEDULES,
        stream_k=[False, True],
        layouts=[TNT, TNN],
    ),
    sweep(blockwise, granularity=[(1, 128, 128), (128, 128, 128)], scales_along_k=[False, True]),
    level="nightly",
)
