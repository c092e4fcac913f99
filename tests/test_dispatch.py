"""`conformance.select` and `conformance.gemm`, as a program calls them."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import conformance
from conformance import select
from conformance.dispatch.strided import Strided
from conformance.execution.device import Device
from conformance.kernels.kernel import spell
from tests.kernels import shipped_kernels
from tests.support import CHECKOUT

ROUND = (512, 512, 512)


@pytest.mark.parametrize("layouts", ["NNT", "NTT", "TNT", "TTT"])
@pytest.mark.parametrize(
    ("gpus", "element", "tf32x3", "expected"),
    [
        ((80, 86, 90, 120), "f64", False, "80 128x128x16 32x64x16 8x8x4 3"),
        ((80, 86, 90, 120), "f32", True, "80 256x128x16 64x64x16 16x8x8 3"),
        ((80, 86, 90, 120), "f16", False, "80 256x128x32 64x64x32 16x8x16 3"),
        ((75,), "f16", False, "75 256x128x32 64x64x32 16x8x8 2"),
        ((70, 72), "f16", False, "70 256x128x32 64x64x32 8x8x4 2"),
        ((50, 61), "f16", False, "50 128x128x8 32x64x8 1x1x1 2"),
        ((50, 90), "f32", False, "50 128x128x8 32x64x8 1x1x1 2"),
        ((75,), "f32", True, "50 128x128x8 32x64x8 1x1x1 2"),
        ((50, 75), "f64", False, "50 128x128x8 32x64x8 1x1x1 2"),
    ],
)
def test_the_defaults(layouts, gpus, element, tf32x3, expected):
    (kernel,) = {select(element, ROUND, layouts, gpu=gpu, allow_tf32x3=tf32x3) for gpu in gpus}
    shapes = " ".join(map(spell, (kernel.tile, kernel.warp_shape, kernel.instruction_shape)))
    assert f"{kernel.arch} {shapes} {kernel.stages}" == expected
    assert (repr(kernel.layouts), kernel.accumulator.name) == (layouts, element)
    assert kernel in shipped_kernels()


@pytest.mark.parametrize(
    ("sizes", "options", "arch", "alignment"),
    [
        ((511, 512, 512), {}, 80, 8),
        ((511, 512, 512), {"layouts": "NNT"}, 75, 1),
        ((512, 512, 510), {}, 80, 2),
        (ROUND, {"alignment": (8, 12, 8)}, 80, 4),
        ((512, 512, 0), {}, 75, 8),
        (ROUND, {"gpu": Device("cramped", 1, 80, 64 << 10)}, 75, 8),
    ],
)
def test_the_choice_fits_the_operands_and_the_device(sizes, options, arch, alignment):
    kernel = select("f16", sizes, **{"gpu": 90} | options)
    assert (kernel.arch, kernel.alignment[0]) == (arch, alignment)


@pytest.mark.parametrize(
    ("types", "sizes", "options", "cause"),
    [
        ("bf16", ROUND, {}, "multiplies bf16 by bf16 into bf16.*one of f16, f32, f64"),
        (("f16", "f16", "f32"), ROUND, {}, "multiplies f16 by f16 into f32"),
        ("fp16", ROUND, {}, "Did you mean 'f16'"),
        ("f16", ROUND, {"gpu": 35}, "needs an SM50 GPU or later"),
        ("f16", ROUND, {"gpu": "ampere"}, "is not a target"),
        ("f16", (8, 0, 8), {}, "at least 1"),
        ("f16", (2**31, 8, 8), {}, "sizes of at most 2,147,483,647"),
        ("f16", (8, 2**24, 8), {}, "an N of at most 8,388,480"),
        ("f16", ROUND, {"batch": 70_000}, "at most 65,535 batches"),
    ],
)
def test_no_choice_says_why(types, sizes, options, cause):
    with pytest.raises(ValueError, match=cause):
        select(types, sizes, **{"gpu": 80} | options)


_slices = st.builds(slice, st.integers(0, 2), st.integers(3, 9), st.sampled_from([1, 1, 1, 2]))


@given(
    st.tuples(_slices, _slices, _slices), st.permutations(range(3)), st.sampled_from([(), (0,), (1,), (2,)])
)
def test_any_view_becomes_a_matrix_that_cutlass_can_walk(slices, order, flipped):
    view = np.flip(np.arange(512.0).reshape(8, 8, 8)[slices].transpose(order), flipped)
    matrix = Strided.of(view)
    steps = (8 * matrix.batch_stride, 8 * matrix.leading_dimension, 8)
    assert np.array_equal(matrix.array, view)
    assert min(steps) >= 0
    assert np.array_equal(np.lib.stride_tricks.as_strided(matrix.lines, strides=steps), matrix.lines)


def test_a_window_of_a_larger_array_is_used_where_it_lies():
    whole = np.zeros((2, 40, 72), np.float16)
    matrix = Strided.of(whole[:, :32, 4:68].swapaxes(1, 2))
    assert np.shares_memory(matrix.array, whole)
    assert (matrix.layout, matrix.leading_dimension, matrix.batch_stride) == ("n", 72, 2880)
    assert [matrix.alignment(address) for address in (256, 256 + 8, 256 + 2)] == [8, 4, 1]


@pytest.fixture
def arrays(run_on):
    """On a GPU, NumPy's arrays go through CuPy's path as well."""
    return pytest.importorskip("cupy") if run_on == "gpu" else np


def _integers(*shape, dtype=np.float32, order="C"):
    return np.asarray(np.random.default_rng(shape).integers(-3, 4, shape), dtype, order)


@pytest.mark.slow
@pytest.mark.parametrize(
    "operands",
    [
        [_integers(33, 21), _integers(21, 7), _integers(33, 7)],
        [_integers(3, 33, 21), _integers(21, 7), _integers(1, 33, 7)],
        [_integers(33, 42)[::-1, ::2], _integers(2, 21, 9)[..., 1:8], _integers(33, 7)],
        [_integers(1, 5), _integers(5, 1), _integers(1, 1)],
        [_integers(4, 0), _integers(0, 3), _integers(4, 3)],
        [_integers(0, 5), _integers(5, 3), _integers(0, 3)],
        [_integers(*shape, dtype=np.float16, order="F") for shape in ((33, 21), (21, 7), (33, 7))],
    ],
    ids=["plain", "batches", "views", "one element", "no K", "no M", "odd and column-major"],
)
def test_gemm_gives_a_new_array_in_c_s_layout(arrays, operands):
    a, b, c = operands
    placed = [arrays.asarray(operand) for operand in operands]
    before = placed[2].copy()
    d = conformance.gemm(*placed, alpha=2, beta=-0.5)
    assert (type(d), d.dtype) == (arrays.ndarray, a.dtype)
    assert arrays.array_equal(d, arrays.asarray(2 * a @ b - 0.5 * c))
    assert arrays.array_equal(placed[2], before)
    assert d.flags.c_contiguous == c.flags.c_contiguous


@pytest.mark.slow
def test_only_a_caller_who_allows_3xtf32_gets_it():
    # Its 24 bits need more than two tf32 values.
    a = np.full((4, 4), 2**23 + 2**11 + 2**10 + 1, np.float32)
    identity = np.eye(4, dtype=np.float32)
    assert np.array_equal(conformance.gemm(a, identity), a)
    assert 0 < np.abs(conformance.gemm(a, identity, allow_tf32x3=True) - a).max() <= 2


THREADS = """
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
import numpy as np
import conformance

