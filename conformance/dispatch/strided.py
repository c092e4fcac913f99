"""A NumPy or CuPy array as CUTLASS sees it: a layout, a leading dimension and a batch stride."""

from collections.abc import Callable
from dataclasses import dataclass
from math import gcd
from types import ModuleType
from typing import Any

import numpy as np

from conformance.layouts import Layout


@dataclass(frozen=True)
class Strided:
    """A batch of matrices in a caller's array. Its lines are its rows, or if column-major its columns."""

    array: Any
    """Its axes are batch, row and column."""
    layout: Layout

    @classmethod
    def of(cls, array: Any, packs: bool = False) -> "Strided":
        """Describes an array. It is copied only if CUTLASS cannot walk it, or if `packs` and it has gaps."""
        rows, columns = map(abs, array.strides[1:])
        is_by_column = rows < columns and array.shape[1] > 1
        matrix = cls(array, Layout.COLUMN_MAJOR if is_by_column else Layout.ROW_MAJOR)
        serves = matrix.lines.flags.c_contiguous if packs else matrix._is_describable
        return matrix if serves else matrix.moved(lambda lines: lines.copy(order="C"))

    @classmethod
    def empty(cls, arrays: ModuleType, shape: tuple[int, int, int], dtype: Any, layout: Layout) -> "Strided":
        outline = cls(np.broadcast_to(0, shape), layout)
        return outline.moved(lambda lines: arrays.empty(lines.shape, dtype))

    def moved(self, move: Callable[[Any], Any]) -> "Strided":
        """In the same layout, once `move` has made new lines of the old."""
        return Strided(self._by_line(move(self.lines)), self.layout)

    @property
    def lines(self) -> Any:
        return self._by_line(self.array)

    @property
    def leading_dimension(self) -> int:
        _, count, length = self.lines.shape
        return int(self.lines.strides[1] // self.array.itemsize if count > 1 and length else length)

    @property
    def batch_stride(self) -> int:
        return int(self.array.strides[0] // self.array.itemsize if len(self.array) > 1 else 0)

    def alignment(self, address: int) -> int:
        """How many elements each access may take, if the array lies at `address`."""
        return gcd(int(address // self.array.itemsize), self.leading_dimension, self.batch_stride, 16)

    @property
    def _is_describable(self) -> bool:
        lines, size = self.lines, self.array.itemsize
        is_contiguous = lines.shape[2] <= 1 or lines.strides[2] == size
        return is_contiguous and all(stride >= 0 and stride % size == 0 for stride in lines.strides)

    def _by_line(self, array: Any) -> Any:
        return array if self.layout is Layout.ROW_MAJOR else array.swapaxes(1, 2)
