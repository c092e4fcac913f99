"""The problems of a tile iterator."""

from dataclasses import dataclass
from typing import ClassVar

from conformance.kernels.families.tile_iterator.kernel import TileIterator
from conformance.layouts import Layout
from conformance.testgen.problem import Axis, Problem, ProblemClasses

_LARGE = (2400, 800)


@dataclass(frozen=True)
class Walk(Problem):
    """One problem of a tile iterator: a matrix, and where in it the walk from tile to tile begins."""

    CLASSES: ClassVar[ProblemClasses] = {"far": lambda walk: walk.far}

    along: int
    """The matrix's extent in the direction of the walk."""
    across: int
    start: int = 0
    padding: int = 3
    """In accesses, after each line."""
    far: bool = False


def walk_axes(kernel: TileIterator) -> tuple[Axis, Axis]:
    """Returns the axis along the walk, and the one across it."""
    steps = (1, kernel.alignment) if kernel.layout is Layout.ROW_MAJOR else (kernel.alignment, 1)
    along, across = (
        Axis(kernel.tile[axis], steps[axis]) for axis in (kernel.advance_axis, 1 - kernel.advance_axis)
    )
    return along, across


def walks(kernel: TileIterator) -> list[Walk]:
    along, across = walk_axes(kernel)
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