together = Barrier(4, timeout=600)

def is_right(seed):
    a, b = np.random.default_rng(seed).integers(-4, 5, (2, 4 + seed % 4, 4 + seed % 4)).astype(np.float32)
    together.wait()
    return np.array_equal(conformance.gemm(a, b, alpha=seed), seed * a @ b)

print(sum(ThreadPoolExecutor(4).map(is_right, range(400))))
"""


def test_four_threads_get_their_own_results():
    assert subprocess.check_output([sys.executable, "-c", THREADS], cwd=CHECKOUT, text=True) == "400\n"


M = np.ones((2, 2), np.float32)


@pytest.mark.parametrize(
    ("operands", "options", "cause"),
    [
        ([M.astype(int), M.astype(int)], {}, "all be float16, all float32 or all float64, but A is int64"),
        ([M, M.astype(float)], {}, "A is float32, B is float64"),
        ([M, M.tolist()], {}, "B is a builtins.list"),
        ([M, M[0]], {}, "2 axes, or 3 for a batch"),
        ([M, M[:1]], {}, r"as many columns as B has rows, but A is \(2, 2\), B is \(1, 2\)"),
        ([M, M, M[:1]], {}, "C must have A's rows and B's columns"),
        ([np.stack([M] * 2), np.stack([M] * 3)], {}, "batches must be equally long"),
        ([M, M], {"beta": 1}, "there is no C"),
        ([M, M], {"alpha": 1j}, "real numbers"),
        ([M, M], {"alpha": 10**400}, "alpha is too large"),
        ([M, np.ma.masked_equal(M, 1)], {}, "B is a masked array"),
    ],
)
def test_bad_operands_get_a_clear_error(operands, options, cause):
    with pytest.raises(ValueError, match=cause):
        conformance.gemm(*operands, **options)
