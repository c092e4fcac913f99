"""The problems of a convolution. They follow from the kernel's tile, stages and declared alignment."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from conformance.elements import f16
from conformance.kernels.families.conv.kernel import Conv
from conformance.kernels.gemm_base import GemmKernel
from conformance.reference.families.conv import Geometry, Operator
from conformance.testgen.combination_problems import (
    Data,
    Strides,
    scalar_problems,
    value_problems,
    with_real_values,
    with_unrounded_values,
)
from conformance.testgen.families.conv.sizes import ZEROS, ConvProblem, Sizes
from conformance.testgen.gemms.problems import applies, linear_epilogue, special_types, with_scalars_for
from conformance.testgen.operands.special_values import special_problems
from conformance.testgen.problem import Limit

# The optimized iterators keep a bit for each tap along an axis, and refuse more.
_MOST_TAPS = 32


def conv_problems(kernel: Conv, multiprocessors: int) -> list[ConvProblem]:
    sizes = Sizes.of(kernel)
    every = common_convolutions(sizes, kernel.stages, multiprocessors)
    if kernel.swizzle > 1:
        every.append(sizes.tiled("a full swizzle and more", 3, sizes.width.extent(kernel.swizzle, 1)))
    return for_kernel(kernel.gemm, every, lambda problem: is_offered(kernel, problem.geometry))


def for_kernel(
    gemm: GemmKernel, every: Iterable[ConvProblem], is_offered: Callable[[ConvProblem], bool]
) -> list[ConvProblem]:
    """A problem that the kernel is not meant for must be refused, or be right."""
    marked = (
        each if each.outside or is_offered(each) else replace(each, outside=Limit.MODE)
        for each in every
        if applies(each, gemm)
    )
    return [with_scalars_for(gemm, each) for each in marked]


def common_convolutions(sizes: Sizes, stages: int, multiprocessors: int) -> list[ConvProblem]:
    """What the convolutions of both APIs run, as far as each takes them."""
    base = sizes.problem("")
    many = sizes.tiled("more tiles than multiprocessors", 2 * multiprocessors + 1, sizes.width.extent(0, 3))
    return [
        *_extents(sizes, stages),
        *_windows(sizes),
        *(replace(base, purpose=f"every stride of {operand} padded", uneven=operand) for operand in "AB"),
        replace(base, purpose="every stride of C and D padded", uneven="CD"),
        *_far_tensors(sizes),
        *scalar_problems(base),
        *_integer_values(sizes),
        *_real_values(sizes),
        *_special_values(sizes),
        replace(many, is_sized_by_device=True),
        *_layers_of_models(sizes),
        *_outside_the_limits(sizes),
    ]


def is_offered(kernel: Conv, geometry: Geometry) -> bool:
    """CUTLASS's dgrad takes strides or dilation, and refuses the other."""
    if kernel.strided:
        return max(geometry.dilation) == 1
    return kernel.operator is not Operator.DGRAD or max(geometry.stride) == 1


def _extents(sizes: Sizes, stages: int) -> Iterator[ConvProblem]:
    pixels, inner, width = sizes.pixels, sizes.inner, sizes.width
    yield sizes.pointwise("one whole tile", pixels.tile, inner.tile, width.tile, strides=Strides.PACKED)
    yield sizes.pointwise("the smallest legal", 1, inner.step, width.step, strides=Strides.PACKED)
    yield sizes.pointwise("just short of a tile", pixels.tile - 1, inner.extent(1, -1), width.extent(1, -1))
    yield sizes.pointwise("just past a tile", pixels.tile + 1, inner.extent(1, 1), width.extent(1, 1))
    several = sizes.problem("several tiles", inner.extent(1, 1), width.extent(1, 3), Strides.PACKED, images=5)
    yield replace(several, launches=2)
    yield sizes.problem("the fewest channels", inner.step, width.step)
    yield sizes.problem("three accesses of channels", 3 * inner.step, 3 * width.step, window=(1, 3, 3))
    yield sizes.summing("K just short of the stages", stages, -1)
    yield sizes.summing("K just past the stages", stages, 1)
    yield sizes.summing("K that wraps the stages twice", 2 * stages + 0.5, 1)


def _windows(sizes: Sizes) -> Iterator[ConvProblem]:
    """Every quantity differs between the axes, so that no axis can stand in for another."""
    strided = {
        "image": (5, 8, 10),
        "stride": (4, 2, 3),
        "window": (2, 4, 5),
        "padding": (0, 2, 1),
        "images": 1,
    }
    dilated = {"image": (5, 6, 7), "dilation": (4, 2, 3), "padding": (0, 1, 2), "images": 1}
    shapes: dict[str, dict[str, Any]] = {
        "a different window and padding on each axis": {"window": (2, 3, 4), "padding": (0, 2, 1)},
        "strides": strided,
        "strides past the window": {"image": (4, 9, 8), "stride": (3, 4, 5)},
        "dilation": dilated,
        "strides and dilation": dilated | {"image": (7, 9, 10), "stride": (2, 3, 2), "padding": (1, 3, 2)},
    }
    few: dict[str, Any] = {"inner": sizes.inner.extent(0, 3), "width": sizes.width.extent(0, 3)}
    for purpose, shape in shapes.items():
        yield sizes.problem(purpose, **few | shape)
        yield sizes.problem(f"{purpose}, in true convolution", flipped=True, **few | shape)
    derived: dict[str, dict[str, Any]] = {
        "padding": {"padding": (0, 2, 1)},
        "strides": strided,
        "dilation": {"image": (8, 8, 9), "window": (1, 3, 3), "dilation": (1, 2, 3), "padding": ZEROS},
    }
    for purpose, shape in derived.items():
        problem = sizes.problem(f"{purpose}, with the output's extents left to CUTLASS", **few | shape)
        yield replace(problem, derives_output=True)
    edges: dict[str, dict[str, Any]] = {
        "a window as large as the image": {"image": (2, 3, 4), "window": (2, 3, 4), "padding": ZEROS},
        "a window larger than the image": {"image": (1, 2, 3), "window": (2, 3, 4), "padding": (1, 2, 1)},
        "padding wider than the window": {"image": (1, 3, 4), "window": (1, 2, 1), "padding": (1, 3, 2)},
        "strides past the image": {"image": (1, 2, 3), "stride": (2, 3, 4), "images": 3},
        "less padding on the far side": {"cropped": True},
        "the widest window": {"image": (1, 2, 35), "window": (1, 1, _MOST_TAPS), "padding": (0, 0, 1)},
        "the tallest window": {"image": (1, 35, 2), "window": (1, _MOST_TAPS, 1), "padding": (0, 1, 0)},
    }
    yield from (sizes.problem(purpose, **few | shape) for purpose, shape in edges.items())


