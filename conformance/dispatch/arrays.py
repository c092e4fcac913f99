"""Runs the chosen kernel on a caller's arrays."""

import argparse
import sys
import uuid
from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np

from conformance.arch import Target
from conformance.buffers import GUARD_BYTES, Buffer
from conformance.dispatch.selection import select
from conformance.dispatch.strided import Strided
from conformance.elements import f16, f32, f64
from conformance.errors import UsageError
from conformance.execution.device import CPU, Device
from conformance.execution.plan import Job
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.layouts import Layout
from conformance.running.environment import Environment
from conformance.running.options import read_settings
from conformance.testgen.cases import Case
from conformance.toolchain.cache import Entry
from conformance.verdict import CannotRun

_ELEMENTS = {np.dtype(element.storage): element for element in (f16, f32, f64)}


def gemm(
    a: Any, b: Any, c: Any = None, *, alpha: float = 1, beta: float = 0, allow_tf32x3: bool = False
) -> Any:
    """A new array alpha*a@b + beta*c, from the kernel that `select` chooses. It has c's layout.

    The arrays are all NumPy's or all CuPy's. Each is a matrix or a batch of them, and batches broadcast.
    """
    given = {"A": a, "B": b} | ({} if c is None else {"C": c})
    arrays = _module_of(given)
    _check_values(given, alpha, beta)
    # A subclass such as np.matrix cannot take a third axis.
    given = {name: arrays.asarray(array) for name, array in given.items()}
    operands = {name: array if array.ndim == 3 else array[None] for name, array in given.items()}
    call = _Call(operands, _shape_of_d(given), float(alpha), float(beta), allow_tf32x3)
    if 0 in call.shape:
        d = arrays.empty(call.shape, a.dtype)
    elif arrays is not np:
        with a.device:
            d = call.on_the_gpu().array
    elif not _has_gpu():
        d = call.on_the_cpu().array
    else:
        import cupy

        copies = {
            name: Strided.of(array, packs=True).moved(cupy.asarray).array for name, array in operands.items()
        }
        d = replace(call, operands=copies).on_the_gpu().moved(cupy.asnumpy).array
    return d if any(array.ndim == 3 for array in given.values()) else d[0]


def _module_of(given: dict[str, Any]) -> ModuleType:
    # Whoever has a CuPy array has imported it.
    for module in filter(None, (np, sys.modules.get("cupy"))):
        if all(isinstance(array, module.ndarray) for array in given.values()):
            if module is not np and len({array.device.id for array in given.values()}) > 1:
                raise UsageError("the arrays lie on different GPUs.")
            return module
    kinds = (f"{name} is a {type(array).__module__}.{type(array).__name__}" for name, array in given.items())
    raise UsageError(f"the arrays must all be NumPy's or all CuPy's, but {', '.join(kinds)}.")


def _check_values(given: dict[str, Any], alpha: object, beta: object) -> None:
    if masked := [name for name, array in given.items() if isinstance(array, np.ma.MaskedArray)]:
        raise UsageError(f"{masked[0]} is a masked array, and a GEMM has no masks. Pass its .filled(0).")
    types = {array.dtype for array in given.values()}
    if len(types) > 1 or not types <= _ELEMENTS.keys():
        found = ", ".join(f"{name} is {array.dtype}" for name, array in given.items())
        raise UsageError(f"the arrays must all be float16, all float32 or all float64, but {found}.")
    if not (isinstance(alpha, Real) and isinstance(beta, Real)):
        raise UsageError(f"alpha and beta are real numbers, not {alpha!r} and {beta!r}.")
    for name, scalar in {"alpha": alpha, "beta": beta}.items():
        try:
            float(scalar)
        except OverflowError:
            raise UsageError(f"{name} is too large for a float64.") from None
    if beta and "C" not in given:
        raise UsageError(f"beta is {beta}, but there is no C.")


