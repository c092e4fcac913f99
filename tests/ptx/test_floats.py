import math
from fractions import Fraction

import numpy as np
import pytest

from conformance.execution.ptx.types import DTYPES
from tests.ptx.harness import check, evaluate

INF, NAN = math.inf, math.nan
ULP = 2.0**-23
LARGEST = float(np.finfo(np.float32).max)

TABLES = [
    ("add.rn.f32", "f32 f32 f32", [(1, 1, ULP / 2), (1 + 2 * ULP, 1 + ULP, ULP / 2), (NAN, INF, -INF)]),
    ("add.rz.f32", "f32 f32 f32", [(1 - ULP / 2, 1, -(2.0**-100)), (LARGEST, LARGEST, LARGEST)]),
    ("add.rm.f32", "f32 f32 f32", [(-0.0, 1, -1), (-1 - ULP, -1, -(2.0**-100))]),
    ("mul.rp.f32", "f32 f32 f32", [(1 + 3 * ULP, 1 + ULP, 1 + ULP), (-LARGEST, -LARGEST, 2)]),
    ("add.sat.f32", "f32 f32 f32", [(1, 1, 1), (0, -1, 0.5), (0, NAN, 1), (0.75, 0.5, 0.25)]),
    ("mul.ftz.f32", "f32 f32 f32", [(0, 2.0**-130, 2.0**30), (-0.0, -(2.0**-100), 2.0**-30)]),
    ("sub.f16x2", "f16x2 f16x2 f16x2", [((2048, -INF), (2048, -65504), (-1, 16))]),
    ("div.rn.f64", "f64 f64 f64", [(1 / 3, 1, 3), (-INF, 1, -0.0)]),
    ("sqrt.rn.f32", "f32 f32", [(1.5, 2.25), (NAN, -1)]),
    ("rcp.rn.f32", "f32 f32", [(0.25, 4), (INF, 0)]),
    # A separate product would lose the last term of each.
    ("fma.rn.f32", "f32 f32 f32 f32", [(ULP**2, 1 + ULP, 1 + ULP, -1 - 2 * ULP)]),
    ("fma.rn.f16", "f16 f16 f16 f16", [(2.0**-20, 1 + 2**-10, 1 + 2**-10, -1 - 2**-9)]),
    (
        "fma.rn.f64",
        "f64 f64 f64 f64",
        [(2.0**-104, 1 + 2**-52, 1 + 2**-52, -1 - 2**-51), (2.0**1023, 2.0**1023, 2, -(2.0**1023))],
    ),
    # A tie in float64 that the addend breaks: rounding twice goes the other way.
    ("fma.rn.f32", "f32 f32 f32 f32", [(1 + 2**-11 + ULP, 1 + 2**-12, 1 + 2**-12, 2.0**-80)]),
    ("fma.rn.bf16x2", "bf16x2 bf16x2 bf16x2 bf16x2", [((256, 260), (16, 16), (16, 16), (1, 3))]),
    ("fma.rm.f32", "f32 f32 f32 f32", [(1 - ULP / 2, 2.0**-60, -(2.0**-60), 1)]),
    ("neg.f32", "f32 f32", [(-0.0, 0)]),
    ("abs.f64", "f64 f64", [(2, -2)]),
    ("copysign.f32", "f32 f32 f32", [(-3, -1, 3)]),
    ("max.f32", "f32 f32 f32", [(1, NAN, 1), (0, -0.0, 0), (0, 0, -0.0)]),
    ("min.f32", "f32 f32 f32", [(1, 1, NAN), (-0.0, 0, -0.0)]),
    ("max.NaN.f16x2", "f16x2 f16x2 f16x2", [((NAN, 2), (NAN, 1), (1, 2))]),
    ("setp.ne.f32", "pred f32 f32", [(0, NAN, 1), (1, 0, 1), (0, 0, -0.0)]),
    ("setp.neu.f32", "pred f32 f32", [(1, NAN, 1), (0, 1, 1)]),
    ("setp.geu.f64", "pred f64 f64", [(1, NAN, 1), (0, 0, 1)]),
    ("setp.nan.f16", "pred f16 f16", [(1, 1, NAN), (0, INF, 1)]),
    ("set.gt.f16x2.f16x2", "f16x2 f16x2 f16x2", [((1, 0), (2, NAN), (1, 1))]),
    ("testp.finite.f32", "pred f32", [(1, 1), (0, INF), (0, NAN)]),
    ("cvt.rn.f16.f32", "f16 f32", [(2048, 2049), (2052, 2051), (INF, 65520), (65504, 65519), (0, 2**-25)]),
    ("cvt.rz.f16.f32", "f16 f32", [(2050, 2051), (65504, 1e9), (INF, INF)]),
    ("cvt.rn.bf16.f32", "bf16 f32", [(256, 257), (260, 259), (NAN, NAN)]),
    ("cvt.rn.f16.f64", "f16 f64", [(2050, 2049 + 2**-30)]),
    ("cvt.rn.satfinite.e4m3x2.f32", "b16 f32 f32", [(0x58FE, 17, -INF), (0x7F01, NAN, 0.002)]),
    ("cvt.rn.satfinite.e5m2x2.f32", "b16 f32 f32", [(0x7B4A, 1e9, 11)]),
    ("cvt.rn.f16x2.e4m3x2", "f16x2 b16", [((-448, 16), 0x58FE)]),
    ("cvt.rn.satfinite.e4m3x2.f16x2", "b16 b32", [(0x58FE, 0x4C40FC00)]),
    ("cvt.rn.f16x2.e5m2x2", "f16x2 b16", [((12, INF), 0x7C4A)]),
    ("cvt.f64.f32", "f64 f32", [(1 + ULP, 1 + ULP)]),
    ("cvt.f32.f16", "f32 f16", [(2**-24, 2**-24)]),
    ("cvt.sat.f32.f32", "f32 f32", [(1, 7), (0, NAN)]),
    ("cvt.rmi.f32.f32", "f32 f32", [(-2, -1.5)]),
    ("cvt.rn.f16x2.f32", "f16x2 f32 f32", [((2048, 1), 1, 2049)]),
    ("cvt.rn.satfinite.bf16x2.f32", "b32 f32 f32", [(0x7F7FFF7F, INF, -LARGEST), (0x7FFF4382, NAN, 259)]),
    ("cvt.rz.satfinite.f16x2.f32", "b32 f32 f32", [(0xFBFF6801, -INF, 2051)]),
    ("cvt.rna.tf32.f32", "f32 f32", [(2050, 2049), (-2050, -2049), (2048, 2048.5)]),
    ("cvt.rni.s32.f32", "s32 f32", [(2, 2.5), (4, 3.5), (2**31 - 1, 1e20), (-(2**31), -INF), (0, NAN)]),
    ("cvt.rzi.s32.f64", "s32 f64", [(-2, -2.9), (-(2**31), NAN)]),
    ("cvt.rni.sat.s8.f32", "s8 f32", [(127, 300), (-128, -300), (-2, -1.5)]),
    ("cvt.rn.f32.s32", "f32 s32", [(2**24, 2**24 + 1), (2**24 + 4, 2**24 + 3)]),
    ("cvt.rz.f32.u32", "f32 u32", [(2**32 - 256, -1)]),
    ("cvt.rn.f64.s64", "f64 s64", [(2**53, 2**53 + 1)]),
    ("cvt.s64.s32", "s64 s32", [(-1, -1)]),
    ("cvt.u64.u32", "u64 u32", [(2**32 - 1, -1)]),
    ("cvt.s32.s8", "s32 b32", [(-128, 0x1280)]),
    ("cvt.s8.s32", "s32 s32", [(-128, 0x1280)]),
    ("cvt.sat.u8.s32", "u8 s32", [(255, 300), (0, -1)]),
    ("cvt.pack.sat.s8.s32.b32", "b32 s32 s32 b32", [(0xBEEF7F80, 300, -300, 0xBEEF)]),
    ("cvt.pack.sat.u4.s32.b32", "b32 s32 s32 b32", [(0x1F0, 16, -1, 1)]),
]