def _far_tensors(sizes: Sizes) -> Iterator[ConvProblem]:
    """The third image or filter lies 2**31 elements from the first. Each takes a page, so there are few."""
    inner, width = (axis.extent(3 / axis.tile) for axis in (sizes.inner, sizes.width))
    few = sizes.problem("", inner, width, images=3, image=(2, 3, 4))
    for operands, words in (("A", "A"), ("B", "B"), ("CD", "C and D")):
        yield replace(few, purpose=f"{words} over gigabytes", far=operands)


def _layers_of_models(sizes: Sizes) -> Iterator[ConvProblem]:
    stem = {"image": (1, 64, 64), "window": (1, 7, 7), "padding": (0, 3, 3), "images": 1}
    first = sizes.problem(
        "a large image with few channels", sizes.inner.step, sizes.width.step, Strides.PACKED, **stem
    )
    deep = {"image": (1, 2, 2), "window": (1, 3, 3), "padding": (0, 1, 1), "images": 1}
    inner, width = (axis.extent(256 / axis.tile) for axis in (sizes.inner, sizes.width))
    last = sizes.problem("a tiny image with many channels", inner, width, Strides.PACKED, **deep)
    yield from (replace(each, alpha=1, beta=0, needs_gpu=True) for each in (first, last))


def _outside_the_limits(sizes: Sizes) -> Iterator[ConvProblem]:
    inner, width = sizes.inner.extent(0, 3), sizes.width.extent(0, 3)
    small = sizes.problem("", inner, width, images=1)
    for name, step in sizes.channel_steps.items():
        if step > 1:
            off: dict[str, Any] = {name: getattr(small.geometry, name) + step // 2}
            geometry = replace(small.geometry, **off)
            yield replace(small, purpose=f"misaligned {name}", geometry=geometry, outside=Limit.EXTENT)
    gemm = sizes.gemm
    for name, element, alignment in zip("ABD", (gemm.a, gemm.b, gemm.output), gemm.alignment, strict=True):
        if alignment // 2 * element.bits >= 8:
            one = replace(small, misaligned=name)
            yield replace(one, purpose=f"a misaligned pointer to {name}", outside=Limit.POINTER)
            yield replace(one, purpose=f"misaligned pixels of {name}", outside=Limit.LEADING_DIMENSION)
    taps = _MOST_TAPS + 1
    for purpose, shape in {
        "a window one tap wider than the widest": {
            "image": (1, 2, 35),
            "window": (1, 1, taps),
            "padding": (0, 0, 1),
        },
        "a window one tap taller than the tallest": {
            "image": (1, 35, 2),
            "window": (1, taps, 1),
            "padding": (0, 1, 0),
        },
    }.items():
        yield replace(sizes.problem(purpose, inner, width, Strides.PADDED, **shape), outside=Limit.WINDOW)


def _special_values(sizes: Sizes) -> Iterator[ConvProblem]:
    """Mostly pointwise, where the operands are the matrices of a GEMM."""
    gemm = sizes.gemm
    pointwise = sizes.pointwise("", sizes.pixels.extent(1, 1), 0, 0)
    for problem in special_problems(pointwise, special_types(gemm), gemm.activation):
        # Partial results that pass through D's type must not round there, or meet an activation.
        if problem.slices_through_d == 1 or problem.data in (Data.NANS, Data.INFINITIES):
            yield problem
        if problem.data is Data.NANS:
            # Whether padding counts as a factor of 0 is not defined, so only the padded tensor has NaNs.
            windows = sizes.problem("NaNs under a window", sizes.inner.extent(0, 3), sizes.width.extent(0, 3))
            yield replace(windows, data=Data.NANS, ordinary="A" if sizes.is_wgrad else "B")


def _integer_values(sizes: Sizes) -> Iterator[ConvProblem]:
    # A window would mix large and small rows of A, so that every sum overflows.
    pointwise = sizes.pointwise("", sizes.pixels.extent(1, 1), 0, 0).geometry
    for problem in value_problems(sizes.problem(""), linear_epilogue(sizes.gemm)):
        yield replace(problem, geometry=pointwise) if problem.data is Data.SATURATING else problem


def _real_values(sizes: Sizes) -> Iterator[ConvProblem]:
    gemm = sizes.gemm
    # A narrow accumulator's bound grows past its result if K is long.
    short = sizes.problem(
        "", sizes.inner.extent(0.25), images=1, image=(1, 4, 7), window=(1, 3, 2), padding=(0, 1, 0)
    )
    if not gemm.output.is_integer:
        yield with_real_values(short if gemm.accumulator == f16 else sizes.problem(""))
        if gemm.multiplier.narrows_to:
            yield with_unrounded_values(short)
