"""Hand-written CUDA, through nvcc and the interpreter, against NumPy."""

import math
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from conformance.arch import Target
from conformance.toolchain.toolkit import find_toolkit
from conformance.verdict import Failure
from tests.ptx.harness import run_module

TARGET, BLOCKS, THREADS = Target(80), 2, 64
RANDOM = np.random.default_rng(0)
SMALL = RANDOM.normal(0, 2, (BLOCKS, THREADS)).astype(np.float32)
# Large angles take libdevice's slow path, with its table and, for doubles, a call.
WIDE = SMALL * np.float32(1e12) ** (np.arange(THREADS, dtype=np.float32) % 2)
WHOLE = RANDOM.integers(0, 1000, SMALL.shape, np.int32)
LONG = RANDOM.integers(0, 2**64, SMALL.shape, np.uint64)
LANES = np.arange(THREADS)


@cache
def _ptx(*flags):
    source = Path(__file__).with_name("plain_kernels.cu")
    command = [find_toolkit(None).nvcc, "-ptx", f"-arch={TARGET}", *flags, source, "-o", "/dev/stdout"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _run(name, inputs, *flags, **options):
    shape = {"blocks": BLOCKS, "threads": THREADS, "words": inputs.itemsize // 4}
    output = run_module(_ptx(*flags), TARGET, [name], inputs, **shape, **options)
    return output.view(inputs.dtype).reshape(inputs.shape)


SMOOTH = {
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(axis=1, keepdims=True),
    "layer_norm": lambda x: (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
    "power": lambda x: np.abs(x) ** 1.5 + np.tanh(x),
    "rotate": lambda x: np.sin(x) + 2 * np.cos(x),
}


@pytest.mark.parametrize(
    ("flags", "tolerance"), [((), 5e-6), (("--use_fast_math",), 2e-3)], ids=["plain", "fast"]
)
@pytest.mark.parametrize("name", SMOOTH)
def test_a_float_kernel_agrees_with_numpy(name, flags, tolerance, run_on):
    expected = SMOOTH[name](SMALL.astype(np.float64))
    np.testing.assert_allclose(_run(name, SMALL, *flags, run_on=run_on), expected, tolerance, tolerance)


def test_large_angles_are_reduced(run_on):
    x = WIDE.astype(np.float64)
    np.testing.assert_allclose(_run("rotate", WIDE, run_on=run_on), SMOOTH["rotate"](x), atol=1e-6)
    expected = np.sin(x) + np.log(np.abs(x) ** 0.3) + np.round(x) / x
    np.testing.assert_allclose(_run("in_double", x, run_on=run_on), expected, atol=1e-13, rtol=0)


def _divided(x):
    a, b = x.astype(object), x[:, LANES ^ 1].astype(object)
    shifts = np.arange(x.size).reshape(x.shape).astype(object) % 40
    return (a << 64 | b) // (b << shifts | 1) % 2**64


EXACT = {
    "in_half": (np.round(SMALL * 4) / 4, lambda x: np.maximum(x * x + x, 0) + (x > 0)),
    "divide_128_bits": (LONG, _divided),
    "scan": (WHOLE, lambda x: x.cumsum(axis=1)),
    "tile_of_two_warps": (WHOLE, lambda x: x.sum(axis=1, keepdims=True)),
    "copy_with_a_barrier": (WHOLE, lambda x: x[:, LANES ^ 33]),
    "last_block_adds_up": (WHOLE, lambda x: np.stack([x.sum(axis=0), x[1]])),
    "pass_a_struct": (WHOLE, lambda x: x + 4 + np.where(x % 2, 100 + 7, 2 * (x % 3 + 1) + 200 - 5)),
}


@pytest.mark.parametrize("name", EXACT)
def test_an_exact_kernel_equals_numpy(name, run_on):
    inputs, reference = EXACT[name]
    assert (_run(name, inputs, run_on=run_on, launches=2) == reference(inputs)).all()


def test_printf_prints_nothing(capfd):
    assert (_run("pass_a_struct", np.full_like(WHOLE, 1000)) == 1203).all()
    assert not capfd.readouterr().out


def test_a_failed_assertion_is_a_fault():
    with pytest.raises(Failure, match="fault: an assert in the kernel failed"):
        _run("pass_a_struct", -WHOLE)