@pytest.mark.parametrize(("opcode", "types", "table"), TABLES, ids=[row[0] for row in TABLES])
def test_instruction(opcode, types, table, run_on):
    check(opcode, types, table, run_on)


@pytest.mark.parametrize(
    ("opcode", "function", "tolerance"),
    [
        ("ex2.approx.ftz.f32", np.exp2, 2**-21),
        ("rcp.approx.ftz.f32", np.reciprocal, 2**-22),
        ("rsqrt.approx.f32", lambda x: x**-0.5, 2**-21),
        ("tanh.approx.f32", np.tanh, 2**-11),
    ],
)
def test_approximations(opcode, function, tolerance, run_on):
    values = np.arange(1, 65) / 8
    actual = evaluate(opcode, "f32 f32", values[:, None], run_on=run_on)
    assert np.abs(actual / function(values) - 1).max() <= tolerance


def _is_nearest(result, exact):
    error = abs(Fraction(float(result)) - exact)
    neighbours = (np.nextafter(result, result.dtype.type(end)) for end in (-INF, INF))
    return all(error <= abs(Fraction(float(neighbour)) - exact) for neighbour in neighbours)


@pytest.mark.parametrize("type_name", ["f16", "f32", "f64"])
def test_fma_rounds_the_exact_result_once(type_name, run_on):
    random = np.random.default_rng(0)
    rows = random.standard_normal((512, 3)).astype(DTYPES[type_name])
    rows[:256, 2] = -rows[:256, 0] * rows[:256, 1]
    actual = evaluate(f"fma.rn.{type_name}", f"{type_name} " * 4, rows, run_on=run_on)
    for result, row in zip(actual, rows.tolist(), strict=True):
        a, b, c = map(Fraction, row)
        assert _is_nearest(result, a * b + c), row


