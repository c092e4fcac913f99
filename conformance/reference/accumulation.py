"""How much error a correct multiplier adds to a sum of products."""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np

from conformance.elements import Element, f32
from conformance.reference.casts import Values, unit_roundoff

# Ada's and Hopper's tensor cores keep this many bits of a sum of FP8 products.
FP8_SUM_BITS = 14


@dataclass(frozen=True)
class ErrorRate:
    """The relative error that a way of multiplying and adding may have. The rates of its steps add up."""

    worst: float
    """No element's error exceeds this share of the sum of its products' magnitudes."""
    typical: float
    """The root-mean-square error stays below this share of a typical partial sum."""

    def __add__(self, other: "ErrorRate") -> "ErrorRate":
        return ErrorRate(self.worst + other.worst, self.typical + other.typical)

    def __mul__(self, factor: float) -> "ErrorRate":
        return ErrorRate(self.worst * factor, self.typical * factor)


def rounded_sums(terms: int, accumulator: Element) -> ErrorRate:
    """Each term is added with one rounding to nearest, so errors partly cancel."""
    roundoff = unit_roundoff(accumulator)
    return ErrorRate(
        (1 + roundoff) ** terms - 1 if roundoff > 2**-53 else terms * roundoff, sqrt(terms) * roundoff
    )


def tensor_core_sums(terms: int, arch: int, operand_bits: int, accumulator: Element) -> ErrorRate:
    """A block of products is aligned to its largest and truncated, so errors all pull towards zero.

    The figures are Volta's and Ampere's, after MMA-Sim (arXiv:2511.10909). Later GPUs keep more bits.
    """
    block, aligned_bits = (4, 23) if arch < 80 else (128 // operand_bits, 24)
    per_block = (block + 1) * 2.0**-aligned_bits + 2 * unit_roundoff(accumulator)
    error = ceil(terms / block) * per_block
    return ErrorRate(error, error)


def fp8_sums(terms: int, span: float) -> ErrorRate:
    """Each run of `span` products is summed with few bits. It is then scaled, and added in f32.

    The figures are Ada's, after MMA-Sim. Hopper truncates half as often.
    """
    block = 16
    error = ceil(min(terms, span) / block) * (block + 2) * 2.0 ** (1 - FP8_SUM_BITS)
    return ErrorRate(error, error) + rounded_sums(ceil(terms / min(terms, span)) + 3, f32)


def fp8_sums_are_exact(a: Values, b: Values, span: float) -> bool:
    """Whether an FP8 tensor core's short accumulator holds any sum of `span` integer products in a row."""
    depth = a.shape[-1]
    step = int(min(span, max(1, depth)))
    # Wherever such a run starts, it lies within two neighbouring steps.
    for start in range(0, max(1, depth - step), step):
        left, right = a[..., start : start + 2 * step], b[..., start : start + 2 * step, :]
        if (np.abs(left) @ np.abs(right) + np.abs(left @ right)).max() / 2 >= 2**FP8_SUM_BITS:
            return False
    return True


def narrowed_operands(precision: int) -> ErrorRate:
    """Both operands are rounded or truncated to `precision` bits before they are multiplied."""
    error = 2 * 2.0 ** (1 - precision)
    return ErrorRate(error, error)
