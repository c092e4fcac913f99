"""The state spaces, which check every access for bounds and alignment."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from conformance.buffers import POISON, Buffer, Bytes
from conformance.execution.ptx.state.operands import FIRST_ADDRESS
from conformance.execution.ptx.synchronisation.signals import Atomicity
from conformance.execution.ptx.types import Array, Indices, Violation
from conformance.verdict import FailureKind

WIDEST_ACCESS = 16
# Where each space lies among generic addresses. The top byte tells them apart.
WINDOWS = {"global": 0, "shared": 1 << 56, "local": 2 << 56, "param": 3 << 56}
# Types that NumPy moves in one piece, by size.
_UNITS = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64, 16: np.complex128}


def _views_by_size(content: Bytes) -> dict[int, Array]:
    """Views of `content` in which an aligned access of each size is one element."""
    return {size: content.view(dtype) for size, dtype in _UNITS.items()}


def _whole_units(size: int) -> int:
    return -(-size // WIDEST_ACCESS) * WIDEST_ACCESS


class Addressable(Protocol):
    """Addresses and values come with one element for each of `threads`."""

    def load(self, addresses: Indices, size: int, threads: Indices) -> Array: ...

    def store(self, addresses: Indices, values: Bytes, threads: Indices) -> None: ...

    def locate_atomic(self, addresses: Indices, size: int, threads: Indices, kind: Atomicity) -> Indices:
        """Checks an atomic access, and returns the indices for `get` and `put`."""

    def get(self, indices: Indices, size: int) -> Array: ...

    def put(self, indices: Indices, values: Bytes) -> None: ...


class Space(ABC):
    """Bytes that threads load and store."""

    def __init__(self, content: Bytes) -> None:
        self.content = content
        self._units = _views_by_size(content)

    def load(self, addresses: Indices, size: int, threads: Indices) -> Array:
        return self.get(self.locate(addresses, size, threads, writing=False), size)

    def get(self, indices: Indices, size: int) -> Array:
        return self._units[size].take(indices)

    def store(self, addresses: Indices, values: Bytes, threads: Indices) -> None:
        """`values` has a row of bytes for each thread."""
        self.put(self.locate(addresses, values.shape[1], threads, writing=True), values)

    def put(self, indices: Indices, values: Bytes) -> None:
        memory = self._units[values.shape[1]]
        memory[indices] = values.view(memory.dtype)[:, 0]

    def locate(self, addresses: Indices, size: int, threads: Indices, writing: bool) -> Indices:
        """The index of each access among the units of its size."""
        if np.count_nonzero(misaligned := addresses & (size - 1)):
            first = int(misaligned.argmax())
            headline = f"a misaligned {_access(size, writing)} {self._describe(int(addresses[first]))}"
            raise Violation(FailureKind.FAULT, headline, int(threads[first]))
        indices, allowed = self._translate(addresses, size, threads, writing)
        if np.count_nonzero(allowed) < allowed.size:
            first = int(allowed.argmin())
            # Report the first byte that is wrong, which need not be the access's first.
            each_byte = addresses[first] + np.arange(size)
            _, byte_allowed = self._translate(each_byte, 1, threads[first].repeat(size), writing)
            headline = f"a {_access(size, writing)} {self._describe(int(each_byte[byte_allowed.argmin()]))}"
            raise Violation(FailureKind.OUT_OF_BOUNDS, headline, int(threads[first]))
        return indices

    def locate_atomic(self, addresses: Indices, size: int, threads: Indices, kind: Atomicity) -> Indices:
        return self.locate(addresses, size, threads, kind.writes)

    @abstractmethod
    def _translate(
        self, addresses: Indices, size: int, threads: Indices, writing: bool
    ) -> tuple[Indices, Array]:
        """The indices of aligned accesses, and whether each is allowed."""

    @abstractmethod
    def _describe(self, address: int) -> str: ...


def _access(size: int, writing: bool) -> str:
    return f"{'write' if writing else 'read'} of {size} byte{'s' * (size > 1)}"


class Scratch(Space):
    """Parameters, local or shared memory: an equal share for each owner."""

    def __init__(self, name: str, size: int, owner_of_thread: Indices) -> None:
        self._name, self.size = name, size
        self.share = _whole_units(size)
        self._start_of_thread = owner_of_thread * self.share
        super().__init__(np.full((int(owner_of_thread[-1]) + 1) * self.share, POISON, np.uint8))

    def _translate(
        self, addresses: Indices, size: int, threads: Indices, writing: bool
    ) -> tuple[Indices, Array]:
        offsets = addresses - FIRST_ADDRESS
        indices = (offsets + self._start_of_thread.take(threads)) >> (size.bit_length() - 1)
        return indices, offsets.view(np.uint64) < max(0, self.size - size + 1)

    def _describe(self, address: int) -> str:
        return f"at byte {address - FIRST_ADDRESS:,} of {self._name}, which has {self.size:,}"


class Parameters(Scratch):
    """The one copy of a launch's parameters. Nearly every load from it is the same for all threads."""

    def load(self, addresses: Indices, size: int, threads: Indices) -> Array:
        offset = int(addresses[0]) - FIRST_ADDRESS
        if len(addresses) == 1 and offset % size == 0 and 0 <= offset <= self.size - size:
            return self._units[size][offset // size, None]
        return super().load(addresses, size, threads)


class GlobalMemory(Space):
    """The windows of all buffers, packed, with a forbidden gap after each."""

    def __init__(self, pointers: dict[Buffer, int]) -> None:
        self._pointers = dict(pointers)
        starts, positions, self._slices = [0], [0], dict[Buffer, tuple[int, int]]()
        end = WIDEST_ACCESS
        for buffer, pointer in sorted(pointers.items(), key=lambda item: item[1]):
            addresses = pointer + buffer.window_starts
            pitch = _whole_units(buffer.window_bytes) + 2 * WIDEST_ACCESS
            # A window keeps its alignment, so that an aligned access is a whole unit here too.
            starts += addresses.tolist()
            positions += (end + pitch * np.arange(len(addresses)) + addresses % WIDEST_ACCESS).tolist()
            self._slices[buffer] = (len(starts) - len(addresses), len(starts))
            end += pitch * len(addresses)
        self._starts, self._positions = np.array(starts), np.array(positions)
        self._shifts = self._positions - self._starts
        self._gaps = np.append(self._positions[1:] // WIDEST_ACCESS * WIDEST_ACCESS, end) - WIDEST_ACCESS
        super().__init__(np.zeros(end, np.uint8))

        self._permitted = {writing: np.zeros(end, np.bool_) for writing in (False, True)}
        self._permitted_units: dict[tuple[int, bool], Array] = {}
        for buffer in pointers:
            self.restore(buffer)
            for writing in {False, buffer.writable}:
                self._set(self._permitted[writing], buffer, buffer.is_payload)

    def with_more(self, pointers: dict[Buffer, int]) -> "GlobalMemory":
        """Returns a memory that holds what this one does now, and these buffers too."""
        larger = GlobalMemory(self._pointers | pointers)
        for buffer in self._pointers:
            larger._set(larger.content, buffer, self.windows(buffer))
        return larger

    def restore(self, buffer: Buffer) -> None:
        self._set(self.content, buffer, buffer.content)

    def windows(self, buffer: Buffer) -> Bytes:
        return np.stack([self.content[window] for window in self._windows(buffer)])

    def _set(self, target: Array, buffer: Buffer, windows: Array) -> None:
        for window, content in zip(self._windows(buffer), windows, strict=True):
            target[window] = content

    def _windows(self, buffer: Buffer) -> list[slice]:
        positions = self._positions[slice(*self._slices[buffer])].tolist()
        return [slice(position, position + buffer.window_bytes) for position in positions]

    def _translate(
        self, addresses: Indices, size: int, threads: Indices, writing: bool
    ) -> tuple[Indices, Array]:
        window = self._starts[1:].searchsorted(addresses, side="right")
        # Unsigned, so that a negative address lands in a gap too.
        positions = np.minimum(
            (addresses + self._shifts.take(window)).view(np.uint64), self._gaps.take(window).view(np.uint64)
        )
        indices = positions.view(np.int64) >> (size.bit_length() - 1)
        return indices, self._permitted_at(size, writing).take(indices)

    def _permitted_at(self, size: int, writing: bool) -> Array:
        if size == 1:
            return self._permitted[writing]
        if (size, writing) not in self._permitted_units:
            halves = self._permitted_at(size // 2, writing)
            self._permitted_units[size, writing] = halves.view(np.uint16) == 0x0101
        return self._permitted_units[size, writing]

    def _describe(self, address: int) -> str:
        buffer, pointer = min(self._pointers.items(), key=lambda item: abs(address - item[1]))
        return buffer.describe(address - pointer) + ("" if buffer.writable else " (an input)")
