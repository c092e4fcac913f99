"""Device memory as the harness describes it: a payload, surrounded by poison that must stay untouched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conformance.verdict import Failure, FailureKind

Bytes = NDArray[np.uint8]

GUARD_BYTES = 256
# A NaN in every float type, so a value that is read by mistake spoils the result.
POISON = 0xFF
# What surrounds an output. It varies, because a stray store may well write NaN or zero.
# Many periods at once are quicker to copy.
_GUARD_PATTERN = np.tile(np.arange(0x41, 0x41 + 61, dtype=np.uint8), 64)
_MANY_LINES = 512


class Address(NamedTuple):
    """A place in another buffer of the same trial."""

    buffer: str
    offset: int = 0
    """In bytes from that buffer's pointer."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """One operand in device memory: its payload, and the padding and guards around it.

    The payload is equal lines, such as the rows of a matrix. Whatever lies between and around them is poison
    in an input and a pattern in an output, and must be unchanged after a launch. Lines are grouped in equal
    windows. Only windows take memory, so they can lie gigabytes apart.
    """

    name: str
    lines: Bytes
    """The payload, with the axes window, line and byte."""
    line_offsets: NDArray[np.int64]
    """Where each line starts in its window. Lines that start at one place must be equal."""
    alignment: int
    writable: bool = False
    window_stride: int = 0
    rear_guard: int = 0
    """Bytes of poison after each window's last line. With none, the buffer ends where mapped memory ends."""
    is_workspace: bool = False
    addresses: tuple[Address, ...] = ()
    """If there are any, the payload is these as 64-bit pointers. Only an executor knows their values."""
    skew: int = 0
    """By how many bytes the pointer misses its alignment."""

    @classmethod
    def of_addresses(cls, name: str, addresses: Sequence[Address]) -> "Buffer":
        """An array of pointers, such as a batched or grouped kernel takes."""
        return replace(cls.of_nulls(name, len(addresses)), addresses=tuple(addresses))

    @classmethod
    def of_nulls(cls, name: str, count: int) -> "Buffer":
        return cls.whole(name, np.zeros(8 * count, np.uint8), 8)

    def resolved(self, pointers: Mapping[str, int]) -> "Buffer":
        """Returns the buffer with its addresses filled in, given where the other buffers lie."""
        if not self.addresses:
            return self
        values = np.array([pointers[name] + offset for name, offset in self.addresses], np.uint64)
        return replace(self, lines=values.view(np.uint8).reshape(self.lines.shape), addresses=())

    @classmethod
    def workspace(cls, name: str, size: int) -> "Buffer":
        poisoned = cls.whole(name, np.full(size, POISON, np.uint8), GUARD_BYTES, writable=True)
        return replace(poisoned, is_workspace=True)

    @classmethod
    def whole(cls, name: str, content: Bytes, alignment: int, writable: bool = False) -> "Buffer":
        """Returns a buffer that is one unbroken run of bytes, with guards only before and behind it."""
        lines, offsets = content.reshape(1, 1, content.size), np.zeros(1, np.int64)
        return cls(name, lines, offsets, alignment, writable, rear_guard=GUARD_BYTES * writable)

    @cached_property
    def window_starts(self) -> NDArray[np.int64]:
        """The offset of each window from the pointer that the kernel gets."""
        return np.arange(len(self.lines), dtype=np.int64) * self.window_stride - GUARD_BYTES

    @cached_property
    def window_bytes(self) -> int:
        return GUARD_BYTES + int(self.line_offsets.max(initial=0)) + self._line_bytes + self.rear_guard

    @property
    def span(self) -> int:
        """From the start of its first window to the end of its last."""
        return (len(self.lines) - 1) * self.window_stride + self.window_bytes

    def pointer_below(self, limit: int) -> int:
        """The highest address at which the buffer is aligned and ends by `limit`."""
        end = int(self.window_starts[-1]) + self.window_bytes
        return (limit - end - self.skew) // self.alignment * self.alignment + self.skew

    @cached_property
    def content(self) -> Bytes:
        """What each window holds before a launch."""
        shape = (len(self.lines), self.window_bytes)
        repeats = -(-shape[0] * shape[1] // _GUARD_PATTERN.size)
        if self.writable:
            windows = np.tile(_GUARD_PATTERN, repeats)[: shape[0] * shape[1]].reshape(shape)
        else:
            windows = np.full(shape, POISON, np.uint8)
        self._set_lines(windows, np.ascontiguousarray(self.lines))
        return windows

    @cached_property
    def is_payload(self) -> NDArray[np.bool_]:
        windows = np.zeros(self.content.shape, np.bool_)
        self._set_lines(windows, np.ones(self._line_bytes, np.bool_))
        return windows

    def payload_after(self, windows: Bytes) -> Bytes:
        """The lines in `windows`, read back after a launch. Fails if anything else has changed."""
        changed = windows != self.content
        if self.writable:
            self._set_lines(changed, np.zeros(self._line_bytes, np.bool_))
        if changed.any():
            window, position = np.argwhere(changed)[0]
            what = f"outside {self.name}" if self.writable else f"of the input {self.name} or around it"
            raise Failure(
                FailureKind.OUT_OF_BOUNDS,
                f"{np.count_nonzero(changed):,} bytes {what} were overwritten",
                {"where": f"the first is {self.describe(int(self.window_starts[window] + position))}"},
            )
        if not (self.writable and self.lines.size):
            return self.lines
        lines = self._line_at_each_byte(windows)[:, self._line_index]
        return lines.copy().view(np.uint8).reshape(self.lines.shape)

    def describe(self, offset: int) -> str:
        """Where the byte at `offset` from the pointer lies."""
        starts = np.unique(self.window_starts[:, None] + GUARD_BYTES + self.line_offsets)
        if not self.lines.size:
            return f"at byte {offset:,} of {self.name}, which is empty"
        if offset < starts[0]:
            return f"{starts[0] - offset:,} bytes before {self.name}"
        line = int(np.searchsorted(starts, offset, side="right")) - 1
        beyond = offset - int(starts[line]) - self._line_bytes
        if beyond < 0:
            return f"at byte {offset:,} of {self.name}"
        if line == len(starts) - 1:
            return f"{beyond:,} bytes past the end of {self.name}"
        return f"{beyond:,} bytes into the padding after line {line} of {self.name}"

    @property
    def _line_bytes(self) -> int:
        return int(self.lines.shape[2])

    def _set_lines(self, windows: NDArray[Any], lines: NDArray[Any]) -> None:
        if self.lines.size:
            targets = self._line_at_each_byte(windows)
            targets[:, self._line_index] = lines.view(targets.dtype)[..., 0]

    @cached_property
    def _line_index(self) -> slice | NDArray[np.int64]:
        """`line_offsets`, as a slice where they are evenly spaced. NumPy copies by a slice far faster."""
        offsets = self.line_offsets
        if len(offsets) < _MANY_LINES or (step := int(offsets[1] - offsets[0])) <= 0:
            return offsets
        is_even = (np.diff(offsets) == step).all()
        return slice(int(offsets[0]), int(offsets[-1]) + 1, step) if is_even else offsets

    def _line_at_each_byte(self, windows: NDArray[Any]) -> NDArray[np.void]:
        """From the pointer on. A line is one item, which NumPy copies far faster than its bytes."""
        (count, size), width = windows.shape, self._line_bytes
        shape = (count, size - GUARD_BYTES - width + 1)
        return np.ndarray(shape, (np.void, width), windows, GUARD_BYTES, strides=(size, 1))