NAN, ONE, INFINITY = 0xFFC12345, 0x3F800000, 0x7F800000


@pytest.mark.parametrize(
    ("opcode", "types", "table"),
    [
        ("add.f32", "b32 b32 b32", [(0x7FFFFFFF, NAN, ONE), (0x7FFFFFFF, INFINITY, 0xFF800000)]),
        ("mul.f32", "b32 b32 b32", [(0x7FFFFFFF, ONE, NAN), (0x7FFFFFFF, INFINITY, 0)]),
        ("mul.rz.f32", "b32 b32 b32", [(0x7FFFFFFF, ONE, NAN)]),
        ("fma.rn.f32", "b32 b32 b32 b32", [(0x7FFFFFFF, ONE, ONE, NAN), (0x7FFFFFFF, INFINITY, 0, ONE)]),
        ("fma.rm.f32", "b32 b32 b32 b32", [(0x7FFFFFFF, ONE, ONE, NAN)]),
        ("max.NaN.f32", "b32 b32 b32", [(0x7FFFFFFF, NAN, ONE)]),
        ("min.f32", "b32 b32 b32", [(ONE, NAN, ONE), (0x7FFFFFFF, NAN, NAN)]),
        ("ex2.approx.ftz.f32", "b32 b32", [(0x7FFFFFFF, NAN)]),
        ("add.f16", "b16 b16 b16", [(0x7FFF, 0xFE01, 0x3C00)]),
        ("mul.f16x2", "b32 b32 b32", [(0x3C007FFF, 0x3C00FE01, 0x3C003C00)]),
        ("cvt.rn.f16.f32", "b16 b32", [(0x7FFF, NAN)]),
        ("cvt.rn.bf16.f32", "b16 b32", [(0x7FFF, NAN)]),
        ("cvt.rn.f16x2.f32", "b32 b32 b32", [(0x7FFF3C00, NAN, ONE)]),
        ("cvt.rn.bf16x2.f32", "b32 b32 b32", [(0x3F807FFF, ONE, NAN)]),
        ("rcp.approx.ftz.f64", "b64 b64", [(0x7FFFFFFF << 32, 0xFFF81234 << 32)]),
    ],
)
def test_a_nan_has_the_bits_that_a_gpu_gives(opcode, types, table, run_on):
    check(opcode, types, table, run_on)


def test_a_fused_sum_that_lands_on_a_tie_in_float64_is_rounded_once(run_on):
    # The product lies halfway between two floats, and the addend is far below float64's last bit.
    a = b = 1 + 2.0**-12
    table = [(1 + 2.0**-11 + 2.0**-23, a, b, 2.0**-80), (1 + 2.0**-11, a, b, -(2.0**-80))]
    check("fma.rn.f32", "f32 f32 f32 f32", table, run_on)


@pytest.mark.parametrize(
    ("opcode", "types", "table"),
    [
        (
            "cvt.rn.satfinite.e2m1x2.f32",
            "b8 f32 f32",
            [(0x2F, 1, -6), (0x02, 0.25, 0.75), (0x67, 5, 100), (0x7F, np.nan, -np.inf)],
        ),
        ("cvt.rn.satfinite.e2m3x2.f32", "b16 f32 f32", [(0x083F, 1, -100), (0x011F, 0.125, np.nan)]),
        ("cvt.rn.satfinite.e3m2x2.f32", "b16 f32 f32", [(0x0C3F, 1, -100), (0x011F, 0.0625, 28)]),
        ("cvt.rn.f16x2.e2m1x2", "b32 b8", [(0x3800C600, 0x1F)]),
        ("cvt.rn.f16x2.e3m2x2", "b32 b16", [(0x3C00CF00, 0x0C3F)]),
        (
            "cvt.rp.satfinite.ue8m0x2.f32",
            "b16 f32 f32",
            [
                (0x7F80, 1, 1.0001),
                (0x0001, 2.0**-127, 1.5 * 2.0**-127),
                (0xFEFF, np.inf, np.nan),
                (0xFE00, 3e38, 0),
            ],
        ),
        ("cvt.rz.ue8m0x2.f32", "b16 f32 f32", [(0x7F80, 1.99, 2)]),
        ("cvt.rn.bf16x2.ue8m0x2", "b32 b16", [(0x3F800040, 0x7F00), (0x7FFF7F00, 0xFFFE)]),
    ],
)
def test_blackwell_s_narrow_conversions(opcode, types, table, run_on):
    check(opcode, types, table, run_on)


def test_a_float_may_be_written_in_digits(run_on):
    check("add.f32", "f32 f32", [(1.75, 2)], run_on, suffix=", -0.25")
