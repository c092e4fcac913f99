"""The steps by which a failing problem of each family becomes a small and plain one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from conformance.kernels.collective import CollectiveGemm
from conformance.kernels.conv import Conv
from conformance.kernels.conv_options import IteratorAlgorithm
from conformance.kernels.epilogue import Epilogue
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.reduction import Reduction
from conformance.kernels.tile_iterator import TileIterator
from conformance.testgen import collective_problems, tile_walks
from conformance.testgen.conv_problems import ConvProblem, channel_steps
from conformance.testgen.problem import Data, GemmProblem, Scheduling, Strides

_Value = TypeVar("_Value")

_PLAIN: list[dict[str, Any]] = [
    {"data": Data.SMALL},
    {"launches": 1},
    {"strides": Strides.PACKED},
    {"in_place": False},
    {"nan_in_c": False},
    {"beta": 0},
    {"alpha": 1},
]


def gemm(kernel: GemmKernel, problem: GemmProblem) -> Iterator[GemmProblem]:
    modes: list[dict[str, Any]] = [
        {"batch": 1, "shared": ""},
        {"batch": min(2, problem.batch)},
        {"slices": 1, "parallel": False},
        {"slices": min(2, problem.slices)},
        {"stream_k_multiprocessors": -1},
    ]
    yield from _changed(problem, *modes, *_PLAIN)
    if _may_shrink(problem):
        yield from _smaller(problem, dict(zip("mnk", kernel.extent_steps, strict=True)))


def collective(kernel: CollectiveGemm, problem: GemmProblem) -> Iterator[GemmProblem]:
    for simpler in (*_changed(problem, {"scheduling": Scheduling()}), *gemm(kernel, problem)):
        yield collective_problems.scheduled(kernel, simpler)


def sums(kernel: Reduction | Epilogue, problem: GemmProblem) -> Iterator[GemmProblem]:
    yield from _changed(problem, *_PLAIN)
    if _may_shrink(problem):
        partitions = {"k": 1} if isinstance(kernel, Reduction) else {}
        yield from _smaller(problem, {"m": 1, "n": kernel.alignment} | partitions)


def conv(kernel: Conv, problem: ConvProblem) -> Iterator[ConvProblem]:
    yield from _changed(problem, {"uneven": ""}, {"derives_output": False}, *_PLAIN)
    if not _may_shrink(problem):
        return
    geometry, steps = problem.geometry, {"images": 1} | channel_steps(kernel)
    if kernel.iterator is IteratorAlgorithm.FIXED_CHANNELS:
        del steps["channels"]
    options = [*_changed(geometry, {"flipped": False}, {"cropped": False}), *_smaller(geometry, steps)]
    for name, least in {"stride": 1, "dilation": 1, "padding": 0, "window": 1, "image": 1}.items():
        extents = getattr(geometry, name)
        for axis, extent in enumerate(extents):
            lower = (value - 1 + least for value in _lower(extent + 1 - least, 1))
            changes = ({name: (*extents[:axis], value, *extents[axis + 1 :])} for value in lower)
            options += _changed(geometry, *changes)
    yield from (replace(problem, geometry=option) for option in options if min(option.output) > 0)


def walk(kernel: TileIterator, problem: tile_walks.Walk) -> Iterator[tile_walks.Walk]:
    along, across = tile_walks.axes(kernel)
    yield from _changed(problem, {"far": False}, {"start": 0}, {"padding": 0})
    if not problem.far:
        smaller = _smaller(problem, {"along": along.step, "across": across.step})
        yield from (each for each in smaller if each.start < each.along)


def _may_shrink(problem: GemmProblem) -> bool:
    """The check of the whole error needs many elements, or a right kernel could fail it."""
    return problem.data not in (Data.REAL, Data.UNROUNDED)


def _changed(value: _Value, *changes: dict[str, Any]) -> Iterator[_Value]:
    original: Any = value
    return (changed for change in changes if (changed := replace(original, **change)) != original)


def _smaller(value: _Value, steps: dict[str, int]) -> Iterator[_Value]:
    changes = ({name: lower} for name, step in steps.items() for lower in _lower(getattr(value, name), step))
    return _changed(value, *changes)


def _lower(extent: int, step: int) -> Iterator[int]:
    """One step, and then ever nearer to `extent`."""
    cut = extent // step - 1
    while cut > 0:
        yield extent - cut * step
        cut //= 2
