"""D = activation(alpha*A*B + beta*C)."""

from dataclasses import dataclass
from functools import cached_property

from conformance.reference.casts import Values
from conformance.reference.combination import Arithmetic, Combination, Transform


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
class GemmReference(Combination):
    """Matrices have a leading batch axis, which has length 1 in an operand that all batches share."""

    arithmetic: Arithmetic
    a: Values
    b: Values
    c: Values
    alpha: complex
    beta: complex
    scales: Scales | None = None

    @cached_property
    def _factors(self) -> tuple[Values, Values]:
        a, b = (
            x.conj() if wanted else x
            for x, wanted in zip((self.a, self.b), self.arithmetic.conjugate, strict=True)
        )
        return self.scales.apply(a, b) if self.scales else (a, b)

    @property
    def operands(self) -> dict[str, Values]:
        return super().operands | ({"SFA": self.scales.a, "SFB": self.scales.b} if self.scales else {})

    @property
    def has_terms(self) -> bool:
        return self.a.size > 0

    def _sum(self, transform: Transform) -> Values:
        a, b = map(transform, self._factors)
        return self._multiply(a, b)

    def _multiply(self, a: Values, b: Values) -> Values:
        return a @ b
