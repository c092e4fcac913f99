"""A job for an executor, and the steps of its plan: all that the host code would have asked of a GPU."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from conformance.buffers import Buffer, Bytes
from conformance.kernels.entry_points import EntryPoint

Extent = tuple[int, int, int]


@dataclass(frozen=True)
class Job:
    """One problem for one built kernel: all that a sandbox's child needs to run it.

    It holds no plan. The child gets one by running the shim's host code on `arguments` and on the addresses
    that it gave to `buffers`. Nor does it hold the right answer, which stays with the parent.
    """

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
    entry_points: Mapping[str, EntryPoint] = field(default_factory=dict)
    function: str = ""
    """The user's launch function, if the plan calls one."""
    may_be_refused: bool = False
    """Whether the host code may turn it down. The job then ends well, with no launches."""
    trace: Path | None = None
    """For a traced build, the folder in which to leave what was executed. `traces.py` has the files."""

    @property
    def author(self) -> str:
        """Whom to name for what the host code does."""
        return self.function or "CUTLASS's host code"


Outputs = dict[str, Bytes]
"""The lines of each writable buffer, after one launch."""


@dataclass(frozen=True)
class Fill:
    """A memset."""

    address: int
    pattern: bytes
    count: int


@dataclass(frozen=True)
class Upload:
    """A copy from the host. It holds the bytes as they were when the host code asked."""

    address: int
    content: bytes


@dataclass(frozen=True)
class Copy:
    """From one place on the device to another."""

    address: int
    source: int
    size: int


@dataclass(frozen=True)
class TensorMap:
    """The arguments from which the driver makes the descriptor of a TMA copy. The innermost axis is first."""

    address: int
    extents: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes, for every axis but the first."""
    steps: tuple[int, ...]
    data_type: int
    interleave: int
    swizzle: int
    promotion: int
    fill: int


@dataclass(frozen=True)
class TiledMap(TensorMap):
    """Each copy moves a box of the tensor."""

    box: tuple[int, ...]


@dataclass(frozen=True)
class Im2colMap(TensorMap):
    """Each copy gathers some channels of a run of pixels, as a convolution's mainloop needs them."""

    lower_corner: tuple[int, ...]
    upper_corner: tuple[int, ...]
    """Both have an entry for each spatial axis."""
    channels: int
    pixels: int


TENSOR_MAP_BYTES = 128


@dataclass(frozen=True)
class Launch:
    """One launch of a kernel, with the bytes of each parameter as the host code passed them."""

    entry: str
    """The function's name in the binary."""
    parameters: tuple[bytes, ...]
    grid: Extent
    block: Extent
    shared_bytes: int
    cluster: Extent = (1, 1, 1)


Step = Fill | Upload | Copy | Launch
