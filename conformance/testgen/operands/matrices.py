"""Lays batches of matrices out in guarded buffers."""

from dataclasses import dataclass

import numpy as np

from conformance.buffers import GUARD_BYTES, POISON, Buffer, Bytes
from conformance.elements import Element
from conformance.layouts import Layout
from conformance.reference import casts
from conformance.reference.casts import Values

# A gap this wide between one line or batch and the next is not backed by memory.
_FAR_BYTES = 1 << 20


@dataclass(frozen=True)
class MatrixLayout:
    """Where the elements of a batch of matrices lie in memory. It turns values into guarded buffers and back.

    A line is a row of a row-major matrix, or a column of a column-major one. Strides count elements.
    """

    element: Element
    layout: Layout
    alignment: int
    shape: tuple[int, int, int]
    """Batches, rows and columns."""
    leading_dimension: int = 0
    batch_stride: int = 0

    @property
    def line_count(self) -> int:
        return self.shape[1 if self.layout is Layout.ROW_MAJOR else 2]

    @property
    def line_length(self) -> int:
        return self.shape[2 if self.layout is Layout.ROW_MAJOR else 1]

    def encode(self, values: Values) -> Bytes:
        return casts.encode(self.element, self._by_line(values))

    def decode(self, lines: Bytes) -> Values:
        return self._by_line(casts.decode(self.element, lines.reshape(self.shape[0], self.line_count, -1)))

    def poison(self) -> Bytes:
        line_bytes = self.line_length * self.element.bits // 8
        return np.full((self.shape[0], self.line_count, line_bytes), POISON, np.uint8)

    def unlike(self, answer: Values) -> Bytes:
        """What an output starts as. In types with no NaN, the complement is as sure to be wrong."""
        if self.element.is_integer or self.element.bits < 8:
            return ~self.encode(answer)
        if not (is_nan := np.isnan(answer)).any():
            return self.poison()
        # Where NaN is right, it starts as 0.
        return self.poison() * ~self._by_line(is_nan).repeat(self.element.bits // 8, axis=-1)

    def input(self, name: str, lines: Bytes) -> Buffer:
        return self._buffer(name, lines, writable=False, rear_guard=0)

    def output(self, name: str, lines: Bytes, tile_lines: int) -> Buffer:
        """The guard band behind it takes a tile's stray stores, unless they would hit unmapped memory."""
        line_stride = self._bytes(self.leading_dimension)
        stray = tile_lines * line_stride if line_stride < _FAR_BYTES else 0
        return self._buffer(name, lines, writable=True, rear_guard=GUARD_BYTES + stray)

    def _buffer(self, name: str, lines: Bytes, writable: bool, rear_guard: int) -> Buffer:
        line_stride, batch_stride = self._bytes(self.leading_dimension), self._bytes(self.batch_stride)
        batches, count, width = lines.shape
        offsets = np.arange(batches)[:, None] * batch_stride + np.arange(count) * line_stride
        if line_stride - width >= _FAR_BYTES:
            windows, stride = batches * count, line_stride
        elif batches > 1 and batch_stride - count * line_stride >= _FAR_BYTES:
            windows, stride = batches, batch_stride
        else:
            windows, stride = 1, 0
        per_window = batches * count // windows
        lines = lines.reshape(windows, per_window, width if count else 0)
        alignment = max(1, self._bytes(self.alignment))
        return Buffer(name, lines, offsets.ravel()[:per_window], alignment, writable, stride, rear_guard)

    def _bytes(self, elements: int) -> int:
        return elements * self.element.bits // 8

    def _by_line(self, values: Values) -> Values:
        return values if self.layout is Layout.ROW_MAJOR else values.swapaxes(1, 2)
