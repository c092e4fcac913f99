"""Convolutions on Hopper, by TMA's im2col mode."""

from dataclasses import replace

from conformance import CollectiveConv2d, CollectiveConv3d, Suite, sweep
from conformance.elements import bf16, f16, f32, s8, s32, tf32

OPERATORS = ["fprop", "dgrad", "wgrad"]

halves = {"a": f16, "b": f16, "output": f16, "accumulator": f32, "tile": (64, 64, 64), "stages": 4}
flat, deep = (kind(arch=90, operator="fprop", **halves) for kind in (CollectiveConv2d, CollectiveConv3d))
int8 = replace(flat, a=s8, b=s8, output=s32, accumulator=s32)
single = replace(flat, a=tf32, b=tf32, output=f32, tile=(64, 64, 32))

smoke = Suite(flat, level="smoke")

standard = Suite(
    replace(flat, operator="dgrad", cluster=(1, 2, 1)),
    replace(flat, operator="wgrad", cluster=(2, 1, 1), output=f32),
    replace(flat, a=bf16, b=bf16, output=bf16, tile=(128, 64, 64), stages="auto", activation="relu"),
    int8,
    sweep(deep, operator=OPERATORS),
)

shapes = {
    "tile": [(64, 64, 64), (128, 64, 64), (64, 128, 64), (128, 128, 32)],
    "cluster": [(1, 1, 1), (2, 1, 1), (1, 2, 1), (2, 2, 1)],
}
nightly = Suite(
    [sweep(each, operator=OPERATORS, output=[f16, f32], **shapes) for each in (flat, deep)],
    [sweep(each, cluster=shapes["cluster"]) for each in (int8, single)],
    level="nightly",
)
