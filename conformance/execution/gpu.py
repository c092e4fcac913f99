"""Runs cubins on a GPU."""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from cuda.bindings import driver

from conformance.buffers import Buffer, Bytes
from conformance.execution.driver import DriverError, call, encode_tensor_map, find_gpu
from conformance.execution.executor import Executor
from conformance.execution.gpu_memory import Arena, Arenas, UnguardedArena
from conformance.execution.plan import Copy, Job, Launch, TensorMap
from conformance.verdict import Failure, FailureKind

# No kernel causes these.
_OF_THE_MACHINE = {
    f"CUDA_ERROR_{name}"
    for name in (
        *("OUT_OF_MEMORY", "DEVICE_UNAVAILABLE", "NO_DEVICE", "ECC_UNCORRECTABLE", "NVLINK_UNCORRECTABLE"),
        *("CALL_REQUIRES_NEWER_DRIVER", "SYSTEM_DRIVER_MISMATCH", "SYSTEM_NOT_READY", "OPERATING_SYSTEM"),
        *("INVALID_IMAGE", "NO_BINARY_FOR_GPU", "UNSUPPORTED_PTX_VERSION"),
    )
}
# Blackwell's drivers set a bit in a TMA descriptor that makes the copy fault if less than this is mapped
# behind a tensor that is not dense. NVIDIA's release notes for driver 595 say to clear it.
_BLACKWELL = range(100, 130)
_TMA_REACH, _TMA_BIT = 128 << 10, 85


class GpuExecutor(Executor):
    """Carries out a plan on a GPU, through the CUDA driver.

    It loads the cubin of the case's own compiler, so an `_nvrtc` case launches NVRTC's code although nvcc
    built the host code. Each buffer lies in an `Arena` with unmapped memory behind it, so a read past its end
    faults.
    """

    def __init__(self, ordinal: int = 0, guarded: bool = True) -> None:
        self.device = find_gpu(ordinal)
        # The primary context is also CuPy's, so its arrays can be operands.
        context = call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, self.device.ordinal))
        call(driver.cuCtxSetCurrent, context)
        call(driver.cuCtxSynchronize)
        self._arenas = Arenas(partial(Arena if guarded else UnguardedArena, self.device.ordinal))

    def begin(self, job: Job) -> None:
        super().begin(job)
        self._arenas.begin_job()

    def place(self, buffer: Buffer) -> int:
        return self._arenas.write(buffer)

    def read(self, buffer: Buffer) -> Bytes:
        return self._arenas.in_use[buffer.name].read(buffer)

    def occupancy(self, entry: str, threads: int, shared_bytes: int) -> int:
        return self._module.occupancy(entry, threads, shared_bytes)

    def encode(self, tensor_map: TensorMap) -> bytes:
        try:
            descriptor = bytearray(encode_tensor_map(tensor_map))
        except DriverError as error:
            headline = f"the driver rejects a TMA descriptor that CUTLASS's host code asks for ({error})"
            raise Failure(FailureKind.FAULT, headline, {"descriptor": str(tensor_map)}) from None
        # Our operands end where mapped memory ends, so most of them are such tensors.
        arenas = self._arenas.in_use.values()
        mapped = max((arena.mapped_behind(tensor_map.address) for arena in arenas), default=0)
        if self.device.capability in _BLACKWELL and mapped < _TMA_REACH:
            descriptor[_TMA_BIT // 8] &= ~(1 << _TMA_BIT % 8)
        return bytes(descriptor)

    def attribute(self, number: int) -> int:
        # The runtime's attributes have the driver's numbers.
        handle = call(driver.cuDeviceGet, self.device.ordinal)
        return int(call(driver.cuDeviceGetAttribute, driver.CUdevice_attribute(number), handle))

    def write(self, address: int, content: bytes) -> None:
        with _blaming_the_host_code():
            call(driver.cuMemcpyHtoD, address, content, len(content))

    def copy(self, copy: Copy) -> None:
        with _blaming_the_host_code():
            call(driver.cuMemcpyDtoD, copy.address, copy.source, copy.size)
            call(driver.cuCtxSynchronize)

    def launch(self, launch: Launch) -> None:
        values = [ctypes.create_string_buffer(each, len(each)) for each in launch.parameters]
        arguments = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        try:
            function = self._module.function(launch.entry, launch.shared_bytes)
            if launch.cluster == (1, 1, 1):
                shape = (*launch.grid, *launch.block, launch.shared_bytes)
                call(driver.cuLaunchKernel, function, *shape, 0, ctypes.addressof(arguments), 0)
            else:
                _launch_in_clusters(function, launch, ctypes.addressof(arguments))
            call(driver.cuCtxSynchronize)
        except DriverError as error:
            if str(error) in _OF_THE_MACHINE:
                raise
            if str(error) == "CUDA_ERROR_ILLEGAL_ADDRESS":
                hint = {"hint": "add --sanitize=memcheck to the rerun: compute-sanitizer names the access"}
                raise Failure(
                    FailureKind.OUT_OF_BOUNDS, f"an access outside every buffer ({error})", hint
                ) from None
            raise Failure(FailureKind.FAULT, f"the GPU reported {error}") from None

    @property
    def _module(self) -> "_Module":
        return _load(self.job.files[".cubin"], self.device.ordinal)


@contextmanager
def _blaming_the_host_code() -> Iterator[None]:
    try:
        yield
    except DriverError as error:
        if str(error) in _OF_THE_MACHINE:
            raise
        headline = f"a memset or a copy by the host code reaches outside every buffer ({error})"
        raise Failure(FailureKind.OUT_OF_BOUNDS, headline) from None


def _launch_in_clusters(function: Any, launch: Launch, arguments: int) -> None:
    # As CUTLASS's own launcher does. Without it a cluster has at most 8 blocks.
    large = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
    call(driver.cuFuncSetAttribute, function, large, 1)
    cluster = driver.CUlaunchAttribute()
    cluster.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z = launch.cluster
    config = driver.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = launch.grid
    config.blockDimX, config.blockDimY, config.blockDimZ = launch.block
    config.sharedMemBytes, config.attrs, config.numAttrs = launch.shared_bytes, [cluster], 1
    call(driver.cuLaunchKernelEx, config, function, arguments, 0)


class _Module:
    def __init__(self, cubin: Path) -> None:
        self._handle = call(driver.cuModuleLoadData, cubin.read_bytes())
        weakref.finalize(self, driver.cuModuleUnload, self._handle).atexit = False
        self._occupancies = dict[tuple[str, int, int], int]()

    def function(self, entry: str, shared_bytes: int) -> Any:
        function = call(driver.cuModuleGetFunction, self._handle, entry.encode())
        limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call(driver.cuFuncSetAttribute, function, limit, shared_bytes)
        return function

    def occupancy(self, entry: str, threads: int, shared_bytes: int) -> int:
        """Blocks for each multiprocessor. It is kept, because host code asks several times a problem."""
        if (key := (entry, threads, shared_bytes)) not in self._occupancies:
            query = driver.cuOccupancyMaxActiveBlocksPerMultiprocessor
            self._occupancies[key] = call(query, self.function(entry, shared_bytes), threads, shared_bytes)
        return self._occupancies[key]


@lru_cache(maxsize=64)
def _load(cubin: Path, ordinal: int) -> _Module:
    """A module belongs to the context of the GPU on which it was loaded."""
    return _Module(cubin)
