"""Convolution on Turing's tensor cores."""

from dataclasses import replace

from conformance import Conv2d, Suite, sweep
from conformance.elements import f16, f32, s8, s32

half = Conv2d(
    arch=75, operator="fprop", a=f16, b=f16, output=f16, accumulator=f32, tile=(64, 64, 32), stages=2
)

operators = Suite(
    sweep(half, operator=["fprop", "dgrad", "wgrad"], iterator=["analytic"], strided=[False, True]),
    replace(half, a=s8, b=s8, output=s32, accumulator=s32, tile=(64, 64, 64)),
    # The witness of a known issue.
    replace(half, operator="dgrad", iterator="analytic", strided=True, alignment=(4, 4, 8)),
)
