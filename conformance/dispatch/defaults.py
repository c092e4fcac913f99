"""The kernels among which dispatch chooses."""

from dataclasses import replace
from functools import cache
from typing import Any

from conformance.elements import Element, f16, f32, f64
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.kernel import Kernel
from conformance.kernels.multipliers import Math, OpClass
from conformance.layouts import ALL_LAYOUTS, TNT
from conformance.testgen.suite import sweep


def widest_defaults() -> list[Gemm]:
    """One for each architecture and type, at its greatest alignment."""
    half = Gemm(
        arch=80,
        a=f16,
        b=f16,
        output=f16,
        accumulator=f16,
        layouts=TNT,
        alignment=(8, 8, 8),
        tile=(256, 128, 32),
        warps=(4, 2, 1),
        stages=3,
    )
    scalar: dict[str, Any] = {"alignment": (1, 1, 1), "tile": (128, 128, 16)}
    fallback = scalar | {"arch": 50, "opclass": OpClass.SIMT, "tile": (128, 128, 8), "stages": 2}
    variants: list[tuple[Element, dict[str, Any]]] = [
        (f64, scalar),
        (f32, {"math": Math.FAST_F32, "alignment": (4, 4, 4), "tile": (256, 128, 16)}),
        (f16, {}),
        (f16, {"arch": 75, "stages": 2}),
        (f16, {"arch": 70, "stages": 2}),
        *((element, fallback) for element in (f16, f32, f64)),
    ]
    return [
        replace(half, a=element, b=element, output=element, accumulator=element, **changes)
        for element, changes in variants
    ]


@cache
def default_kernels() -> tuple[Kernel, ...]:
    """Each of those in every layout, and at every smaller alignment at which it exists."""
    return tuple(
        kernel
        for widest in widest_defaults()
        for kernel in sweep(
            widest,
            layouts=ALL_LAYOUTS,
            alignment=[(count,) * 3 for count in (8, 4, 2, 1) if count <= widest.alignment[0]],
        )
    )
