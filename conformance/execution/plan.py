"""What passes between the runner, the host shim and an executor."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from conformance.arch import REGISTERS_PER_BLOCK
from conformance.buffers import Buffer, Bytes

Extent = tuple[int, int, int]

# With fewer, the limit of 2,048 threads comes first.
_FEWEST_REGISTERS = 32


class ComputeMode(Enum):
    """How many processes can use a GPU at once."""

    DEFAULT = auto()
    EXCLUSIVE = auto()
    PROHIBITED = auto()


@dataclass(frozen=True)
class Device:
    name: str
    multiprocessors: int
    capability: int = 0
    shared_bytes: int | None = None
    ordinal: int = 0
    """Its place among the visible GPUs."""
    driver_version: int = 0
    """The newest CUDA that its driver supports, as the driver gives it: 13010 is 13.1."""
    compute_mode: ComputeMode = ComputeMode.DEFAULT
    is_gpu: bool = True
    """The CPU executor is none. It runs the PTX of any target, and has no limits on resources."""

    @property
    def driver_cuda(self) -> str:
        return f"{self.driver_version // 1000}.{self.driver_version % 1000 // 10}"

    @property
    def is_shared_gpu(self) -> bool:
        """Whether a second process can use it while kernels run."""
        return self.is_gpu and self.compute_mode is ComputeMode.DEFAULT

    @property
    def arguments(self) -> dict[str, int]:
        """What CUTLASS's host code can ask about it."""
        return {"multiprocessors": self.multiprocessors, "driver_version": self.driver_version}

    def most_blocks(self, read_from_binary: Mapping[str, int]) -> int:
        """One multiprocessor holds no more of that kernel at once. Only a GPU runs a grid in waves."""
        if not (self.is_gpu and self.shared_bytes):
            return 1
        by_registers = REGISTERS_PER_BLOCK // (
            max(_FEWEST_REGISTERS, read_from_binary["registers"]) * read_from_binary["threads"]
        )
        return min(by_registers, self.shared_bytes // max(1, read_from_binary["shared_bytes"]))


# Few multiprocessors keep small the problems that must outnumber them.
CPU = Device("cpu", multiprocessors=4, is_gpu=False)
HOST = Device("host", multiprocessors=1, is_gpu=False)


@dataclass(frozen=True)
class Job:
    """One problem for one built kernel."""

    files: dict[str, Path]
    """The kernel's .cubin and .ptx or its .native, and its shim's .so."""
    symbol: str
    arguments: dict[str, float]
    buffers: dict[str, Buffer]
    launches: int
    """How often to launch on one workspace. The other buffers are restored in between."""
    grid_depth: int | None
    """The extent along z that the first launch must have, if it matters."""
    timeout: float
    refills: bool = False
    """Whether the host code clears the workspace before each launch, and not only before the first."""


Outputs = dict[str, Bytes]
"""The lines of each writable buffer, after one launch."""


@dataclass(frozen=True)
class Fill:
    address: int
    byte: int
    size: int


@dataclass(frozen=True)
class TensorMap:
    """The arguments of cuTensorMapEncodeTiled, which makes the descriptor of a TMA copy."""

    address: int
    extents: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes, for every axis but the first."""
    box: tuple[int, ...]
    steps: tuple[int, ...]
    data_type: int
    interleave: int
    swizzle: int
    promotion: int
    fill: int


TENSOR_MAP_BYTES = 128


@dataclass(frozen=True)
class Launch:
    entry: str
    params: bytes
    grid: Extent
    block: Extent
    shared_bytes: int
    cluster: Extent = (1, 1, 1)
