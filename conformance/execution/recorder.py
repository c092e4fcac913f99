"""Takes down what host code asks of the CUDA runtime, as steps that an executor carries out afterwards."""

import ctypes
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

from conformance.execution.device import Device
from conformance.execution.job_memory import JobMemory
from conformance.execution.plan import (
    TENSOR_MAP_BYTES,
    Copy,
    Fill,
    Im2colMap,
    Job,
    Launch,
    Step,
    TensorMap,
    TiledMap,
    Upload,
)
from conformance.verdict import Failure, FailureKind

# A launch may have this much dynamic shared memory without asking for it first.
_UNASKED_SHARED_BYTES = 48 << 10
# By cudaMemcpyKind.
_HOST_TO_HOST, _HOST_TO_DEVICE, _DEVICE_TO_HOST, _DEVICE_TO_DEVICE, _BY_ADDRESS = range(5)


class Backend(Protocol):
    """What the recorder needs of an executor to answer the host code at once."""

    device: Device

    def entry_name(self, label: str, parameter_bytes: tuple[int, ...]) -> str: ...

    def attribute(self, number: int) -> int: ...

    def occupancy(self, entry: str, threads: int, shared_bytes: int) -> int: ...

    def encode(self, tensor_map: TensorMap) -> bytes: ...


@dataclass
class _Library:
    """What must outlive one plan, because host code may keep its answers in static variables."""

    ordinals: dict[object, int] = field(default_factory=dict)
    allowed_shared_bytes: dict[int, int] = field(default_factory=dict)


_LIBRARIES = defaultdict[Path, _Library](_Library)
_LOCK = threading.Lock()


