"""What each lane holds of an `mma` instruction's matrices, by the PTX ISA. The first axis counts warps."""

from dataclasses import dataclass

from conformance.arch import WARP_SIZE
from conformance.elements import Element
from conformance.reference.casts import Values

# A warp is 8 groups of 4 lanes. A group has rows of A, C and D, and a column of B.
_GROUPS, _MEMBERS = 8, 4


def operand_by_lane(element: Element, lines: Values) -> Values:
    """`lines` run along K: the rows of A, or the columns of B."""
    return _by_lane(lines, max(1, 32 // element.bits))


def accumulator_by_lane(rows: Values) -> Values:
    return _by_lane(rows, 2)


def _by_lane(lines: Values, neighbours: int) -> Values:
    warps, count, _ = lines.shape
    dealt = lines.reshape(warps, count // _GROUPS, _GROUPS, -1, _MEMBERS, neighbours)
    return dealt.transpose(0, 2, 4, 3, 1, 5).reshape(warps, WARP_SIZE, -1)


def accumulator_by_row(fragments: Values) -> Values:
    """The inverse of `accumulator_by_lane`."""
    dealt = fragments.reshape(len(fragments), _GROUPS, _MEMBERS, -1, 2)
    return dealt.transpose(0, 3, 1, 2, 4).reshape(len(fragments), -1, 2 * _MEMBERS)


@dataclass(frozen=True, eq=False)
class MmaReference:
    a: Values
    b: Values
    c: Values

    @property
    def d(self) -> Values:
        result: Values = self.a @ self.b + self.c
        return result
