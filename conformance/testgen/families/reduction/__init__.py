"""How the split-K reduction is tested."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from conformance.kernels.families.reduction.kernel import Reduction
from conformance.kernels.keys import Provider
from conformance.layouts import Layout
from conformance.reference.epilogues import LinearEpilogue
from conformance.reference.families.reduction import PartitionSum
from conformance.testgen.combination_problems import CombinationProblem, Strides
from conformance.testgen.families.reduction.problems import with_common_sums
from conformance.testgen.families.reduction.trials import draw_partitions, sum_trial
from conformance.testgen.family import BuildFacts, Family
from conformance.testgen.operands.destination import with_strides
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.problem import Axis, Limit
from conformance.testgen.shrinking import PLAIN_VALUES, changed, may_shrink, smaller
from conformance.testgen.trial import Trial


class ReductionFamily(Family[Reduction, CombinationProblem]):
    """Tests a `Reduction`. A problem's K is the number of matrices that are summed."""

    kernel_type = Reduction
    problem_type = CombinationProblem
    references: ClassVar[Mapping[Provider, type]] = {Provider.HOST_REFERENCE: PartitionSum}

    def problems(self, kernel: Reduction, built: BuildFacts) -> list[CombinationProblem]:
        m, n, at_once = Axis(kernel.tile[0], 1), Axis(kernel.tile[1], kernel.alignment), kernel.partitions
        # Enough elements for every kind of tie to occur, and enough partitions for bytes to overflow.
        base = CombinationProblem("", m.extent(16 / m.tile, 1), n.extent(64 / n.tile, 1), max(5, at_once + 1))
        counts = sorted({1, 2, 3, 5, at_once - 1, at_once, at_once + 1, 2 * at_once, 2 * at_once + 3} - {0})
        own = [
            *(replace(base, purpose=f"{count} partitions", k=count) for count in counts),
            replace(base, purpose="partitions gigabytes apart", k=3, strides=Strides.FAR_BATCHES),
            replace(base, purpose="rows gigabytes apart", m=6, k=1, strides=Strides.FAR_LINES),
        ]
        if n.step > 1:
            own.append(replace(base, purpose="a misaligned N", n=base.n + n.step // 2, outside=Limit.EXTENT))
        return with_common_sums(base, m, n, kernel.workspace, _epilogue(kernel), own)

    def trial(self, kernel: Reduction, problem: CombinationProblem, random: np.random.Generator) -> Trial:
        drawn = draw_partitions(kernel.workspace, kernel.accumulator, _epilogue(kernel), problem, random)
        partitions = drawn[0].operands["PARTITIONS"]
        layout = MatrixLayout(kernel.workspace, Layout.ROW_MAJOR, kernel.alignment, partitions.shape)
        layout = with_strides("A", layout, problem.strides)
        return sum_trial(problem, drawn, layout, partitions, kernel.alignment, kernel.tile)

    def simpler(self, kernel: Reduction, problem: CombinationProblem) -> Iterator[CombinationProblem]:
        yield from changed(problem, *PLAIN_VALUES)
        if may_shrink(problem):
            yield from smaller(problem, {"m": 1, "n": kernel.alignment, "k": 1})


def _epilogue(kernel: Reduction) -> LinearEpilogue:
    return LinearEpilogue(kernel.compute_type, kernel.output)


FAMILIES = (ReductionFamily(),)
