"""How one instruction is tested: on integers whose every partial sum is exact, compared bit for bit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.elements import FP8, Element
from conformance.kernels.families.mma.kernel import Mma
from conformance.kernels.keys import Provider
from conformance.layouts import Layout
from conformance.reference.casts import Values, limits, round_to
from conformance.reference.comparison import Output
from conformance.reference.expectation import Expectation
from conformance.reference.families.mma import (
    MmaReference,
    accumulator_by_lane,
    accumulator_by_row,
    operand_by_lane,
)
from conformance.testgen.family import BuildFacts, Family
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.problem import Problem
from conformance.testgen.shrinking import smaller
from conformance.testgen.trial import Trial

_SMALL = 3
# Ada's tensor cores keep no more bits of a sum of FP8 products.
_FP8_SUM_BITS = 13


@dataclass(frozen=True)
class Products(Problem):
    """One product for each warp."""

    warps: int = 4
    wide: str = ""
    """The operands that are as large as their type and an exact sum allow."""
    saturates: bool = False


class MmaFamily(Family[Mma, Products]):
    """Tests an `Mma`. Failures give places in the matrices, where the buffers hold them lane by lane."""

    kernel_type = Mma
    problem_type = Products
    references: ClassVar[Mapping[Provider, type]] = {Provider.HOST_REFERENCE: MmaReference}

    def problems(self, kernel: Mma, built: BuildFacts) -> Iterator[Products]:
        yield Products("small integers")
        yield from (Products(f"large values in {operand}", wide=operand) for operand in "ABC")
        if kernel.accumulator.is_integer:
            yield Products("overflow of D", wide="AB", saturates=True)

    def trial(self, kernel: Mma, problem: Products, random: np.random.Generator) -> Trial:
        drawn, accumulator = _draw(kernel, problem, random), kernel.accumulator
        inputs = {
            "A": (kernel.a, operand_by_lane(kernel.a, drawn.a)),
            "B": (kernel.b, operand_by_lane(kernel.b, drawn.b.swapaxes(1, 2))),
            "C": (accumulator, accumulator_by_lane(drawn.c)),
        }
        layouts = {name: _packed(*operand) for name, operand in inputs.items()}
        buffers = {name: each.input(name, each.encode(inputs[name][1])) for name, each in layouts.items()}
        d = layouts["C"]
        buffers["D"] = d.output("D", d.unlike(accumulator_by_lane(round_to(accumulator, drawn.d))), WARP_SIZE)
        expected = Expectation(accumulator, drawn.d)
        return Trial(
            description=f"warps={problem.warps}",
            arguments={"warps": problem.warps},
            buffers=buffers,
            outputs=(
                Output(
                    "D", expected, lambda lines: accumulator_by_row(d.decode(lines)), kernel.instruction[:2]
                ),
            ),
            operands={"A": drawn.a, "B": drawn.b, "C": drawn.c},
        )

    def simpler(self, kernel: Mma, problem: Products) -> Iterator[Products]:
        return smaller(problem, {"warps": 1})


def _packed(element: Element, fragments: Values) -> MatrixLayout:
    warps, lanes, length = fragments.shape
    return MatrixLayout(element, Layout.ROW_MAJOR, length, (warps, lanes, length), length, lanes * length)


def _draw(kernel: Mma, problem: Products, random: np.random.Generator) -> MmaReference:
    m, n, k = kernel.instruction
    bits = min(kernel.accumulator.precision, _FP8_SUM_BITS if kernel.a in FP8 else 64)
    # The products and C each get under half of what is exact.
    room = 2 ** (bits - 1) - 1

    def matrix(operand: str, element: Element, shape: tuple[int, int], most: int) -> Values:
        lowest, highest = limits(element)
        size = min(most if operand in problem.wide else _SMALL, 2**element.precision)
        # Products of one sign saturate alike in any order of adding.
        low, high = 0 if problem.saturates else int(max(lowest, -size)), int(min(highest, size))
        # No zeros, which would hide what they are multiplied by.
        values = random.integers(low, high, (problem.warps, *shape))
        return (values + (values >= 0)).astype(np.float64)

    a = matrix("A", kernel.a, (m, k), room // (k * _SMALL))
    b = matrix("B", kernel.b, (k, n), room // (k * _SMALL))
    if problem.saturates:
        # About half of the sums pass the limit.
        short = random.integers(0, 2 * int((a @ b).mean()), (problem.warps, m, n))
        return MmaReference(a, b, limits(kernel.accumulator)[1] - short.astype(np.float64))
    return MmaReference(a, b, matrix("C", kernel.accumulator, (m, n), room))


FAMILIES = (MmaFamily(),)
