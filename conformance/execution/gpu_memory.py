"""GPU memory with nothing mapped behind it, so that a read past an operand is an error."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from cuda.bindings import driver

from conformance.buffers import Buffer, Bytes
from conformance.execution.driver import DriverError, call
from conformance.verdict import DoesNotFit

# Addresses only, which WSL2 and Jetson are short of. Nearly every buffer fits in the usual room. The margins
# on both sides are never mapped, so that a stray access does not land in another buffer.
_USUAL_ROOM, _MARGIN = 256 << 20, 256 << 20
# Mapping is slow, so pages stay for the next buffer until there are this many.
_PAGES_TO_KEEP = 64
# Of the vast buffers of earlier jobs. One GEMM's two problems with far strides take less.
_VAST_BYTES_TO_KEEP = 256 << 20


def _is_vast(buffer: Buffer) -> bool:
    return buffer.span + buffer.alignment > _USUAL_ROOM


class Arenas:
    """Finds each of a job's buffers an arena, which an earlier job has mostly mapped already.

    A buffer whose lines lie gigabytes apart takes a page for each, and the next kernel's needs the same ones.
    So such a vast buffer has an arena for its name and stride, which stays while there is room.
    """

    def __init__(self, new_arena: Callable[[], "Arena"]) -> None:
        self._usual = defaultdict[str, Arena](new_arena)
        self._vast = defaultdict[tuple[str, int], Arena](new_arena)
        self.in_use = dict[str, Arena]()
        """By the names of the job's buffers."""
        self._being_copied = list[Buffer]()

    def begin_job(self) -> None:
        # A job that was refused may have left copies under way.
        call(driver.cuCtxSynchronize)
        self.in_use, self._being_copied = {}, []
        while sum(arena.mapped_bytes for arena in self._vast.values()) > _VAST_BYTES_TO_KEEP:
            self._vast.pop(next(iter(self._vast))).release()

    def write(self, buffer: Buffer) -> int:
        if _is_vast(buffer):
            key = buffer.name, buffer.window_stride // _USUAL_ROOM
            arena = self._vast[key]
            # The last used comes last, and so stays longest.
            self._vast[key] = self._vast.pop(key)
        else:
            arena = self._usual[buffer.name]
        self.in_use[buffer.name] = arena
        self._being_copied.append(buffer)
        try:
            return arena.write(buffer)
        except (DoesNotFit, DriverError):
            # A small GPU may lack the addresses or the memory that are only being kept.
            for kept in set(self._vast.values()).difference(self.in_use.values()):
                kept.release()
            return arena.write(buffer)


class Arena:
    """A range of addresses that holds one buffer at a time, against its upper end."""

    def __init__(self, device: int) -> None:
        self._properties = driver.CUmemAllocationProp()
        self._properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        self._access = driver.CUmemAccessDesc()
        self._access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        for location in (self._properties.location, self._access.location):
            location.type, location.id = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, device
        smallest = driver.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        self._page_bytes = int(call(driver.cuMemGetAllocationGranularity, self._properties, smallest))
        self._reserved = range(0)
        self._mapped: set[int] = set()
        self._starts: list[int] = []

    @property
    def mapped_bytes(self) -> int:
        return len(self._mapped) * self._page_bytes

    def mapped_behind(self, address: int) -> int:
        """How many bytes from `address` on have memory."""
        end = address // self._page_bytes * self._page_bytes
        while end in self._mapped:
            end += self._page_bytes
        return max(0, end - address)

    def write(self, buffer: Buffer) -> int:
        size, page = buffer.window_bytes, self._page_bytes
        self._make_room(buffer.span + buffer.alignment)
        pointer = buffer.pointer_below(self._reserved.stop - _MARGIN)
        starts = self._starts = (pointer + buffer.window_starts).tolist()
        needed = {address for start in starts for address in range(start // page * page, start + size, page)}
        if _is_vast(buffer) or len(self._mapped | needed) > _PAGES_TO_KEEP:
            self._unmap(self._mapped - needed)
        for address in needed - self._mapped:
            self._map(address)
        for window, start in enumerate(starts):
            self._write_window(buffer, window, start)
        return pointer

    def read(self, buffer: Buffer) -> Bytes:
        windows = np.empty_like(buffer.content)
        for start, window in zip(self._starts, windows, strict=True):
            call(driver.cuMemcpyDtoH, window, start, window.size)
        return windows

    def release(self) -> None:
        self._unmap(self._mapped)
        if self._reserved:
            call(driver.cuMemAddressFree, self._reserved.start, len(self._reserved))
        self._reserved = range(0)

    def _make_room(self, size: int) -> None:
        size = max(_USUAL_ROOM, size + -size % self._page_bytes) + 2 * _MARGIN
        if size > len(self._reserved):
            self.release()
            try:
                start = int(call(driver.cuMemAddressReserve, size, 0, 0, 0))
            except DriverError as error:
                raise DoesNotFit(f"{size / 2**30:,.1f} GiB of the GPU's addresses ({error})") from None
            self._reserved = range(start, start + size)

    def _write_window(self, buffer: Buffer, window: int, address: int) -> None:
        # The GPU turns to another process whenever this one waits, and each turn costs more than a problem.
        call(driver.cuMemcpyHtoDAsync, address, buffer.content[window], buffer.window_bytes, 0)

    def _map(self, address: int) -> None:
        handle = call(driver.cuMemCreate, self._page_bytes, self._properties, 0)
        call(driver.cuMemMap, address, self._page_bytes, 0, handle, 0)
        # The mapping keeps the memory alive, and unmapping frees it.
        call(driver.cuMemRelease, handle)
        call(driver.cuMemSetAccess, address, self._page_bytes, [self._access], 1)
        self._mapped.add(address)

    def _unmap(self, addresses: set[int]) -> None:
        if addresses:
            # Copies to them may be under way.
            call(driver.cuCtxSynchronize)
        for address in addresses:
            call(driver.cuMemUnmap, address, self._page_bytes)
        self._mapped = self._mapped - addresses


class UnguardedArena(Arena):
    """For initcheck, which sees a read of padding, a guard or a workspace only if nothing wrote there."""

    def write(self, buffer: Buffer) -> int:
        self._unmap(self._mapped)
        return super().write(buffer)

    def read(self, buffer: Buffer) -> Bytes:
        return np.where(buffer.is_payload, super().read(buffer), buffer.content)

    def _write_window(self, buffer: Buffer, window: int, address: int) -> None:
        # Imported here, because it takes longer than a whole case.
        import cupy

        if not buffer.is_workspace:
            unowned = cupy.cuda.UnownedMemory(address, 0, None, cupy.cuda.runtime.getDevice())
            memory = cupy.ndarray(buffer.window_bytes, np.uint8, cupy.cuda.MemoryPointer(unowned, 0))
            content, is_payload = (cupy.asarray(each[window]) for each in (buffer.content, buffer.is_payload))
            cupy.copyto(memory, content, where=is_payload)
