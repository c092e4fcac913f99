"""A pytest file that puts CUTLASS's `cutlass_cppgen` through the work of its own gemm_f16_sm80.py.

Like that file it needs PyTorch and nvcc on PATH, and it builds both cases of a kernel with NVRTC.
"""

import sys
from collections.abc import Iterator
from itertools import product
from typing import Any

import cuda
import cutlass_cppgen
import pytest
import torch
from cuda import bindings
from cuda.bindings import driver, nvrtc, runtime
from cutlass_cppgen.backend import compiler
from cutlass_cppgen.backend.gemm_operation import GemmArguments
from cutlass_cppgen.backend.reduction_operation import ReductionArguments, ReductionOperation
from cutlass_cppgen.shape import GemmCoord, MatrixCoord
from cutlass_library import GemmUniversalMode as Mode

from benchmarks.workloads import upstream_f16
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.layouts import Layout

ALPHA, BETA = 1.0, 2.0

# It knows only CUDA 12's module names and include folders.
sys.modules |= {"cuda.cuda": driver, "cuda.cudart": runtime, "cuda.nvrtc": nvrtc}
cuda.__version__ = bindings.__version__
compiler.nvrtc()
compiler.default_compile_options.append(f"-I{cutlass_cppgen.cuda_install_path()}/include/cccl")


@pytest.mark.parametrize("case", [1, 2])
@pytest.mark.parametrize("kernel", upstream_f16(), ids=lambda kernel: kernel.name)
def test_kernel(kernel: Gemm, case: int, request: pytest.FixtureRequest) -> None:
    operation = _construct(kernel)
    reduction = ReductionOperation(
        MatrixCoord(4, 32 * kernel.alignment[2]),
        operation.C,
        getattr(cutlass_cppgen.DataType, kernel.accumulator.name),
        epilogue_functor=operation.epilogue_functor,
        count=kernel.alignment[2],
    )
    compiler.add_module([operation, reduction])
    problems = list(_problems(kernel))
    for size, mode, count in problems:
        assert _matches(kernel, operation, reduction, size, mode, count), (
            size.m,
            size.n,
            size.k,
            mode,
            count,
        )
    request.node.user_properties.append(("problems", len(problems)))


def _construct(kernel: Gemm) -> Any:
    layouts = {
        f"layout_{name}": cutlass_cppgen.LayoutType.RowMajor
        if layout is Layout.ROW_MAJOR
        else cutlass_cppgen.LayoutType.ColumnMajor
        for name, layout in zip("ABC", kernel.layouts, strict=True)
    }
    accumulator = getattr(cutlass_cppgen.DataType, kernel.accumulator.name)
    plan = cutlass_cppgen.Gemm(
        element=cutlass_cppgen.DataType.f16, element_accumulator=accumulator, kernel_cc=80, **layouts
    )
    plan.opclass = (
        cutlass_cppgen.OpcodeClass.Simt if kernel.opclass == "simt" else cutlass_cppgen.OpcodeClass.TensorOp
    )
    if kernel.stream_k:
        plan.swizzling_functor = cutlass_cppgen.swizzle.ThreadblockSwizzleStreamK
    tile = plan.tile_descriptions()[0]
    tile.threadblock_shape, tile.warp_count = list(kernel.tile), list(kernel.warp_count)
    # It checks shared memory against this copy, which it does not keep up to date.
    tile.blackwell_threadblock_shape = tile.threadblock_shape
    tile.stages, tile.cluster_shape = kernel.stages, [1, 1, 1]
    return plan.construct(tile, *kernel.alignment)


def _problems(kernel: Gemm) -> Iterator[tuple[Any, Any, int]]:
    step, tile_k = 1 if kernel.opclass == "simt" else 8, kernel.tile[2]
    depths = (tile_k * kernel.stages * times - step for times in (1, 3))
    for m, n, k, count in product((step, 512 - 3 * step), (step, 512 - 2 * step), depths, (1, 2, 3, 5, 7)):
        if k // count >= 2 * tile_k:
            yield GemmCoord(m, n, k), Mode.Batched if count > 1 else Mode.Gemm, count
            if not kernel.stream_k:
                yield GemmCoord(m, n, k), Mode.GemmSplitKParallel, count


def _matches(kernel: Gemm, operation: Any, reduction: Any, size: Any, mode: Any, count: int) -> bool:
    def draw(rows: int, columns: int, layout: Layout) -> Any:
        values = torch.randint(
            -4, 5, (count if mode is Mode.Batched else 1, rows, columns), device="cuda"
        ).half()
        return values if layout is Layout.ROW_MAJOR else values.mT.contiguous().mT

    torch.manual_seed(0)
    a, b, c = map(draw, (size.m, size.k, size.m), (size.k, size.n, size.n), kernel.layouts)
    d, scalars = torch.zeros_like(c), operation.epilogue_type(ALPHA, BETA)
    arguments = GemmArguments(
        operation,
        size,
        a,
        b,
        c,
        d,
        mode,
        output_op=scalars,
        split_k_slices=count if mode is not Mode.Gemm else 1,
        batch=count,
    )
    operation.run(arguments)
    if mode is Mode.GemmSplitKParallel:
        scalars = reduction.epilogue_type(ALPHA, BETA)
        reduction.run(
            ReductionArguments(reduction, [size.m, size.n], count, arguments.ptr_D, d, c, output_op=scalars)
        )
    arguments.sync()
    return bool(d.equal(ALPHA * (a @ b) + BETA * c))
