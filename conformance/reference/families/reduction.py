"""A sum of matrices, as the split-K reduction and an epilogue alone compute it."""

from dataclasses import dataclass

from conformance.elements import Element
from conformance.reference.casts import Values
from conformance.reference.sums import Sum, Transform


@dataclass(frozen=True, eq=False)
class PartitionSum(Sum):
    """The sum of several matrices, element by element."""

    accumulator: Element
    partitions: Values
    """With the axes partition, row and column."""

    @property
    def operands(self) -> dict[str, Values]:
        return {"PARTITIONS": self.partitions}

    def _of(self, transform: Transform) -> Values:
        total: Values = transform(self.partitions).sum(axis=0, keepdims=True)
        return total
