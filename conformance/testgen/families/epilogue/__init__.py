"""How an epilogue alone is tested. Like a reduction it sums matrices: one for each warp along K."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from conformance.kernels.families.epilogue.kernel import Epilogue
from conformance.kernels.keys import Provider
from conformance.layouts import Layout
from conformance.reference.families.reduction import PartitionSum
from conformance.testgen.combination_problems import CombinationProblem, Strides
from conformance.testgen.families.reduction.problems import with_common_sums
from conformance.testgen.families.reduction.trials import draw_partitions, sum_trial
from conformance.testgen.family import BuildFacts, Family
from conformance.testgen.gemms.problems import linear_epilogue
from conformance.testgen.operands.destination import with_strides
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.problem import Axis
from conformance.testgen.shrinking import PLAIN_VALUES, changed, may_shrink, smaller
from conformance.testgen.trial import Trial

# A warp loads its accumulators up to this many bytes at a time.
_ACCUMULATOR_BYTES = 32


class EpilogueFamily(Family[Epilogue, CombinationProblem]):
    """Tests an `Epilogue`, whose accumulators come from a buffer in place of a mainloop."""

    kernel_type = Epilogue
    problem_type = CombinationProblem
    references: ClassVar[Mapping[Provider, type]] = {Provider.HOST_REFERENCE: PartitionSum}

    def problems(self, kernel: Epilogue, built: BuildFacts) -> list[CombinationProblem]:
        m, n = Axis(kernel.tile[0], 1), Axis(kernel.tile[1], kernel.alignment)
        base = CombinationProblem("", m.extent(1, 1), n.extent(0.5, 1), kernel.gemm.partial_sums)
        short = replace(base, alpha=2, beta=1)
        own = [
            replace(short, purpose="7 rows and 5 accesses short", m=m.extent(1, -7), n=n.extent(1, -5)),
            replace(short, purpose="5 rows and 7 accesses short", m=m.extent(1, -5), n=n.extent(1, -7)),
            # A thread's rows lie in groups, and the extent must cut each kind of gap between them.
            *(replace(base, purpose=f"{rows} rows", m=rows) for rows in (3, 8, 13, 22, 39) if rows < m.tile),
            replace(base, purpose="rows gigabytes apart", m=17, strides=Strides.FAR_LINES),
        ]
        return with_common_sums(base, m, n, kernel.accumulator, linear_epilogue(kernel.gemm), own)

    def trial(self, kernel: Epilogue, problem: CombinationProblem, random: np.random.Generator) -> Trial:
        element, (rows, columns) = kernel.accumulator, kernel.gemm.output_tile
        drawn = draw_partitions(element, element, linear_epilogue(kernel.gemm), problem, random)
        # Warps load whole tiles. What lies past the extent must reach no memory.
        margins = ((0, 0), (0, -problem.m % rows), (0, -problem.n % columns))
        filler = -1 if element.is_integer else np.nan
        tiles = np.pad(drawn[0].operands["PARTITIONS"], margins, constant_values=filler)
        layout = MatrixLayout(element, Layout.ROW_MAJOR, 8 * _ACCUMULATOR_BYTES // element.bits, tiles.shape)
        layout = with_strides("A", layout, Strides.PADDED)
        return sum_trial(problem, drawn, layout, tiles, kernel.alignment, (rows, columns))

    def simpler(self, kernel: Epilogue, problem: CombinationProblem) -> Iterator[CombinationProblem]:
        yield from changed(problem, *PLAIN_VALUES)
        if may_shrink(problem):
            yield from smaller(problem, {"m": 1, "n": kernel.alignment})


FAMILIES = (EpilogueFamily(),)
