"""A user's shapes as problems of one GEMM."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import prod

from conformance.kernels.collective import CollectiveGemm
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.kernel import Kernel
from conformance.testgen.collective_problems import scheduled
from conformance.testgen.problem import GemmProblem, Strides
from conformance.testgen.shape_files import UserShape
from conformance.testgen.value_problems import with_scalars_for

SHAPES, MISALIGNED, TOO_LARGE = "shapes", "shapes_misaligned", "shapes_too_large"
# Multiply-adds of whole tiles. The CPU executor's slowest kernels take half the default timeout over these.
_MOST_ON_THE_CPU = 2**27


def shape_problems(
    kernel: Kernel, shapes: Sequence[UserShape], has_gpu: bool
) -> tuple[list[GemmProblem], Counter[str]]:
    """Those that the kernel takes, and by JUnit property how many it does not."""
    problems, left_out = list[GemmProblem](), Counter[str]()
    if not isinstance(kernel, GemmKernel):
        return problems, left_out
    for shape in shapes:
        extents, tile = (shape.m, shape.n, shape.k), (*kernel.output_tile, kernel.tile[2])
        work = shape.batch * prod(extent + -extent % size for extent, size in zip(extents, tile, strict=True))
        if any(extent % step for extent, step in zip(extents, kernel.extent_steps, strict=True)):
            left_out[MISALIGNED] += 1
        elif work > _MOST_ON_THE_CPU and not has_gpu:
            left_out[TOO_LARGE] += 1
        else:
            problems.append(_problem(kernel, shape))
    return problems, left_out


def _problem(kernel: GemmKernel, shape: UserShape) -> GemmProblem:
    given = {name: value for name in ("alpha", "beta") if (value := getattr(shape, name)) is not None}
    problem = GemmProblem(
        f"the shape {shape}",
        shape.m,
        shape.n,
        shape.k,
        batch=shape.batch,
        strides=Strides.PACKED,
        is_users=True,
    )
    problem = with_scalars_for(kernel, replace(problem, **given))
    return scheduled(kernel, problem) if isinstance(kernel, CollectiveGemm) else problem
