"""PTX's types as NumPy's, and the names that the executor's files share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.verdict import FailureKind

Array = NDArray[Any]
"""A register: one value for each thread, or a single value for all. Nothing changes one in place."""
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]
DType = np.dtype[Any]

_BEYOND_NUMPY = {"bf16": "bfloat16", "e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2"}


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
    **{f"{kind}{bits}": np.dtype(f"uint{bits}") for kind in "bu" for bits in (8, 16, 32, 64)},
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
)


def float_limits(dtype: DType) -> Any:
    return (np if issubclass(dtype.type, np.floating) else _ml_dtypes()).finfo(dtype)


def bits_of(type_name: str) -> int:
    return 1 if type_name == "pred" else 8 * DTYPES[type_name].itemsize


def raw_type(bits: int) -> str:
    return "pred" if bits == 1 else f"b{bits}"


class Violation(Exception):
    """A thread did what PTX forbids. The scheduler adds the instruction, and says which thread it is."""

    def __init__(self, kind: FailureKind, headline: str, thread: int, **details: str) -> None:
        super().__init__(headline)
        self.kind = kind
        self.headline = headline
        self.thread = thread
        self.details = details


class Unsupported(Exception):
    """An instruction has a known opcode, and operands that the executor does not implement."""
