"""The permutations of shared memory that TMA and the tensor cores share."""

from typing import NamedTuple

from conformance.execution.ptx.types import Indices

_LINE_BITS = 7


class Swizzle(NamedTuple):
    """Exchanges the atoms within each span, by the number of the 128-byte line in which they lie."""

    span: int
    """In bytes. A span of one atom changes nothing."""
    atom: int = 16

    def apply(self, offsets: Indices) -> Indices:
        """Shared memory starts where every pattern does, so offsets serve as well as addresses."""
        return offsets ^ (offsets >> _LINE_BITS & self.span // self.atom - 1) * self.atom
