"""`device::Gemm` and its relatives with Pascal's dp4a."""

from dataclasses import replace

from conformance import ClassicGemm, Suite, sweep
from conformance.elements import s8, s32
from conformance.layouts import ALL_LAYOUTS, NTN, TNT

VARIANTS = ["plain", "splitk_serial", "splitk_parallel", "batched", "array"]

int8 = ClassicGemm(
    arch=61,
    opclass="simt",
    a=s8,
    b=s8,
    output=s32,
    accumulator=s32,
    layouts=TNT,
    alignment=(4, 4, 1),
    tile=(64, 64, 16),
    stages=2,
)

smoke = Suite(int8, level="smoke")

variants = Suite(replace(int8, variant="splitk_parallel"), replace(int8, variant="array", layouts=NTN))

every_combination = Suite(sweep(int8, variant=VARIANTS, layouts=ALL_LAYOUTS), level="nightly")
