"""The problems of a tile iterator, and their trials."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from conformance.elements import s32
from conformance.kernels.tile_iterator import TileIterator
from conformance.layouts import Layout
from conformance.reference.expectation import Expectation
from conformance.reference.tile_walk import TileWalkReference
from conformance.testgen.matrices import MatrixLayout
from conformance.testgen.problem import Axis
from conformance.testgen.trial import Output, Trial, describe

CLASSES = frozenset({"far"})
_LARGE = (2400, 800)
# The last line of a far matrix lies past 2**32 elements.
_FAR_SPAN = 5 * 2**30


@dataclass(frozen=True)
class Walk:
    purpose: str
    along: int
    """The matrix's extent in the direction of the walk."""
    across: int
    start: int = 0
    padding: int = 3
    """In accesses, after each line."""
    far: bool = False

    fits_the_device = False
    multiply_adds = 0

    @property
    def classes(self) -> frozenset[str]:
        return CLASSES if self.far else frozenset()


def axes(kernel: TileIterator) -> tuple[Axis, Axis]:
    """Along the walk, and across it."""
    steps = (1, kernel.alignment) if kernel.layout is Layout.ROW_MAJOR else (kernel.alignment, 1)
    along, across = (
        Axis(kernel.tile[axis], steps[axis]) for axis in (kernel.advance_axis, 1 - kernel.advance_axis)
    )
    return along, across


def problems(kernel: TileIterator, multiprocessors: int, facts: Mapping[str, int]) -> list[Walk]:
    along, across = axes(kernel)
    return [
        Walk("one whole tile", along.tile, across.tile, padding=0),
        Walk("the smallest legal", along.step, across.step, padding=0),
        Walk("whole tiles", along.extent(3), across.extent(2)),
        Walk("just short of a tile", along.extent(1, -1), across.extent(1, -1)),
        Walk("just past a tile", along.extent(1, 1), across.extent(1, 1)),
        Walk("a first tile that is nearly whole", along.extent(4, -1), across.extent(2, 1), padding=0),
        Walk("a first tile that is half empty", along.extent(2.5), across.extent(1.5, 1)),
        Walk("a start one tile in", along.extent(3, 1), across.extent(2, -1), start=along.tile),
        Walk(
            "a start within a tile",
            along.extent(3),
            across.extent(1, 1),
            start=along.extent(0, 3) % along.extent(2),
        ),
        Walk("lines gigabytes apart", along.extent(1, 2), across.extent(0, 5), far=True),
        Walk("a large matrix", _LARGE[kernel.advance_axis], _LARGE[1 - kernel.advance_axis], padding=0),
    ]


def prepare(
    kernel: TileIterator, walk: Walk, random: np.random.Generator, make: type[TileWalkReference]
) -> Trial:
    element, is_by_row = kernel.element, kernel.layout is Layout.ROW_MAJOR
    rows, columns = (walk.across, walk.along) if kernel.advance_axis else (walk.along, walk.across)
    # As distinct as the type allows, and never the 0 that stands for an element outside.
    values = random.permutation(rows * columns).reshape(1, rows, columns) % (2**element.precision - 1) + 1.0
    matrix = MatrixLayout(element, kernel.layout, kernel.alignment, (1, rows, columns))
    gap = _FAR_SPAN // (matrix.line_count - 1) // kernel.alignment if walk.far else walk.padding
    matrix = replace(matrix, leading_dimension=matrix.line_length + gap * kernel.alignment)

    by_line, axis = (values[0], kernel.advance_axis) if is_by_row else (values[0].T, 1 - kernel.advance_axis)
    reference = make(by_line, kernel.tile_by_line, kernel.threads, kernel.vector_length, axis, walk.start)
    fragments = reference.fragments
    blocks, steps, threads, length = fragments.shape
    fragments = fragments.reshape(blocks, steps * threads, length)
    visits = (reference.visits if is_by_row else reference.visits.T)[None]

    held = MatrixLayout(element, Layout.ROW_MAJOR, 1, fragments.shape, length, fragments[0].size)
    counts = replace(matrix, element=s32)
    arguments = {
        "rows": rows,
        "columns": columns,
        "lda": matrix.leading_dimension,
        "start": walk.start,
        "steps": steps,
        "blocks": blocks,
    }
    return Trial(
        description=describe(arguments),
        arguments={**arguments},
        buffers={
            "A": matrix.input("A", matrix.encode(values)),
            "fragments": held.output("fragments", held.unlike(fragments), threads),
            "visits": counts.output("visits", counts.encode(0 * values), kernel.tile_by_line[0]),
        },
        outputs=(
            Output("visits", Expectation(s32, visits), counts.decode, kernel.tile, layout=kernel.layout),
            Output("fragments", Expectation(element, fragments), held.decode, (threads, length)),
        ),
        operands={"A": values},
    )
