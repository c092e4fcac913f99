"""What the harness knows of the place where kernels run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

from conformance.arch import REGISTERS_PER_BLOCK

# With fewer, the limit of 2,048 threads comes first.
_FEWEST_REGISTERS = 32


class ComputeMode(Enum):
    """How many processes can use a GPU at once."""

    DEFAULT = auto()
    EXCLUSIVE = auto()
    PROHIBITED = auto()


@dataclass(frozen=True)
class Device:
    """A GPU, the CPU executor that interprets PTX, or the host that runs plain C++."""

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

    def most_blocks(self, read_from_binary: Mapping[str, int]) -> int:
        """One multiprocessor holds no more of that kernel at once. Only a GPU runs a grid in waves."""
        if not (self.is_gpu and self.shared_bytes and read_from_binary["threads"]):
            return 1
        by_registers = REGISTERS_PER_BLOCK // (
            max(_FEWEST_REGISTERS, read_from_binary["registers"]) * read_from_binary["threads"]
        )
        return min(by_registers, self.shared_bytes // max(1, read_from_binary["shared_bytes"]))


# Few multiprocessors keep small the problems that must outnumber them.
CPU = Device("cpu", multiprocessors=4, is_gpu=False)


def cpu_for(cluster_blocks: int) -> Device:
    """The CPU executor, with enough multiprocessors for one cluster. CUTLASS launches nothing on fewer."""
    return replace(CPU, multiprocessors=max(CPU.multiprocessors, cluster_blocks))


HOST = Device("host", multiprocessors=1, is_gpu=False)
