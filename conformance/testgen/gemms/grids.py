"""Problems on both sides of each limit of the launch grid."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from conformance.arch import LARGEST_GRID
from conformance.kernels.gemm_base import GemmKernel
from conformance.testgen.combination_problems import Strides
from conformance.testgen.gemms.problems import GemmProblem
from conformance.testgen.problem import Limit

_P = TypeVar("_P", bound=GemmProblem)

_, _MOST_COLUMNS, _MOST_BATCHES = LARGEST_GRID
# In any one operand. Such a problem already takes the reference as long as all the others together.
_MOST_ELEMENTS = 2**22


def is_at_the_grids_limits(problem: GemmProblem) -> bool:
    """Whether it is one of this module's."""
    is_vast = max(problem.batch, problem.m, problem.n) >= _MOST_BATCHES and not problem.is_sized_by_device
    return is_vast or problem.outside is Limit.EMPTY_GRID


def empty_grid(kernel: GemmKernel, base: _P) -> Iterator[_P]:
    """Its operands have the base's extents. The host code is told that M is 0, and may write nothing."""
    if kernel.result_type == kernel.output:
        yield replace(base, purpose="an M of 0", outside=Limit.EMPTY_GRID)


def most_batches(kernel: GemmKernel, base: _P, is_persistent: bool = False) -> Iterator[_P]:
    """A persistent kernel's grid does not grow with the batches, so it would really run one too many."""
    smallest = _smallest(kernel, base)
    full = replace(smallest, batch=_MOST_BATCHES, shared="AC" if smallest.m > smallest.n else "BC")
    # Each batch would have scales of its own, which take a whole tile's room.
    if _elements(full) <= _MOST_ELEMENTS // 4 and not kernel.scaling:
        yield replace(full, purpose="as many batches as a grid holds", needs_gpu=True)
        over = replace(full, batch=full.batch + 1, outside=Limit.GRID_DEPTH, needs_gpu=is_persistent)
        yield replace(over, purpose="a batch more than a grid holds")


def most_columns(kernel: GemmKernel, base: _P, along_m: bool = False, swizzle: int = 1) -> Iterator[_P]:
    """For a kernel whose grid has a block along y for every `swizzle` tiles along N, or else along M."""
    smallest, extent = _smallest(kernel, base), _MOST_COLUMNS * swizzle * kernel.output_tile[not along_m]

    def spanning(extent: int) -> _P:
        return replace(smallest, m=extent) if along_m else replace(smallest, n=extent)

    if _elements(spanning(extent)) <= _MOST_ELEMENTS:
        yield replace(spanning(extent), purpose="as many tiles as a grid's y holds", needs_gpu=True)
        over = spanning(extent + kernel.extent_steps[not along_m])
        yield replace(over, purpose="a tile more than a grid's y holds", outside=Limit.GRID_COLUMNS)


def _smallest(kernel: GemmKernel, base: _P) -> _P:
    m, n, k = kernel.extent_steps
    return replace(base, m=m, n=n, k=k, alpha=1, beta=0, strides=Strides.PACKED)


def _elements(problem: GemmProblem) -> int:
    shapes = (problem.shape("A"), problem.shape("B"), (problem.batch, problem.m, problem.n))
    return max(batches * rows * columns for batches, rows, columns in shapes)