class Recorder:
    """The harness's side of one plan. It has a method for each member of `Harness` in harness.cuh.

    Questions are answered at once. Fills, copies and launches become `steps`, and nothing happens on the
    device until the host code has returned. So host code cannot read a kernel's result.
    """

    def __init__(self, job: Job, backend: Backend, memory: JobMemory) -> None:
        self._job, self._backend, self._memory = job, backend, memory
        with _LOCK:
            # A user's host code is loaded afresh for each problem.
            self._library = _Library() if job.function else _LIBRARIES[job.files[".so"]]
        self._arguments = job.arguments | {"multiprocessors": backend.device.multiprocessors}
        self._entries = dict[int, tuple[str, tuple[int, ...]]]()
        self.steps = list[Step]()

    def integer(self, name: str) -> int:
        return int(_asked("argument", name, self._arguments))

    def real(self, name: str) -> float:
        return float(_asked("argument", name, self._arguments))

    def buffer(self, name: str) -> int:
        return _asked("buffer", name, self._memory.pointers)

    def has_buffer(self, name: str) -> bool:
        return name in self._memory.pointers

    def allocate(self, name: str, bytes: int) -> int | None:
        return self._memory.allocate(name, bytes) if bytes else None

    def entry(self, label: str, function: int, parameters: int, parameter_bytes: Any) -> None:
        sizes = tuple(parameter_bytes[:parameters])
        self._entries[function] = self._backend.entry_name(label, sizes), sizes

    def registered(self, label: str, function: int) -> None:
        if entry_point := self._job.entry_points.get(label):
            self._entries[function] = entry_point.name, entry_point.parameter_bytes

    def ordinal(self) -> int:
        """CUTLASS remembers a kernel's occupancy until this changes, so each binary has its own."""
        return self._ordinal

    @cached_property
    def _ordinal(self) -> int:
        binary = (self._backend.device, *sorted(map(str, self._job.files.values())))
        with _LOCK:
            return self._library.ordinals.setdefault(binary, len(self._library.ordinals))

    def attribute(self, number: int) -> int:
        return self._backend.attribute(number)

    def driver_version(self) -> int:
        return self._backend.device.driver_version

    def occupancy(self, function: int, threads: int, shared_bytes: int) -> int:
        return self._backend.occupancy(self._entry_of(function)[0], threads, shared_bytes)

    def allow_shared_bytes(self, function: int, shared_bytes: int) -> None:
        self._library.allowed_shared_bytes[function] = shared_bytes

    def fill(self, address: int | None, value: int, value_bytes: int, count: int) -> None:
        if count:
            self.steps.append(Fill(address or 0, value.to_bytes(value_bytes, "little"), count))

    def copy(self, destination: int | None, source: int | None, bytes: int, direction: int) -> None:
        if not bytes:
            return
        to, origin = destination or 0, source or 0
        if direction == _BY_ADDRESS:
            direction = 2 * self._memory.holds(origin) + self._memory.holds(to)
        if direction == _DEVICE_TO_DEVICE:
            self.steps.append(Copy(to, origin, bytes))
        elif direction == _HOST_TO_DEVICE:
            self.steps.append(Upload(to, ctypes.string_at(origin, bytes)))
        elif direction == _HOST_TO_HOST:
            ctypes.memmove(to, origin, bytes)
        else:
            self.lacks("cudaMemcpy from the device to the host")

    def tiled_map(self, descriptor: int, rank: int, box: Any, **tensor: Any) -> None:
        self._encode(descriptor, TiledMap(**_tensor_fields(rank, **tensor), box=tuple(box[:rank])))

    def im2col_map(
        self,
        descriptor: int,
        rank: int,
        lower_corner: Any,
        upper_corner: Any,
        channels: int,
        pixels: int,
        **tensor: Any,
    ) -> None:
        lower, upper = (tuple(corner[: rank - 2]) for corner in (lower_corner, upper_corner))
        shared = _tensor_fields(rank, **tensor)
        self._encode(
            descriptor,
            Im2colMap(**shared, lower_corner=lower, upper_corner=upper, channels=channels, pixels=pixels),
        )

    def launch(
        self, function: int, parameters: Any, grid: Any, block: Any, cluster: Any, shared_bytes: int
    ) -> None:
        name, sizes = self._entry_of(function)
        allowed = self._library.allowed_shared_bytes.get(function, _UNASKED_SHARED_BYTES)
        if shared_bytes > allowed:
            headline = (
                f"the host code launches with {shared_bytes:,} bytes of shared memory, where CUDA allows "
                f"{allowed:,} until cudaFuncSetAttribute asks for more"
            )
            raise Failure(FailureKind.FAULT, headline)
        values = tuple(ctypes.string_at(parameters[index], size) for index, size in enumerate(sizes))
        self.steps.append(
            Launch(name, values, tuple(grid[:3]), tuple(block[:3]), shared_bytes, tuple(cluster[:3]))
        )

    def lacks(self, what: str) -> None:
        raise Failure(
            FailureKind.VACUOUS, f"the host code uses {what}, which the recorder of CUDA calls lacks"
        )

    def _entry_of(self, function: int) -> tuple[str, tuple[int, ...]]:
        if function not in self._entries:
            headline = (
                "the host code uses a kernel that is none of the template's entries, so the binary lacks it"
            )
            raise Failure(FailureKind.NAME, headline)
        return self._entries[function]

    def _encode(self, descriptor: int, tensor_map: TensorMap) -> None:
        ctypes.memmove(descriptor, self._backend.encode(tensor_map), TENSOR_MAP_BYTES)


def _tensor_fields(
    rank: int, address: int | None, extents: Any, strides: Any, steps: Any, modes: Any
) -> dict[str, Any]:
    values = (
        address or 0,
        tuple(extents[:rank]),
        tuple(strides[: rank - 1]),
        tuple(steps[:rank]),
        *modes[:5],
    )
    return {each.name: value for each, value in zip(fields(TensorMap), values, strict=True)}


_Value = TypeVar("_Value")


def _asked(kind: str, name: str, offered: Mapping[str, _Value]) -> _Value:
    if name not in offered:
        headline = f"the plan asks for the {kind} {name}, and the trial has only {', '.join(offered)}"
        raise Failure(FailureKind.VACUOUS, headline)
    return offered[name]
