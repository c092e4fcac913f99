"""GEMM on Hopper. The standard level includes the SM90 configurations of CUTLASS's own Python tests."""

from dataclasses import replace

from conformance import CollectiveGemm, Gemm, Suite, sweep
from conformance.activations import Activation
from conformance.elements import bf16, e4m3, e5m2, f16, f32, f64, s8, s32, tf32, u8
from conformance.kernels.schedules import Schedule
from conformance.layouts import NNN, NNT, NTN, NTT, TNN, TNT, TTN, TTT

half = CollectiveGemm(
    arch=90,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=TNT,
    alignment=(8, 8, 8),
    tile=(128, 128, 32),
)
to_single = replace(half, output=f32, alignment=(8, 8, 4), layouts=TTN, tile=(64, 128, 64))
pingpong = replace(half, tile=(64, 128, 64), schedule=Schedule.PINGPONG, epilogue="tma")
cooperative = replace(half, tile=(128, 128, 64), schedule=Schedule.COOPERATIVE, epilogue="tma")
single = replace(half, a=f32, b=f32, output=f32, alignment=(4, 4, 4))
int8 = replace(half, a=s8, b=s8, output=s8, accumulator=s32, alignment=(16, 16, 16), tile=(128, 128, 128))
fp8 = replace(int8, a=e4m3, b=e4m3, output=e4m3, accumulator=f32)
fp8_to_single = replace(fp8, output=f32, alignment=(16, 16, 4))

# SIMT and f64 have no collective builder on Hopper.
simt = Gemm(
    arch=90,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=NNN,
    alignment=(1, 1, 1),
    tile=(128, 128, 8),
    stages=2,
    opclass="simt",
)
simt_double = replace(simt, a=f64, b=f64, output=f64, accumulator=f64)
double = replace(simt_double, opclass="tensorop", layouts=NNT, tile=(128, 128, 32), stages=3)

smoke = Suite(
    replace(pingpong, cluster=(2, 1, 1)),
    replace(fp8_to_single, stream_k=True),
    replace(half, alignment=(4, 4, 8)),
    level="smoke",
)

layouts_and_alignments = Suite(
    replace(half, layouts=NNN, stages=3),
    sweep(half, layouts=[NNT, NTN, NTT, TNN, TTT]),
    sweep(half, accumulator=[f32, f16], alignment=[(8, 8, 8), (4, 4, 8)]),
    replace(half, accumulator=f16, alignment=(2, 2, 2)),
    replace(half, tile=(64, 64, 64), stages=5),
    replace(half, layouts=NNT, cluster=(2, 1, 1), source="void"),
)

clusters = Suite(
    replace(half, accumulator=f16, layouts=TTN, tile=(64, 128, 64), cluster=(2, 2, 1)),
    sweep(replace(to_single, cluster=(2, 2, 1)), layouts=[TNN, NTN, NNN]),
    sweep(to_single, cluster=[(1, 4, 1), (2, 4, 1), (4, 1, 1), (4, 2, 1)]),
)

schedules = Suite(
    sweep(
        replace(to_single, tile=(128, 128, 64), epilogue="tma"),
        schedule=[Schedule.PINGPONG, Schedule.COOPERATIVE],
        cluster=[(1, 1, 1), (2, 1, 1)],
    ),
    replace(half, schedule=Schedule.TMA, stages=4, cluster=(1, 2, 1)),
    sweep(replace(pingpong, schedule=Schedule.WARP_SPECIALIZED), epilogue=["nosmem", "tma"]),
    replace(pingpong, epilogue="nosmem", stages=2),
    replace(cooperative, tile=(256, 96, 64), source="void"),
    sweep(
        replace(half, alignment=(2, 4, 1), tile=(128, 64, 64), stages=4),
        schedule=[Schedule.CP_ASYNC, Schedule.CP_ASYNC_PINGPONG, Schedule.CP_ASYNC_COOPERATIVE],
    ),
    # A column-major A of 32 bits goes through registers, which is a mainloop of its own.
    replace(
        half,
        a=tf32,
        b=tf32,
        output=f32,
        layouts=NNT,
        alignment=(1, 2, 1),
        tile=(64, 64, 32),
        stages=4,
        schedule=Schedule.CP_ASYNC,
    ),
)

