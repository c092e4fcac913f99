"""Quantised weights, and the sums of a GEMM that dequantises them."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from conformance.elements import FP8, Element
from conformance.reference.accumulation import fp8_sums_are_exact
from conformance.reference.casts import Values, round_to
from conformance.reference.sums import Sum, Transform


@dataclass(frozen=True, eq=False)
class Weights:
    """Each row has one scale and one zero for every `group_size` columns."""

    codes: Values
    scale: Element
    scales: Values
    zeros: Values | None
    group_size: int

    @property
    def has_one_value(self) -> bool:
        """Whether it makes no difference if the kernel fuses the product with the sum."""
        return self.zeros is None or np.array_equal(round_to(self.scale, self._scaled), self._scaled)

    def dequantised(self, element: Element) -> Values:
        """The kernel computes in the scales' type, and then converts to `element`."""
        shifted = self._scaled if self.zeros is None else self._scaled + self._spread(self.zeros)
        return round_to(element, round_to(self.scale, shifted))

    @cached_property
    def _scaled(self) -> Values:
        scaled: Values = self.codes * self._spread(self.scales)
        return scaled

    def _spread(self, by_group: Values) -> Values:
        return by_group[..., np.arange(self.codes.shape[-1]) // self.group_size]


@dataclass(frozen=True, eq=False)
class MixedSum(Sum):
    """A*B, where one of the two is `weights`. As B, those are transposed, so that their rows run along K."""

    accumulator: Element
    wide_type: Element
    a: Values
    b: Values
    weights: Weights
    are_in_a: bool

    @property
    def operands(self) -> dict[str, Values]:
        zeros = {} if self.weights.zeros is None else {"zeros": self.weights.zeros}
        return {"A": self.a, "B": self.b, "scales": self.weights.scales} | zeros

    @property
    def has_terms(self) -> bool:
        return self.a.size > 0

    def is_exact(self) -> bool:
        return super().is_exact() and (self.wide_type not in FP8 or fp8_sums_are_exact(*self._factors, inf))

    @cached_property
    def _factors(self) -> tuple[Values, Values]:
        values = self.weights.dequantised(self.wide_type)
        return (values, self.b) if self.are_in_a else (self.a, values.swapaxes(1, 2))

    def _of(self, transform: Transform) -> Values:
        a, b = map(transform, self._factors)
        product: Values = a @ b
        return product
