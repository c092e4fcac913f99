"""PTX's types as NumPy's, and the names that the executor's files share."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.verdict import CannotRun, FailureKind

Array = NDArray[Any]
"""A register: one value for each thread, or a single value for all. Nothing changes one in place."""
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]
DType = np.dtype[Any]

_BEYOND_NUMPY = {
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e2m3": "float6_e2m3fn",
    "e3m2": "float6_e3m2fn",
    "e2m1": "float4_e2m1fn",
    "ue8m0": "float8_e8m0fnu",
}


def _ml_dtypes() -> Any:
    # Imported here, because it takes a third as long as a whole case.
    import ml_dtypes

    return ml_dtypes


class _Types(dict[str, DType]):
    def __missing__(self, name: str) -> DType:
        if name.endswith("x2"):
            # Viewing a register as a pair adds an axis of two.
            self[name] = np.dtype((self[name.removesuffix("x2")], 2))
        else:
            self[name] = np.dtype(getattr(_ml_dtypes(), _BEYOND_NUMPY[name]))
        return self[name]


DTYPES = _Types(
    pred=np.dtype(np.bool_),
    # Only ever moved, and NumPy has no integer as wide.
    b128=np.dtype(np.complex128),
    **{f"{kind}{bits}": np.dtype(f"uint{bits}") for kind in "bu" for bits in (8, 16, 32, 64)},
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
)


def float_limits(dtype: DType) -> Any:
    return (np if issubclass(dtype.type, np.floating) else _ml_dtypes()).finfo(dtype)


@cache
def bits_of(type_name: str) -> int:
    return 1 if type_name == "pred" else 8 * DTYPES[type_name].itemsize


def raw_type(bits: int) -> str:
    return "pred" if bits == 1 else f"b{bits}"


class Violation(Exception):
    """A thread did what PTX forbids. The scheduler adds the instruction, and says which thread it is."""

    def __init__(
        self, kind: FailureKind, headline: str, thread: int, is_of_warp: bool = False, **details: str
    ) -> None:
        super().__init__(headline)
        self.kind = kind
        self.headline = headline
        self.thread = thread
        self.is_of_warp = is_of_warp
        """Whether only the thread's warp is known."""
        self.details = details


class Unsupported(Exception):
    """An instruction has a known opcode, and operands that the executor does not implement."""


def not_implemented(what: str) -> CannotRun:
    """For what shows only while a kernel runs, such as a mode in a descriptor."""
    return CannotRun(f"a GPU, because the CPU executor does not implement {what}")