stream_k = Suite(
    sweep(replace(cooperative, stream_k=True), cluster=[(1, 1, 1), (2, 2, 1)]),
    replace(half, alignment=(4, 4, 8), schedule=Schedule.CP_ASYNC_COOPERATIVE, stream_k=True),
)

# Clusters of 8 do not divide an H100's 132 multiprocessors. Each scheduler gets one that is not square.
narrow_tiles_in_long_clusters = Suite(
    replace(half, schedule=Schedule.TMA, tile=(64, 16, 64), cluster=(4, 1, 1), stages=4),
    replace(half, schedule=Schedule.WARP_SPECIALIZED, layouts=TTT, tile=(64, 24, 64), cluster=(2, 4, 1)),
    replace(cooperative, tile=(256, 16, 64), cluster=(4, 2, 1)),
    replace(cooperative, layouts=NTN, tile=(256, 8, 64), cluster=(1, 4, 1), stages=4, stream_k=True),
)

other_floats = Suite(
    replace(cooperative, a=bf16, b=bf16, output=bf16),
    replace(pingpong, a=bf16, b=bf16, output=bf16, layouts=TNN, tile=(128, 128, 64), cluster=(2, 2, 1)),
    replace(pingpong, a=bf16, b=bf16, output=bf16, source=f32, layouts=NTN),
    sweep(single, layouts=[TNT, NNN]),
    replace(single, a=tf32, b=tf32, tile=(64, 64, 32), epilogue="tma"),
    replace(single, alignment=(1, 2, 1), tile=(64, 64, 32)),
)

eight_bit_floats = Suite(
    sweep(fp8, cluster=[(1, 1, 1), (2, 2, 1), (1, 4, 1)]),
    replace(fp8, cluster=(2, 1, 1), schedule=Schedule.PINGPONG, epilogue="tma"),
    replace(fp8, a=e5m2, b=e5m2, output=e5m2, layouts=TNN, stages=3),
    replace(fp8_to_single, b=e5m2, tile=(64, 128, 64), schedule=Schedule.WARP_SPECIALIZED),
    sweep(
        replace(fp8_to_single, tile=(128, 64, 128)),
        schedule=[Schedule.WARP_SPECIALIZED_FAST, Schedule.PINGPONG_FAST, Schedule.COOPERATIVE_FAST],
    ),
)

integers = Suite(
    replace(int8, layouts=TNN, stages=3),
    sweep(int8, alignment=[(16, 16, 16), (16, 16, 8), (4, 4, 16)]),
    sweep(int8, tile=[(64, 128, 128), (128, 64, 32)]),
    sweep(int8, cluster=[(2, 2, 1), (1, 4, 1)]),
    replace(int8, cluster=(2, 1, 1), schedule=Schedule.PINGPONG, epilogue="tma"),
    replace(int8, compute=f32, epilogue="tma", activation="relu"),
    replace(int8, a=u8, b=u8, output=s32, alignment=(16, 16, 4), layouts=NNT),
)

integers_to_floats = Suite(
    replace(int8, output=f32, alignment=(16, 16, 4), tile=(64, 8, 128), cluster=(1, 4, 1), stages=4),
    replace(
        int8,
        output=bf16,
        alignment=(16, 16, 8),
        tile=(128, 32, 128),
        cluster=(4, 2, 1),
        schedule=Schedule.COOPERATIVE,
        epilogue="tma",
        stream_k=True,
    ),
)

activations = Suite(sweep(replace(pingpong, tile=(64, 64, 64)), activation=Activation))

double_precision = Suite(
    double,
    replace(double, layouts=TNN),
    replace(double, layouts=NTT, tile=(64, 64, 16), stages=4),
    # The witness of a known issue.
    replace(double, layouts=TNT, tile=(64, 64, 16), instruction=(16, 8, 8)),
)

simt_shapes = [(NNN, (128, 128, 8)), (TNN, (64, 128, 8)), (NTN, (128, 64, 8)), (TTN, (64, 64, 8))]
narrow_simt = replace(simt, layouts=TNN, tile=(64, 32, 8))

without_tensor_cores = Suite(
    [replace(simt, layouts=layouts, tile=tile) for layouts, tile in simt_shapes],
    replace(simt, accumulator=f16, layouts=NNT),
    simt_double,
    replace(simt_double, layouts=TTT, tile=(64, 128, 8)),
    replace(narrow_simt, a=e4m3, b=e4m3, output=e4m3),
    replace(narrow_simt, a=s8, b=s8, output=s8, accumulator=s32),
)
