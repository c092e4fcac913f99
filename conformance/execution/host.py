"""Runs kernels that were built as plain C++. Their threads never meet, so they run one after another."""

import ctypes
import mmap
from math import prod

import numpy as np

from conformance.buffers import Buffer, Bytes
from conformance.execution.device import HOST
from conformance.execution.executor import Executor
from conformance.execution.plan import Copy, Job, Launch, TensorMap
from conformance.execution.traces import loaded_once
from conformance.verdict import CannotRun, DoesNotFit

# Linux's flag, which Python names from 3.13 on. Only the windows of a far buffer take memory.
_MAP_NORESERVE = 0x4000


class HostExecutor(Executor):
    """Carries out a plan by calling a kernel that g++ built, with its buffers in this process's memory."""

    device = HOST

    def begin(self, job: Job) -> None:
        super().begin(job)
        self._windows: dict[Buffer, Bytes] = {}

    def place(self, buffer: Buffer) -> int:
        if buffer not in self._windows:
            try:
                memory = mmap.mmap(-1, buffer.span, mmap.MAP_PRIVATE | _MAP_NORESERVE)
            except OSError as error:
                raise DoesNotFit(f"{buffer.span / 2**30:,.1f} GiB of addresses ({error.strerror})") from None
            strides = (buffer.window_stride, 1)
            self._windows[buffer] = np.ndarray(buffer.content.shape, np.uint8, memory, strides=strides)
        self._windows[buffer][:] = buffer.content
        return self._windows[buffer].ctypes.data - int(buffer.window_starts[0])

    def read(self, buffer: Buffer) -> Bytes:
        return self._windows[buffer].copy()

    def occupancy(self, entry: str, threads: int, shared_bytes: int) -> int:
        return 1

    def encode(self, tensor_map: TensorMap) -> bytes:
        raise CannotRun("a GPU, because plain C++ has no TMA")

    def entry_name(self, label: str, parameter_bytes: tuple[int, ...]) -> str:
        return f"{self.job.symbol}_{label}"

    def write(self, address: int, content: bytes) -> None:
        ctypes.memmove(address, content, len(content))

    def copy(self, copy: Copy) -> None:
        ctypes.memmove(copy.address, copy.source, copy.size)

    def launch(self, launch: Launch) -> None:
        parameters = (ctypes.c_char_p * len(launch.parameters))(*launch.parameters)
        with loaded_once(self.job.files[".native"], self.job.trace) as library:
            library[launch.entry](parameters, prod(launch.grid), prod(launch.block))