def _shape_of_d(given: dict[str, Any]) -> tuple[int, int, int]:
    shapes = ", ".join(f"{name} is {array.shape}" for name, array in given.items())
    if any(array.ndim not in (2, 3) for array in given.values()):
        raise UsageError(f"an array has 2 axes, or 3 for a batch, but {shapes}.")
    (m, k), (depth, n) = given["A"].shape[-2:], given["B"].shape[-2:]
    if k != depth:
        raise UsageError(f"A must have as many columns as B has rows, but {shapes}.")
    if "C" in given and given["C"].shape[-2:] != (m, n):
        raise UsageError(f"C must have A's rows and B's columns, but {shapes}.")
    batches = {len(array) for array in given.values() if array.ndim == 3} - {1}
    if len(batches) > 1:
        raise UsageError(f"batches must be equally long, or 1 long, but {shapes}.")
    return min(batches, default=1), m, n


@dataclass(frozen=True)
class _Call:
    operands: dict[str, Any]
    shape: tuple[int, int, int]
    alpha: float
    beta: float
    allow_tf32x3: bool

    def on_the_gpu(self) -> Strided:
        import cupy

        from conformance.execution.gpu import GpuExecutor

        matrices = self._matrices(cupy, packs=False)
        addresses = {name: matrix.array.data.ptr for name, matrix in matrices.items()}
        # Making it waits for all that the GPU was doing, on any stream.
        executor = GpuExecutor(matrices["D"].array.device.id)
        executor.run_at(self._job(matrices, addresses, executor.device), addresses)
        return matrices["D"]

    def on_the_cpu(self) -> Strided:
        from conformance.execution.ptx.executor import CpuExecutor

        matrices = self._matrices(np, packs=True)
        buffers = {
            name: Buffer.whole(
                name, np.frombuffer(matrix.lines.tobytes(), np.uint8), GUARD_BYTES, name == "D"
            )
            for name, matrix in matrices.items()
        }
        job = self._job(matrices, dict.fromkeys(matrices, 0), CPU)
        try:
            (outputs,) = CpuExecutor().run(replace(job, buffers=buffers))
        except CannotRun as need:
            raise UsageError(f"this product needs {need}.") from None
        return matrices["D"].moved(lambda lines: outputs["D"].view(lines.dtype).reshape(lines.shape))

    def _matrices(self, arrays: ModuleType, packs: bool) -> dict[str, Strided]:
        matrices = {name: Strided.of(array, packs) for name, array in self.operands.items()}
        layout = matrices["C"].layout if "C" in matrices else Layout.ROW_MAJOR
        d = Strided.empty(arrays, self.shape, self.operands["A"].dtype, layout)
        return {"C": d} | matrices | {"D": d}

    def _job(self, matrices: dict[str, Strided], addresses: dict[str, int], device: Device) -> Job:
        (batch, m, n), (_, _, k) = self.shape, self.operands["A"].shape
        a, b, c, d = (matrices[name].alignment(addresses[name]) for name in "ABCD")
        kernel = select(
            _ELEMENTS[self.operands["A"].dtype],
            (m, n, k),
            [matrices[name].layout for name in "ABD"],
            batch=batch,
            alignment=(a, b, min(c, d)),
            gpu=device,
            allow_tf32x3=self.allow_tf32x3,
        )
        arguments = {"m": m, "n": n, "k": k, "batch": batch, "slices": 1, "parallel": 0}
        for name, matrix in matrices.items():
            arguments[f"ld{name.lower()}"] = matrix.leading_dimension
            arguments[f"stride_{name.lower()}"] = matrix.batch_stride
        scalars = {"alpha": self.alpha, "beta": self.beta}
        binary, shim = _built(kernel, device)
        files = binary.files | shim.files
        return Job(
            files,
            kernel.symbol,
            {**arguments, **scalars},
            {},
            1,
            batch,
            timeout=float("inf"),
            entry_points=binary.entry_points,
        )


def _environment(target: Target | None) -> Environment:
    """Makes a new environment for each build, because one keeps the headers as it first saw them."""
    settings = read_settings(argparse.Namespace())
    return Environment(replace(settings, target=target), uuid.uuid4().hex)


@cache
def _has_gpu() -> bool:
    return _environment(None).device != CPU


@cache
def _built(kernel: Gemm, device: Device) -> tuple[Entry, Entry]:
    environment = _environment(Target.native(device.capability) if device.is_gpu else None)
    environment.check_versions(device)
    units = environment.units(Case(kernel, "nvcc"))
    environment.builder.build(units)
    binary, shim = map(environment.builder.get, units)
    return binary, shim
