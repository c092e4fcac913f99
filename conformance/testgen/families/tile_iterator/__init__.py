"""How a tile iterator is tested."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from conformance.kernels.families.tile_iterator.kernel import TileIterator
from conformance.kernels.keys import Provider
from conformance.reference.families.tile_iterator import TileWalkReference
from conformance.testgen.families.tile_iterator.problems import Walk, walk_axes, walks
from conformance.testgen.families.tile_iterator.trials import walk_trial
from conformance.testgen.family import BuildFacts, Family
from conformance.testgen.shrinking import changed, smaller
from conformance.testgen.trial import Trial


class TileIteratorFamily(Family[TileIterator, Walk]):
    """Tests a `TileIterator` by what each thread loads, and by which elements it visits."""

    kernel_type = TileIterator
    problem_type = Walk
    references: ClassVar[Mapping[Provider, type]] = {Provider.HOST_REFERENCE: TileWalkReference}

    def problems(self, kernel: TileIterator, built: BuildFacts) -> list[Walk]:
        return walks(kernel)

    def trial(self, kernel: TileIterator, problem: Walk, random: np.random.Generator) -> Trial:
        return walk_trial(kernel, problem, random)

    def simpler(self, kernel: TileIterator, problem: Walk) -> Iterator[Walk]:
        along, across = walk_axes(kernel)
        yield from changed(problem, {"far": False}, {"start": 0}, {"padding": 0})
        if not problem.far:
            shorter = smaller(problem, {"along": along.step, "across": across.step})
            yield from (each for each in shorter if each.start < each.along)


FAMILIES = (TileIteratorFamily(),)
