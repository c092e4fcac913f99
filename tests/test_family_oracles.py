"""The references and the problems of the families other than GEMM."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import signal

from conformance import Epilogue
from conformance.elements import f64
from conformance.reference.comparison import describe_mismatch
from conformance.reference.families.conv import ConvSum, Geometry, Operator
from conformance.reference.families.tile_iterator import TileWalkReference
from tests.kernels import FPROP, FPROP_3D, OTHER_FAMILIES, any_of, prepare, problems_of, shipped_kernels


@st.composite
def geometries(draw):
    rank = draw(st.sampled_from([2, 3]))
    ranges = {"image": (1, 7), "window": (1, 3), "padding": (0, 3), "stride": (1, 3), "dilation": (1, 2)}
    spatial = {name: draw(st.tuples(*[st.integers(*ends)] * rank)) for name, ends in ranges.items()}
    geometry = Geometry(
        Operator.FPROP, 2, 3, 4, flipped=draw(st.booleans()), cropped=draw(st.booleans()), **spatial
    )
    assume(min(geometry.output) >= 1)
    return geometry


def _ours(geometry, operator, a, b):
    geometry = replace(geometry, operator=operator)
    return ConvSum(f64, a, b, geometry).value.reshape(geometry.tensors[2])


def _scipy_fprop(geometry, x, w):
    x = np.pad(x, [(0, 0), *((size, size) for size in geometry.padding), (0, 0)])
    spans = [(taps - 1) * step + 1 for taps, step in zip(geometry.window, geometry.dilation, strict=True)]
    dilated = np.zeros((len(w), *spans, geometry.channels))
    dilated[:, *(slice(None, None, step) for step in geometry.dilation)] = w
    slide = signal.convolve if geometry.flipped else signal.correlate
    y = [
        [
            sum(slide(image[..., c], taps[..., c], "valid", "direct") for c in range(geometry.channels))
            for taps in dilated
        ]
        for image in x
    ]
    y = np.moveaxis(y, 1, -1)[:, *(slice(None, None, step) for step in geometry.stride)]
    return y[:, *[slice(None, -1 if geometry.cropped else None)] * len(spans)]


@settings(max_examples=150)
@given(geometries())
def test_fprop_is_scipy_s_and_both_gradients_are_its_adjoints(geometry):
    random = np.random.default_rng(0)
    x, w, dy = (random.integers(-99, 100, shape).astype(float) for shape in geometry.tensors)
    y = _scipy_fprop(geometry, x, w)
    assert np.array_equal(_ours(geometry, Operator.FPROP, x, w), y)
    assert np.vdot(_ours(geometry, Operator.DGRAD, dy, w), x) == np.vdot(dy, y)
    assert np.vdot(_ours(geometry, Operator.WGRAD, dy, x), w) == np.vdot(dy, y)


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        # Two blocks side by side, whose first tile has the one odd row.
        (0, [[[[1, 0], [2, 0]], [[4, 7], [5, 8]]], [[[3, 0], [0, 0]], [[6, 9], [0, 0]]]]),
        (1, [[[[1, 4], [0, 0]], [[2, 5], [3, 6]]], [[[7, 0], [0, 0]], [[8, 0], [9, 0]]]]),
    ],
)
def test_a_walk_that_is_small_enough_to_follow(axis, expected):
    matrix = np.arange(1.0, 10).reshape(3, 3)
    assert TileWalkReference(matrix, (2, 2), 2, 1, axis, 0).fragments.tolist() == expected


@pytest.mark.slow
@settings(max_examples=3)
@given(st.data())
@pytest.mark.parametrize("kind", OTHER_FAMILIES, ids=lambda kind: kind.family_name)
def test_every_problem_of_any_kernel_can_show_an_error(kind, data):
    kernel = data.draw(any_of(kind))
    every = problems_of(kernel, 2)
    assert len({problem.purpose for problem in every}) == len(every)
    for problem in every:
        trial = prepare(kernel, problem, np.random.default_rng(0))
        assert all(buffer.window_starts[-1] < 2**40 - 2**30 for buffer in trial.buffers.values())
        for output in trial.outputs:
            assert describe_mismatch(output, output.expectation.rounded) is None
            assert describe_mismatch(output, output.decode(trial.buffers[output.name].lines))


@pytest.mark.parametrize("kernel", [FPROP, FPROP_3D], ids=["2d", "3d"])
@pytest.mark.parametrize("quantity", ["image", "window", "padding", "stride", "dilation"])
def test_each_quantity_differs_between_all_axes_in_both_modes(kernel, quantity):
    every = [problem.geometry for problem in problems_of(kernel)]
    assert {each.flipped for each in every if len(set(getattr(each, quantity))) == kernel.rank} == {
        False,
        True,
    }


def test_volta_s_epilogue_has_its_six_tiles_7_and_5_short():
    tiles = [(64, 64), (64, 128), (128, 64), (128, 128), (256, 128), (128, 256)]
    for (m, n), element in product(tiles, ["f32", "f16"]):
        kernel = Epilogue(arch=70, output=element, accumulator=element, tile=(m, n, 32), alignment=1)
        assert kernel in shipped_kernels()
        assert kernel.gemm.warp_shape == (64, 64, 32)
        assert {(m - 7, n - 5, 2, 1), (m - 5, n - 7, 2, 1)} <= {
            (p.m, p.n, p.alpha, p.beta) for p in problems_of(kernel)
        }


def test_six_warps_walk_2400_by_800():
    name = "SM50_Device_TileIterator_f32t_96x16_threads192_align1_down"
    (kernel,) = (kernel for kernel in shipped_kernels() if kernel.name == name)
    assert (2400, 800) in {(walk.along, walk.across) for walk in problems_of(kernel)}
