"""How a kernel computes, as far as its rounding errors go."""

from dataclasses import dataclass, field
from math import inf

from conformance.elements import Element, f16, f32, tf32
from conformance.reference import accumulation
from conformance.reference.casts import limits, smallest_step, unit_roundoff


@dataclass
class Observations:
    """What one run of a reference showed about it."""

    is_curved: bool = False
    """Whether it used an operation that no kernel does exactly, such as exp or a division."""
    largest_array: int = 0


@dataclass(frozen=True)
class Arithmetic:
    """The types and instructions of one kernel. All the arrays of one run of its reference share one."""

    compute: Element = f32
    multiplies_tf32: bool = False
    sums_fp8_coarsely: bool = False
    sums_in_f16: bool = False
    approximates_tanh: bool = False
    finds_exact_results: bool = False
    """Whether a result that `compute` holds counts as having no error.

    That is true in any order of evaluation only if the whole expression is exact. So the errors of such a run
    tell only whether they are 0.
    """
    seen: Observations = field(default_factory=Observations, compare=False)

    def __str__(self) -> str:
        traits = {
            "tf32 products": self.multiplies_tf32,
            "FP8 sums of 14 bits": self.sums_fp8_coarsely,
            "f16 sums": self.sums_in_f16,
            "tanh.approx": self.approximates_tanh,
        }
        return ", ".join([self.compute.name, *(words for words, holds in traits.items() if holds)])

    @property
    def roundoff(self) -> float:
        """Of one operation in the kernel, and of the same one in the reference's float64."""
        return unit_roundoff(self.compute) + 2.0**-53

    @property
    def underflow(self) -> float:
        """Only f16 keeps its subnormal values in every mode."""
        step = smallest_step(self.compute)
        return step if self.compute == f16 else step * 2.0**self.compute.precision

    @property
    def largest(self) -> float:
        return limits(self.compute)[1]

    @property
    def operand_bits(self) -> int:
        """How many bits of each factor a matrix product keeps."""
        return min(self.compute.precision, tf32.precision if self.multiplies_tf32 else 53)

    @property
    def sum_bits(self) -> int:
        """How many bits the sums of a matrix product keep."""
        coarse = accumulation.FP8_SUM_BITS if self.sums_fp8_coarsely else 53
        return min(coarse, self._accumulator.precision)

    def product_rate(self, terms: int) -> float:
        """The worst error of a sum of that many products, by any multiplier that the kernel may use."""
        terms = max(1, terms)
        rates = [accumulation.rounded_sums(terms + 3, self._accumulator).worst + terms * 2.0**-53]
        if self._accumulator.bits <= 32:
            # Volta's tensor cores truncate most often.
            rates.append(accumulation.tensor_core_sums(terms, 70, 16, self._accumulator).worst)
        if self.sums_fp8_coarsely:
            rates.append(accumulation.fp8_sums(terms, inf).worst)
        return max(rates)

    @property
    def _accumulator(self) -> Element:
        return f16 if self.sums_in_f16 and self.compute.precision > f16.precision else self.compute
