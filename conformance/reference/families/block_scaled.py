"""An epilogue that gives each short vector of its result a scale, and stores the result divided by that."""

from dataclasses import dataclass

import numpy as np

from conformance.elements import Element, f32
from conformance.reference.casts import Values, limits, unit_roundoff
from conformance.reference.expectation import Expectation
from conformance.reference.families.gemm import spread

# An approximate reciprocal is within two units of roundoff, and two products follow it.
_RELATIVE_ERROR = (1 + unit_roundoff(f32)) ** 4 - 1


@dataclass(frozen=True, eq=False)
class ScaledOutput:
    """The two expectations of a kernel that writes a narrow D and its scales: `scales`, then `values`."""

    result: Expectation
    """Of the epilogue's value in f32, before any scale."""
    output: Element
    scale: Element
    block: tuple[int, int]
    """The rows and columns that share a scale."""
    norm: float
    """A factor in every scale. Dividing by the scale takes it out again."""

    def scales(self) -> Expectation:
        """Each takes its block's largest magnitude to the top of the output's range."""
        factor = self.norm / limits(self.output)[1]
        largest = factor * self._block_maxima(np.abs(self.result.ideal))
        return self._within(self.scale, largest, factor * self._block_maxima(self._result_error))

    def values(self, scales: Values) -> Expectation:
        """Near a tie either neighbour is a right scale, so D is held to the scales that the kernel chose."""
        with np.errstate(divide="ignore"):
            factors = spread(
                np.minimum(self.norm / scales, limits(f32)[1]), self.block, self.result.ideal.shape
            )
        return self._within(self.output, factors * self.result.ideal, factors * self._result_error)

    @property
    def _result_error(self) -> Values:
        return np.zeros_like(self.result.ideal) if self.result.bound is None else self.result.bound

    def _block_maxima(self, values: Values) -> Values:
        (batches, rows, columns), (height, width) = values.shape, self.block
        maxima: Values = values.reshape(batches, rows // height, height, columns // width, width).max((2, 4))
        return maxima

    @staticmethod
    def _within(element: Element, ideal: Values, error: Values) -> Expectation:
        return Expectation(element, ideal, error + _RELATIVE_ERROR * (np.abs(ideal) + error))
