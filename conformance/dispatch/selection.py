"""Which of the default kernels serves a GEMM on a GPU."""

from dataclasses import dataclass
from functools import cache

from conformance.arch import SHARED_BYTES, Target
from conformance.dispatch.defaults import default_kernels
from conformance.elements import Element
from conformance.errors import UsageError
from conformance.execution.device import Device
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.fields import normalise_fields
from conformance.kernels.gemm_keys import GemmKey
from conformance.kernels.kernel import Rules, Shape, first_broken
from conformance.kernels.multipliers import Math
from conformance.kernels.operation_table import OperationTable
from conformance.layouts import TNT, Layouts
from conformance.running.environment import find_gpu
from conformance.testgen.registry import operation_table

_LARGEST_EXTENT = 2**31 - 1
# Along a grid's y and z.
_MOST_BLOCKS = 2**16 - 1
_FULL_ALIGNMENT = 16


@dataclass(frozen=True)
class _Request:
    types: tuple[Element, Element, Element]
    layouts: Layouts
    sizes: Shape
    batch: int
    alignment: Shape
    allow_tf32x3: bool

    def __post_init__(self) -> None:
        normalise_fields(self)
        if not (min(*self.sizes[:2], self.batch, *self.alignment) >= 1 and self.sizes[2] >= 0):
            raise UsageError("M, N, the batch and the alignments are at least 1, and K is at least 0.")


def select(
    types: object,
    sizes: Shape,
    layouts: object = TNT,
    *,
    batch: int = 1,
    alignment: Shape = (_FULL_ALIGNMENT,) * 3,
    gpu: Device | int | str | None = None,
    allow_tf32x3: bool = False,
) -> Gemm:
    """The best kernel that fits. If none does, a ValueError says why.

    `types` is one type, or those of A, B and D. `sizes` is M, N and K. `alignment` is how many elements
    divide the pointers and strides of A, of B, and of C and D. `gpu` is a compute capability such as 86;
    left out, it is the GPU at hand.
    """
    given = (types if isinstance(types, tuple | list) else (types,) * 3, layouts, sizes, batch, alignment)
    request = _Request(*given, allow_tf32x3)  # type: ignore[arg-type]
    device, table = _device(gpu), _table()
    keys = [key for key in table if isinstance(key, GemmKey) and _computes(key, request)]
    if not keys:
        offered = dict.fromkeys(key.a.name for key in table if isinstance(key, GemmKey))
        raise UsageError(
            "no default kernel multiplies {} by {} into {}. ".format(*request.types)
            + f"A, B and D have one type, which is one of {', '.join(sorted(offered))}."
        )
    reasons = []
    for kernel in table.candidates(*keys):
        assert isinstance(kernel, Gemm)
        if not (reason := first_broken(_needs(kernel, request, device))):
            return kernel
        reasons.append(f"{kernel.name} needs {reason}")
    raise UsageError(f"no default kernel fits. Even the fallback {reasons[-1]}.")


@cache
def _table() -> OperationTable[type]:
    return operation_table(default_kernels())


def _device(gpu: Device | int | str | None) -> Device:
    if gpu is None:
        try:
            return find_gpu()
        except UsageError as error:
            raise UsageError(f"{error} Name one by its compute capability, such as 80.") from None
    if isinstance(gpu, Device):
        return gpu
    capability = Target.parse(str(gpu)).capability
    # Of its generation's GPUs, the one with the least.
    relatives = [size for arch, size in SHARED_BYTES.items() if arch // 10 == capability // 10]
    return Device(
        f"SM{capability}", 1, capability, SHARED_BYTES.get(capability, min(relatives, default=None))
    )


def _computes(key: GemmKey, request: _Request) -> bool:
    is_allowed = key.math is Math.DEFAULT or request.allow_tf32x3
    return is_allowed and ((key.a, key.b, key.output), key.layouts) == (request.types, request.layouts)


def _needs(kernel: Gemm, request: _Request, device: Device) -> Rules:
    m, n, k = request.sizes
    yield not device.is_gpu or kernel.arch <= device.capability, f"an SM{kernel.arch} GPU or later"
    yield (
        kernel.stages * kernel.stage_bytes <= (device.shared_bytes or SHARED_BYTES[kernel.arch]),
        f"{kernel.stages * kernel.stage_bytes:,} bytes of shared memory",
    )
    have = (*request.sizes, *request.alignment)
    wanted = (*kernel.extent_steps, *kernel.alignment)
    yield all(size % step == 0 for size, step in zip(have, wanted, strict=True)), "better aligned operands"
    yield k > 0 or kernel.stages == 2, "a K above 0: see the known issue k_zero_reads"
    yield max(request.sizes) <= _LARGEST_EXTENT, f"sizes of at most {_LARGEST_EXTENT:,}"
    yield request.batch <= _MOST_BLOCKS, f"at most {_MOST_BLOCKS:,} batches"
    axis, extent = ("M", m) if kernel.is_transposed else ("N", n)
    yield extent <= _MOST_BLOCKS * kernel.tile[1], f"an {axis} of at most {_MOST_BLOCKS * kernel.tile[1]:,}"
