"""Quantised weights against wider activations, on Hopper."""

from dataclasses import replace

from conformance import MixedInputGemm, Suite, sweep
from conformance.elements import bf16, e4m3, e5m2, f16, f32, s4, s8, u4, u8
from conformance.kernels.schedules import MIXED_INPUT_TAGS, Schedule
from conformance.layouts import TNN, TNT

ALIGNMENTS = {4: 32, 8: 16, 16: 8}


def product_of(a, b, **fields):
    """With 16-bit results, and a tile's K of 128 bytes of the wider type."""
    usual = {"layouts": TNT, "tile": (64, 64, 1024 // max(a.bits, b.bits)), "schedule": Schedule.PINGPONG}
    alignment = (ALIGNMENTS[a.bits], ALIGNMENTS[b.bits], 8)
    output = bf16 if bf16 in (a, b) else f16
    return MixedInputGemm(
        arch=90, a=a, b=b, output=output, accumulator=f32, alignment=alignment, **usual | fields
    )


cooperative = {"schedule": Schedule.COOPERATIVE, "tile": (128, 64, 64)}
four_bits = product_of(s4, f16, scale=f16, zeros=True)

smoke = Suite(four_bits, level="smoke")

standard = Suite(
    product_of(s4, bf16, scale=bf16, epilogue="tma", stream_k=True, **cooperative),
    product_of(f16, u4, scale=f16, zeros=True, tile=(64, 32, 64)),
    product_of(s8, f16, schedule=Schedule.WARP_SPECIALIZED, layouts=TNN),
    product_of(bf16, u8, scale=bf16, zeros=True, cluster=(2, 1, 1), **cooperative),
    product_of(e4m3, f16, scale=f16, cluster=(1, 2, 1)),
    product_of(bf16, e5m2),
    product_of(s4, e4m3),
    product_of(e4m3, s4, scale=f16),
    replace(four_bits, stages=4),
)

PAIRS = [
    *((narrow, wide) for narrow in (s4, u4, s8, u8, e4m3, e5m2) for wide in (f16, bf16)),
    *((narrow, e4m3) for narrow in (s4, u4)),
]
nightly = Suite(
    [
        sweep(
            product_of(a, b, tile=(128, 128, 1024 // wide.bits)),
            scale=[None, f16, bf16],
            zeros=[False, True],
            schedule=MIXED_INPUT_TAGS[90],
            epilogue=["nosmem", "tma"],
            layouts=[TNT, TNN],
        )
        for narrow, wide in PAIRS
        for a, b in ((narrow, wide), (wide, narrow))
    ],
    level="nightly",
)
