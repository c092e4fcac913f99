"""What converting a number must give, bit for bit.

A *code* is the bits of one value, held as uint64. Values are float64, in which every type here is exact. All
is derived from the widths of each type's fields, so it shares nothing with `casts.py` or the CPU executor.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from conformance import elements
from conformance.elements import Element
from conformance.reference.casts import Values

Codes = NDArray[np.uint64]


class Rounding(StrEnum):
    """The members of `cutlass::FloatRoundStyle` that promise a result, in its order."""

    TOWARD_ZERO = "rz"
    NEAREST = "rn"
    NEAREST_FINITE = "satfinite"
    UP = "rp"
    DOWN = "rm"
    HALF_ULP = "halfulp"
    """To nearest, with ties away from zero."""
    HALF_ULP_DNTZ = "dntz"
    """The same, but subnormals go toward zero."""


@dataclass(frozen=True)
class IntegerFormat:
    bits: int
    is_signed: bool
    smallest_normal = 0.0

    @property
    def lowest(self) -> float:
        return -(2.0 ** (self.bits - 1)) if self.is_signed else 0.0

    @property
    def highest(self) -> float:
        return self.lowest + 2.0**self.bits - 1

    def values(self, codes: Codes) -> Values:
        unsigned = codes.astype(np.float64)
        return np.where(unsigned > self.highest, unsigned - 2.0**self.bits, unsigned)

    def codes(self, values: Values) -> Codes:
        """Whole numbers outside the range wrap."""
        return (values.astype(np.int64) & (1 << self.bits) - 1).astype(np.uint64)

    def step_exponents(self, values: Values) -> NDArray[np.int32]:
        return np.zeros(values.shape, np.int32)


@dataclass(frozen=True)
class FloatFormat:
    exponent_bits: int
    mantissa_bits: int
    specials: Literal["ieee", "nan", "none"]
    """With "nan" there is no infinity, and only the magnitude of all ones is not a number."""
    is_signed: bool = True
    unused_bits: int = 0
    """Below the mantissa. A writer may leave anything in them, and a reader must ignore it."""

    @property
    def bits(self) -> int:
        return self.is_signed + self.exponent_bits + self.mantissa_bits + self.unused_bits

    @property
    def magnitude_mask(self) -> int:
        """Also the code that stands for every NaN."""
        return (1 << self.exponent_bits + self.mantissa_bits) - 1 << self.unused_bits

    @property
    def last_number(self) -> int:
        """The greatest magnitude that is no NaN, as a code."""
        if self.specials == "ieee":
            return (1 << self.exponent_bits) - 1 << self.mantissa_bits + self.unused_bits
        return self.magnitude_mask - (self.specials == "nan")

    @property
    def highest(self) -> float:
        code = self.last_number - (self.specials == "ieee")
        return float(self.values(np.array([code], np.uint64))[0])

    @property
    def lowest(self) -> float:
        return -self.highest if self.is_signed else 0.0

    @property
    def smallest_normal(self) -> float:
        return float(2.0**self._least_exponent)

    @property
    def _bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def _least_field(self) -> int:
        """The exponent field of the smallest normal. With no mantissa there is no subnormal, and no zero."""
        return min(self.mantissa_bits, 1)

    @property
    def _least_exponent(self) -> int:
        return self._least_field - self._bias

    def values(self, codes: Codes) -> Values:
        magnitudes = codes & np.uint64(self.magnitude_mask)
        fields = (magnitudes >> np.uint64(self.unused_bits)).astype(np.int64)
        exponents = np.maximum(fields >> self.mantissa_bits, self._least_field)
        significands = fields - (exponents - 1 << self.mantissa_bits)
        with np.errstate(over="ignore"):
            values = np.ldexp(significands.astype(np.float64), exponents - self._bias - self.mantissa_bits)
        if self.specials == "ieee":
            values[magnitudes == self.last_number] = np.inf
        values[magnitudes > self.last_number] = np.nan
        is_negative = codes >> np.uint64(self.bits - 1) if self.is_signed else 0
        return np.asarray(np.where(is_negative, -values, values))

    def codes(self, values: Values) -> Codes:
        """For values that the type holds."""
        magnitudes = np.where(np.isfinite(values), np.abs(values), 0)
        steps = self.step_exponents(magnitudes)
        exponents = steps.astype(np.int64) + self.mantissa_bits + self._bias
        fields = (exponents - 1 << self.mantissa_bits) + np.ldexp(magnitudes, -steps).astype(np.int64)
        codes = np.where(np.isinf(values), self.last_number, fields << self.unused_bits).astype(np.uint64)
        if self.is_signed:
            codes |= np.signbit(values).astype(np.uint64) << np.uint64(self.bits - 1)
        return np.where(np.isnan(values), np.uint64(self.magnitude_mask), codes)

    def step_exponents(self, values: Values) -> NDArray[np.int32]:
        """The spacing at each value is 2 to this power."""
        exponents: NDArray[np.int32] = np.frexp(np.maximum(np.abs(values), self.smallest_normal))[1]
        return exponents - 1 - self.mantissa_bits


Format = IntegerFormat | FloatFormat

FORMATS: dict[Element, Format] = {
    elements.f64: FloatFormat(11, 52, "ieee"),
    elements.f32: FloatFormat(8, 23, "ieee"),
    elements.tf32: FloatFormat(8, 10, "ieee", unused_bits=13),
    elements.f16: FloatFormat(5, 10, "ieee"),
    elements.bf16: FloatFormat(8, 7, "ieee"),
    elements.e4m3: FloatFormat(4, 3, "nan"),
    elements.e5m2: FloatFormat(5, 2, "ieee"),
    elements.e2m3: FloatFormat(2, 3, "none"),
    elements.e3m2: FloatFormat(3, 2, "none"),
    elements.e2m1: FloatFormat(2, 1, "none"),
    elements.ue4m3: FloatFormat(4, 3, "nan", is_signed=False),
    elements.ue8m0: FloatFormat(8, 0, "nan", is_signed=False),
    **{
        each: IntegerFormat(each.bits, each.kind == "signed")
        for each in (
            elements.s32,
            elements.s8,
            elements.u8,
            elements.s4,
            elements.u4,
            elements.s2,
            elements.u2,
        )
    },
}


def rounded(values: Values, to: Format, rounding: Rounding) -> Values:
    """To the spacing of a format, as if its range had no upper end."""
    steps = to.step_exponents(values)
    with np.errstate(invalid="ignore", over="ignore"):
        scaled = np.ldexp(np.abs(values), -steps)
        below = np.floor(scaled)
        rest = scaled - below
        match rounding:
            case Rounding.NEAREST | Rounding.NEAREST_FINITE:
                goes_away = (rest > 0.5) | (rest == 0.5) & (np.floor(below / 2) != below / 2)
            case Rounding.HALF_ULP:
                goes_away = rest >= 0.5
            case Rounding.HALF_ULP_DNTZ:
                goes_away = (rest >= 0.5) & (np.abs(values) >= to.smallest_normal)
            case _:
                goes_away = (rest > 0) & _points_away(values, rounding)
        return np.asarray(np.copysign(np.ldexp(below + goes_away, steps), values))


def _points_away(values: Values, rounding: Rounding) -> NDArray[np.bool_]:
    """Whether a directed style rounds away from zero."""
    return np.asarray((rounding is Rounding.UP) & (values > 0) | (rounding is Rounding.DOWN) & (values < 0))


@dataclass(frozen=True)
class ConversionReference:
    """One rounding of the exact value, and then the target's way with what it cannot hold.

    Floats over 8 bits overflow as IEEE 754 says. Narrower ones and integers saturate, as PTX's `cvt` does.
    """

    source: Element
    target: Element
    rounding: Rounding = Rounding.NEAREST
    wraps: bool = False
    """Whether an integer keeps its low bits, as in a C++ cast, where it would otherwise saturate."""

    def codes(self, values: Values) -> Codes:
        return FORMATS[self.target].codes(self.results(values))

    def results(self, values: Values) -> Values:
        to = FORMATS[self.target]
        if self.source == self.target or self.wraps:
            return values
        if isinstance(to, IntegerFormat):
            whole = rounded(values, to, self.rounding)
            return np.where(np.isnan(values), 0, whole.clip(to.lowest, to.highest))
        values = values if to.is_signed else np.abs(values)
        if self.target == elements.ue8m0:
            # CUTLASS documents that its default style rounds up here.
            rounding = Rounding.UP if self.rounding is Rounding.NEAREST else self.rounding
            return rounded(values, to, rounding).clip(to.smallest_normal, to.highest)
        results = rounded(values, to, self.rounding)
        saturated = results.clip(to.lowest, to.highest)
        if to.specials == "none":
            return np.where(np.isnan(values), to.highest, saturated)
        if to.bits <= 8 or self.rounding is Rounding.NEAREST_FINITE:
            return saturated
        overflows = np.abs(results) > to.highest
        if self.rounding in (Rounding.TOWARD_ZERO, Rounding.UP, Rounding.DOWN):
            overflows &= np.isinf(values) | _points_away(values, self.rounding)
        return np.where(overflows, np.copysign(np.inf, values), saturated)
