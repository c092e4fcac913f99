"""CUDA driver calls that raise on error, and the question of which GPU there is."""

import ctypes
from typing import Any

from cuda.bindings import driver

from conformance.execution.device import ComputeMode, Device
from conformance.execution.plan import TENSOR_MAP_BYTES, Im2colMap, TensorMap, TiledMap
from conformance.verdict import MachineTrouble

_LARGEST_RANK = 5
# By CUcomputemode.
_COMPUTE_MODES = {2: ComputeMode.PROHIBITED, 3: ComputeMode.EXCLUSIVE}


class DriverError(MachineTrouble):
    """Its message is the name of the CUresult. Callers for whom it is the kernel's fault say so."""


def call(function: Any, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status:
        raise DriverError(status.name)
    return results[0] if results else None


def encode_tensor_map(tensor_map: TensorMap) -> bytes:
    """Through ctypes, because the driver wants an aligned descriptor and cuda-bindings passes it any."""

    def array(kind: Any, values: tuple[int, ...]) -> Any:
        return (kind * _LARGEST_RANK)(*values)

    library = ctypes.CDLL("libcuda.so.1")
    if isinstance(tensor_map, Im2colMap):
        corners = (array(ctypes.c_int, each) for each in (tensor_map.lower_corner, tensor_map.upper_corner))
        encode, window = library.cuTensorMapEncodeIm2col, [*corners, tensor_map.channels, tensor_map.pixels]
    else:
        assert isinstance(tensor_map, TiledMap)
        encode, window = library.cuTensorMapEncodeTiled, [array(ctypes.c_uint32, tensor_map.box)]
    room = ctypes.create_string_buffer(2 * TENSOR_MAP_BYTES)
    descriptor = ctypes.c_void_p(ctypes.addressof(room) + -ctypes.addressof(room) % TENSOR_MAP_BYTES)
    status = encode(
        descriptor,
        tensor_map.data_type,
        len(tensor_map.extents),
        ctypes.c_void_p(tensor_map.address),
        array(ctypes.c_uint64, tensor_map.extents),
        array(ctypes.c_uint64, tensor_map.strides),
        *window,
        array(ctypes.c_uint32, tensor_map.steps),
        tensor_map.interleave,
        tensor_map.swizzle,
        tensor_map.promotion,
        tensor_map.fill,
    )
    if status:
        raise DriverError(driver.CUresult(status).name)
    return ctypes.string_at(descriptor, TENSOR_MAP_BYTES)


def gpu_count() -> int:
    """Of those that CUDA_VISIBLE_DEVICES leaves."""
    try:
        call(driver.cuInit, 0)
    except (RuntimeError, OSError):
        raise DriverError("the NVIDIA driver's libcuda.so.1 was not found") from None
    return int(call(driver.cuDeviceGetCount))


def find_gpu(turn: int = 0) -> Device:
    """The visible GPUs take turns. It makes no context, so a controller takes no GPU memory."""
    ordinal = turn % max(1, gpu_count())
    handle = call(driver.cuDeviceGet, ordinal)

    def attribute(name: str) -> int:
        wanted = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call(driver.cuDeviceGetAttribute, wanted, handle))

    return Device(
        name=call(driver.cuDeviceGetName, 256, handle).partition(b"\0")[0].decode(),
        multiprocessors=attribute("MULTIPROCESSOR_COUNT"),
        capability=10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR"),
        shared_bytes=attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        ordinal=ordinal,
        driver_version=int(call(driver.cuDriverGetVersion)),
        compute_mode=_COMPUTE_MODES.get(attribute("COMPUTE_MODE"), ComputeMode.DEFAULT),
    )


def try_context(ordinal: int) -> None:
    """Raises what a process that wants to use this GPU would meet."""
    handle = call(driver.cuDeviceGet, ordinal)
    call(driver.cuDevicePrimaryCtxRetain, handle)
    call(driver.cuDevicePrimaryCtxRelease, handle)
