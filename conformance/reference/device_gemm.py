"""The GEMM reference with its products on a GPU, for problems that would take the host too long."""

from functools import cache

import numpy as np

from conformance.reference.casts import Values
from conformance.reference.gemm import GemmReference


@cache
def has_cublas() -> bool:
    """CuPy multiplies with it, and the install leaves it out for its size."""
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    try:
        load_nvidia_dynamic_lib("cublas")
    except DynamicLibNotFoundError:
        return False
    return True


class DeviceGemmReference(GemmReference):
    """CuPy multiplies in float64. The GPU is under test too, so the host checks every product."""

    def _multiply(self, a: Values, b: Values) -> Values:
        import cupy

        product: Values = cupy.asnumpy(cupy.asarray(a) @ cupy.asarray(b))
        # Freivalds's check: a wrong element shows in its row's weighted sum, which costs no full product.
        weights = np.random.default_rng(0).integers(1, 4, (b.shape[-1], 1))
        rounding = 4 * sum(b.shape[-2:]) * 2.0**-53 * (np.abs(a) @ (np.abs(b) @ weights))
        if not np.all(np.abs(product @ weights - a @ (b @ weights)) <= rounding):
            raise ArithmeticError("CuPy's float64 product differs from the host's, so it is no reference")
        return product
