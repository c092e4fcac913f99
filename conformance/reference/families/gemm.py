"""The sums of a GEMM, multiplied on the host or, where that would take too long, on a GPU."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from conformance.elements import Element
from conformance.reference.casts import Values
from conformance.reference.sums import Sum, Transform, largest_size


@dataclass(frozen=True, eq=False)
class Scales:
    """One for each block of A, and for each block of B. They have those matrices' axes."""

    a: Values
    b: Values
    granularity: tuple[int, int, int]
    """A block's extents along M, N and K."""

    def apply(self, a: Values, b: Values) -> tuple[Values, Values]:
        m, n, k = self.granularity
        return a * spread(self.a, (m, k), a.shape), b * spread(self.b, (k, n), b.shape)


def spread(scales: Values, block: tuple[int, int], shape: tuple[int, ...]) -> Values:
    """Each scale at every element of its block. The last blocks are cut to `shape`."""
    return scales.repeat(block[0], axis=1).repeat(block[1], axis=2)[:, : shape[1], : shape[2]]


@dataclass(frozen=True, eq=False)
class GemmSum(Sum):
    """A*B. Both have a leading batch axis, which has length 1 in an operand that all batches share."""

    accumulator: Element
    a: Values
    b: Values
    conjugate: tuple[bool, bool] = (False, False)
    scales: Scales | None = None

    @property
    def operands(self) -> dict[str, Values]:
        return {"A": self.a, "B": self.b} | (
            {"SFA": self.scales.a, "SFB": self.scales.b} if self.scales else {}
        )

    @property
    def has_terms(self) -> bool:
        return self.a.size > 0

    @cached_property
    def _factors(self) -> tuple[Values, Values]:
        a, b = (x.conj() if wanted else x for x, wanted in zip((self.a, self.b), self.conjugate, strict=True))
        return self.scales.apply(a, b) if self.scales else (a, b)

    @cached_property
    def _ceiling(self) -> float:
        a, b = self._factors
        return (1 + self.accumulator.is_complex) * int(a.shape[-1]) * largest_size(a) * largest_size(b)

    def _of(self, transform: Transform) -> Values:
        a, b = map(transform, self._factors)
        return self._multiply(a, b)

    def _multiply(self, a: Values, b: Values) -> Values:
        return a @ b


@cache
def has_cublas() -> bool:
    """Whether cuBLAS is there. The device reference needs it, and our install leaves it out for its size."""
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    try:
        load_nvidia_dynamic_lib("cublas")
    except DynamicLibNotFoundError:
        return False
    return True


class DeviceGemmSum(GemmSum):
    """CuPy multiplies in float64. The GPU is under test too, so the host checks every product."""

    def _multiply(self, a: Values, b: Values) -> Values:
        import cupy

        product: Values = cupy.asnumpy(cupy.asarray(a) @ cupy.asarray(b))
        # Freivalds's check: a wrong element shows in its row's weighted sum, which costs no full product.
        weights = np.random.default_rng(0).integers(1, 4, (b.shape[-1], 1))
        rounding = 4 * sum(b.shape[-2:]) * 2.0**-53 * (np.abs(a) @ (np.abs(b) @ weights))
        if not np.all(np.abs(product @ weights - a @ (b @ weights)) <= rounding):
            raise ArithmeticError("CuPy's float64 product differs from the host's, so it is no reference")
        return product
