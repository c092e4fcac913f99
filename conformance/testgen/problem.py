"""The base class of every family's problems."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache, partial
from typing import Any, ClassVar

ProblemClasses = Mapping[str, Callable[[Any], bool]]
"""Labels by which a known issue can set problems aside, and for each the test of whether a problem has it."""


class Limit(StrEnum):
    """What a problem that CUTLASS may refuse lies outside of. Each value is a class of problems."""

    EXTENT = "misaligned_extents"
    LEADING_DIMENSION = "misaligned_lines"
    BATCH_STRIDE = "misaligned_batches"
    POINTER = "misaligned_pointers"
    EMPTY_GRID = "empty_output"
    GRID_COLUMNS = "too_many_columns"
    GRID_DEPTH = "too_many_batches"
    MODE = "lacking_modes"
    """Something that the kernel was not built for, such as split-K, or strides in a unit-stride dgrad."""
    WINDOW = "large_windows"


_ADDRESSES = (Limit.POINTER, Limit.LEADING_DIMENSION, Limit.BATCH_STRIDE)
LIMIT_CLASSES: ProblemClasses = {
    "misaligned_addresses": lambda p: p.outside in _ADDRESSES,
    "past_the_grid": lambda p: p.outside in (Limit.GRID_COLUMNS, Limit.GRID_DEPTH),
    "outside_limits": lambda p: p.may_be_refused,
    **{limit.value: partial(lambda limit, p: p.outside is limit, limit) for limit in Limit},
}


@dataclass(frozen=True)
class Problem:
    """The sizes and options of one check of a kernel, without its values. A case runs dozens.

    A subclass adds the fields that its own family varies, and no others.
    """

    CLASSES: ClassVar[ProblemClasses] = {}

    purpose: str
    """A few words that tell it from the kernel's other problems. They seed its data: keep them."""
    is_sized_by_device: bool = field(default=False, kw_only=True)
    """Whether it differs from one device to the next, which keeps it out of the output digest."""
    needs_gpu: bool = field(default=False, kw_only=True)
    """Whether it would take the CPU too long. It then runs on a GPU alone, and stays out of the digest."""
    outside: Limit | None = field(default=None, kw_only=True)
    """The limit that it just exceeds, if any. CUTLASS must then refuse it, or else get it right."""

    @property
    def may_be_refused(self) -> bool:
        return self.outside is not None

    @property
    def classes(self) -> frozenset[str]:
        return _classes_of(self)


@lru_cache(maxsize=256)
def _classes_of(problem: Problem) -> frozenset[str]:
    """A case asks several times for each of its problems."""
    return frozenset(name for name, holds in problem.CLASSES.items() if holds(problem))


@dataclass(frozen=True)
class Axis:
    """One direction of a problem, in which extents are chosen relative to the kernel's tile."""

    tile: int
    step: int
    """The declared alignment makes every legal extent a multiple of this."""

    def extent(self, tiles: float, steps: int = 0) -> int:
        """The legal extent that covers that many tiles, moved by that many steps."""
        return max(1, math.ceil(tiles * self.tile / self.step) + steps) * self.step
