"""The sizes, strides, scalars and mode of one D = alpha*A*B + beta*C. Convolutions and sums are such too."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum


class Data(StrEnum):
    SMALL = "small integers"
    WIDE_A = "wide integers in A"
    WIDE_B = "wide integers in B"
    POSITIVE = "positive integers"
    ROUNDING = "integers that round in D"
    SATURATING = "integers that overflow D"
    REAL = "real values"
    UNROUNDED = "real values that the mainloop rounds"


class Strides(StrEnum):
    PACKED = "packed"
    PADDED = "padded"
    FAR_LINES = "far lines"
    FAR_BATCHES = "far batches"


@dataclass(frozen=True)
class Scheduling:
    """The arguments of a 3.x tile scheduler. Enumerations have the numbers that CUTLASS gives them."""

    scheduled_multiprocessors: int = 0
    """0 is all."""
    active_clusters: int = 0
    raster: int = 0
    max_swizzle: int = 1
    decomposition: int = 0
    splits: int = 1


@dataclass(frozen=True)
class GemmProblem:
    purpose: str
    m: int
    n: int
    k: int
    alpha: complex = 1.5
    beta: complex = -2
    batch: int = 1
    slices: int = 1
    parallel: bool = False
    data: Data = Data.SMALL
    strides: Strides = Strides.PADDED
    shared: str = ""
    """The operands that all batches share through a stride of 0."""
    spare_k: int = 0
    """How much further along K the kernel may read A and B. It finds poison there."""
    nan_in_c: bool = False
    in_place: bool = False
    launches: int = 1
    stream_k_multiprocessors: int = -1
    """How many multiprocessors stream-K is told to fill; -1 is all."""
    scheduling: Scheduling | None = None
    fits_the_device: bool = False
    is_users: bool = False
    """Whether it comes from `--problems`, so that its scalars can be any numbers."""
    divides_ragged_k: bool = False
    """Whether a 3.x tile scheduler may share out a K that is no multiple of the tile's."""

    @property
    def multiply_adds(self) -> int:
        return self.batch * self.m * self.n * self.k

    @property
    def slices_through_d(self) -> int:
        """How many partial results are rounded to D's type."""
        return self.slices

    def shape(self, operand: str) -> tuple[int, int, int]:
        """Batches, rows and columns. The sums run along A's columns and B's rows."""
        rows, columns = {"A": (self.m, self.k), "B": (self.k, self.n), "C": (self.m, self.n)}[operand]
        return 1 if operand in self.shared else self.batch, rows, columns

    @property
    def classes(self) -> frozenset[str]:
        return frozenset(name for name, holds in _CLASSES.items() if holds(self))


_CLASSES: dict[str, Callable[[GemmProblem], bool]] = {
    "k_zero": lambda p: p.k == 0,
    "empty_operands": lambda p: p.k + p.spare_k == 0,
    "batched": lambda p: p.batch > 1,
    "serial_split_k": lambda p: p.slices > 1 and not p.parallel,
    "parallel_split_k": lambda p: p.parallel,
    "divided_ragged_k": lambda p: p.divides_ragged_k,
    "far": lambda p: p.strides in (Strides.FAR_LINES, Strides.FAR_BATCHES),
    "saturating": lambda p: p.data is Data.SATURATING,
    "rounding": lambda p: p.data is Data.ROUNDING,
    "real_values": lambda p: p.data in (Data.REAL, Data.UNROUNDED),
}
CLASSES = frozenset(_CLASSES)


@dataclass(frozen=True)
class Axis:
    tile: int
    step: int
    """The declared alignment makes every legal extent a multiple of this."""

    def extent(self, tiles: float, steps: int = 0) -> int:
        return max(1, math.ceil(tiles * self.tile / self.step) + steps) * self.step
