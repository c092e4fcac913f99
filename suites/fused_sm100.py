"""Epilogue visitor trees on Blackwell."""

from dataclasses import replace

from conformance import FusedGemm, Suite, sweep
from conformance.elements import bf16, e4m3, f32
from conformance.kernels.schedules import Schedule
from conformance.layouts import TNN, TNT

scaled_mm = FusedGemm(
    arch=100,
    a=e4m3,
    b=e4m3,
    output=bf16,
    accumulator=f32,
    layouts=TNT,
    alignment=(16, 16, 8),
    tile=(128, 64, 128),
    stages=4,
    schedule=Schedule.ONE_SM,
    fusion="fma(row, column * acc, column(bf16))",
)
two_sms = replace(scaled_mm, tile=(256, 64, 128), cluster=(2, 1, 1), schedule=Schedule.TWO_SM)

standard = Suite(scaled_mm, replace(two_sms, fusion="amax(relu(store(alpha * acc + aux)) + row)"))

nightly = Suite(
    [sweep(each, layouts=[TNT, TNN], stream_k=[False, True]) for each in (scaled_mm, two_sms)],
    level="nightly",
)
