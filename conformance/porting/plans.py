"""`cutlass_cppgen.op.Gemm`, as far as a test with arrays of its own needs it."""

from importlib import import_module
from typing import Any

import numpy as np

from conformance.dispatch.arrays import gemm
from conformance.errors import UsageError
from conformance.porting.methods import spelled

_ON_THE_HOST = 1
"""DLPack's number for that kind of device."""


class Gemm:
    """Runs `conformance.gemm`, which chooses its kernel from the arrays. The caller checks the result.

    It takes NumPy's, CuPy's and PyTorch's arrays. Any number of leading axes make a batch.
    """

    def __init__(
        self,
        A: Any = None,
        B: Any = None,
        C: Any = None,
        D: Any = None,
        alpha: float = 1,
        beta: float = 0,
        element_accumulator: Any = None,
    ) -> None:
        self._arrays, self._alpha, self._beta = (A, B, C, D), alpha, beta
        self._accumulator = spelled(element_accumulator)

    def run(
        self,
        A: Any = None,
        B: Any = None,
        C: Any = None,
        D: Any = None,
        alpha: float | None = None,
        beta: float | None = None,
    ) -> None:
        """D = alpha*A*B + beta*C. Whatever is left out is the constructor's."""
        arrays = [own if each is None else each for each, own in zip((A, B, C, D), self._arrays, strict=True)]
        if any(each is None for each in arrays):
            raise UsageError("a Gemm needs A, B, C and D, from its constructor or from run.")
        a, b, c, d = map(_shared, arrays)
        sums = "f64" if a.dtype == np.float64 else "f32"
        if self._accumulator not in (None, sums):
            raise UsageError(f"a Gemm of {a.dtype} accumulates in {sums}, not in {self._accumulator}.")
        if len({each.shape[:-2] for each in (a, b, c, d)} - {()}) > 1:
            raise UsageError("the arrays that are batches must have the same leading axes.")
        result = gemm(
            *(each.reshape(-1, *each.shape[-2:]) if each.ndim > 3 else each for each in (a, b, c)),
            alpha=self._alpha if alpha is None else alpha,
            beta=self._beta if beta is None else beta,
        )
        if (d.dtype, d.shape[-2:]) != (result.dtype, result.shape[-2:]) or d.size < result.size:
            raise UsageError(f"D is {d.dtype} {d.shape}, and the result is {result.dtype} {result.shape}.")
        d[...] = result.reshape(d.shape) if result.ndim > 2 else result
        if not isinstance(d, np.ndarray):
            d.device.synchronize()


def _shared(array: Any) -> Any:
    """The same memory, as NumPy's array or as CuPy's."""
    if isinstance(array, np.ndarray):
        return array
    if not hasattr(array, "__dlpack_device__"):
        raise UsageError(f"a Gemm takes arrays of NumPy, CuPy or PyTorch, not a {type(array).__name__}.")
    return import_module("numpy" if array.__dlpack_device__()[0] == _ON_THE_HOST else "cupy").from_dlpack(
        array
    )
