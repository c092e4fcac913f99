"""What CUTLASS promises of a converter: which inputs have a result, and what becomes of one too large."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from conformance.elements import Element, f16, f32, s4, s8, s32, u4, u8
from conformance.kernels.families.conversion.kernel import Conversion
from conformance.kernels.families.conversion.rules import Variant
from conformance.reference.casts import Values
from conformance.reference.families.conversion import FORMATS, ConversionReference, Rounding, rounded

Mask = NDArray[np.bool_]

# The fast converter adds an integer to the mantissa of 1.5 * 2**23.
_LARGEST_FAST_INTEGER = 2.0**22


@dataclass(frozen=True)
class Contract:
    """All of a kernel that decides its inputs and their results. Kernels of many widths share one."""

    reference: ConversionReference
    variant: Variant
    packs: bool
    """Whether it is an array that goes through s32 to `cvt.pack.sat`."""

    @classmethod
    def of(cls, kernel: Conversion) -> Self:
        source, target = kernel.source, kernel.target
        narrows = kernel.is_array and source in (f32, s32) and target in (s8, u8, s4, u4)
        wraps = source.is_integer and target in (s8, u8) and kernel.variant is Variant.PLAIN and not narrows
        reference = ConversionReference(source, target, kernel.rounding, wraps)
        return cls(reference, kernel.variant, narrows and kernel.lanes > 1)

    def results_under(self, rounding: Rounding, values: Values) -> Values:
        return replace(self.reference, rounding=rounding).results(values)

    def defined_in_cxx(self, values: Values) -> Mask:
        """Not a float that a cast cannot hold, nor what breaks a precondition that CUTLASS states."""
        source, target = self.reference.source, self.reference.target
        if self.variant is Variant.FAST:
            return np.abs(values) <= _LARGEST_FAST_INTEGER if target == f32 else self._fits(values, s8)
        if self.variant is Variant.CLAMP:
            return np.asarray(~np.isnan(values))
        if target.is_integer and target.bits < 8:
            # Its constructor asserts this, and some casts round to nearest under every style.
            return self._fits(values, target) & self._fits(values, target, Rounding.NEAREST)
        if source.is_integer or not target.is_integer:
            return np.ones(values.shape, np.bool_)
        is_clamped = self.packs or self._has_instruction
        return self._fits(values, s32 if is_clamped else target, Rounding.TOWARD_ZERO)

    def defined_on_device(self, values: Values) -> Mask:
        """PTX's `cvt` also saturates what C++ leaves undefined, and turns NaN into 0."""
        defined = self.defined_in_cxx(values)
        if self.variant is Variant.FAST:
            return defined
        if self._has_instruction:
            return np.ones_like(defined)
        return defined | self._fits(values, s32, Rounding.TOWARD_ZERO) if self.packs else defined

    @property
    def _has_instruction(self) -> bool:
        source, target, rounding = self.reference.source, self.reference.target, self.reference.rounding
        if source == f32 and rounding in (Rounding.NEAREST, Rounding.TOWARD_ZERO):
            return self.packs or target in (s32, s8, u8)
        return (source, target, rounding) == (f16, s8, Rounding.NEAREST)

    def _fits(self, values: Values, integer: Element, rounding: Rounding | None = None) -> Mask:
        to = FORMATS[integer]
        whole = rounded(values, to, rounding or self.reference.rounding)
        return (to.lowest <= whole) & (whole <= to.highest)
