"""The floating-point instructions behind CUDA's intrinsics and its library of functions."""

import numpy as np
import pytest

from tests.ptx.harness import check, evaluate, run, store_all

INF, NAN, LARGEST = np.inf, np.nan, np.finfo(np.float64).max
ULP, TINY = 2.0**-52, 1e-40
THIRD, ROOT = 1 / 3, 2**0.5  # The first is rounded down, and the second up.

TABLES = [
    ("add.rz.f64", "f64 f64 f64", [(1, 1, 0.75 * ULP), (-1, -1, -0.75 * ULP), (LARGEST, LARGEST, LARGEST)]),
    ("sub.rm.f64", "f64 f64 f64", [(1 - ULP / 2, 1, 1e-30), (-0.0, 1, 1), (INF, INF, 1)]),
    ("mul.rp.f64", "f64 f64 f64", [(1 + 3 * ULP, 1 + ULP, 1 + ULP), (5e-324, 1e-200, 1e-200), (6, 2, 3)]),
    ("fma.rm.f64", "f64 f64 f64 f64", [(1 - ULP / 2, -1e-20, 1e-20, 1), (-0.0, 2, 3, -6)]),
    ("div.rz.f64", "f64 f64 f64", [(np.nextafter(0.1, 0), 1, 10), (INF, 1, 0), (LARGEST, 1e300, 1e-300)]),
    ("rcp.rp.f64", "f64 f64", [(np.nextafter(THIRD, 1), 3), (-THIRD, -3)]),
    ("sqrt.rm.f64", "f64 f64", [(np.nextafter(ROOT, 0), 2), (3, 9)]),
    ("div.rm.f32", "f32 f32 f32", [(0xAAAAAA / 2**25, 1, 3), (-0xAAAAAB / 2**25, -1, 3)]),
    ("sqrt.rp.f32", "f32 f32", [(0xB504F4 / 2**23, 2), (3, 9)]),
    ("fma.rn.relu.f16", "f16 f16 f16 f16", [(7, 2, 3, 1), (0, 2, -3, 1), (NAN, NAN, 1, 1)]),
    ("setp.gt.ftz.f32", "pred f32 f32", [(0, TINY, 0), (1, 1, TINY)]),
    ("set.gt.f32.f32", "f32 f32 f32", [(1, 2, 1), (0, NAN, 1)]),
    ("set.lt.u32.f16x2", "u32 b32 b32", [(0xFFFF0000, 0x00004000, 0x3C003C00)]),
    ("cvt.rpi.ftz.s32.f32", "s32 f32", [(0, TINY), (1, 0.25)]),
    ("cvt.rzi.s64.f32", "s64 f32", [(2**63 - 1, 1e30), (-(2**63), -1e30), (-(2**63), NAN), (-2, -2.5)]),
    ("cvt.rni.u64.f64", "u64 f64", [(0, -3), (2**64 - 2048, 2.0**64 - 2048), (-1, 2.0**64), (2, 2.5)]),
    ("cvt.rz.f32.s64", "f32 s64", [(2.0**63 - 2**39, 2**63 - 1), (-5, -5)]),
    ("cvt.rp.f64.u64", "f64 u64", [(2.0**60 + 256, 2**60 + 1), (0, 0)]),
    ("cvt.rm.f64.s64", "f64 s64", [(-(2.0**60) - 256, -(2**60) - 1), (0, 0)]),
    ("cvt.rn.f16.s64", "f16 s64", [(2048, 2049), (-INF, -(2**40))]),
]


@pytest.mark.parametrize(("opcode", "types", "table"), TABLES, ids=[row[0] for row in TABLES])
def test_exact_instruction(opcode, types, table, run_on):
    check(opcode, types, table, run_on)


@pytest.mark.parametrize(
    ("opcode", "function", "tolerance"),
    [
        ("sin.approx.f32", np.sin, 2**-19),
        ("cos.approx.ftz.f32", np.cos, 2**-19),
        ("tanh.approx.bf16", np.tanh, 2**-7),
        ("ex2.approx.ftz.bf16", np.exp2, 2**-6),
        ("rsqrt.approx.f64", lambda x: x**-0.5, 2**-40),
        ("rsqrt.approx.ftz.f64", lambda x: x**-0.5, 2**-18),
    ],
)
def test_approximate_instruction(opcode, function, tolerance, run_on):
    values, type_name = np.arange(1, 25) / 8, opcode.rpartition(".")[2]
    results = evaluate(opcode, f"{type_name} {type_name}", values[:, None], run_on=run_on)
    np.testing.assert_allclose(results.astype(np.float64), function(values), tolerance, tolerance)


def test_a_pair_sets_two_predicates(run_on):
    body = f"""mov.b32 %r0, 0x00004000; mov.b32 %r1, 0x3C003C00; setp.gt.f16x2 %p0|%p1, %r0, %r1;
        selp.b32 %r0, 1, 0, %p0; selp.b32 %r1, 1, 0, %p1; {store_all("%r", 2)}"""
    assert (run(body, words=2, run_on=run_on) == [1, 0]).all()
