"""Hopper's matrix product: its operands' layouts, and the rules around it."""

import numpy as np
import pytest

from conformance.execution.ptx.types import DTYPES
from tests.ptx.harness import edited, failure_of, into_shared, registers, run, store_all
from tests.ptx.layouts import descriptor, place

SIZE, B_START = 16384, 8192
THREAD = np.arange(128)[:, None]
ROW, MEMBER = THREAD // 32 * 16 + THREAD % 32 // 4, THREAD % 4
FENCE, COMMIT, WAIT = (
    "wgmma.fence.sync.aligned;",
    "wgmma.commit_group.sync.aligned;",
    "wgmma.wait_group.sync.aligned 0;",
)
OPTIONS = {"threads": 128, "shared": SIZE + 8}


def product(types, n, span, transposes=(0, 0), in_registers=False, start=0, signs=(1, 1)):
    """Returns PTX that sets D to A B and adds A B once more, its inputs, and a check of its output."""
    d_type, a_type, b_type = types.split()
    a_dtype = DTYPES["f32" if a_type == "tf32" else a_type]
    k, count, random = (
        32 // a_dtype.itemsize,
        n * DTYPES[d_type].itemsize // 8,
        np.random.default_rng(n + span),
    )
    a, b = (
        random.integers(0 if name == "u8" else -4, 5, (rows, k)) for name, rows in ((a_type, 64), (b_type, n))
    )
    image = np.zeros(SIZE + 2048, np.uint8)
    body = into_shared(SIZE) + f".reg .b32 d<{count}>; setp.eq.u32 %p0, %t, 999; not.pred %p1, %p0;"
    body += descriptor("%rd1", B_START + start, place(image, B_START + start, b, b_type, span, transposes[1]))
    if in_registers:
        per, i = k // 8, np.arange(k // 2)
        fragments = a[ROW + 8 * (i // per % 2), MEMBER * per + i % per + k // 2 * (i // (2 * per))]
        image[SIZE:] = np.ascontiguousarray(fragments.astype(a_dtype)).view(np.uint8).ravel()
        body += f"mad.wide.u32 %rd0, %t, 16, %base; ld.global.v4.b32 {registers('%r', 4)}, [%rd0+{SIZE}];"
    else:
        body += descriptor("%rd0", start, place(image, start, a, a_type, span, transposes[0]))
    immediates = [] if d_type == "s32" else [*signs, *(transposes[in_registers:] if k == 16 else ())]
    first, second = (
        f"wgmma.mma_async.sync.aligned.m64n{n}k{k}.{d_type}.{a_type}.{b_type} {registers('d', count)}, "
        + ", ".join(map(str, [registers("%r", 4) if in_registers else "%rd0", "%rd1", keeps, *immediates]))
        for keeps in ("%p0", "%p1")
    )
    body += f"{FENCE} {first}; /* between */ {second}; {COMMIT} {WAIT} {store_all('d', count)}"

    def is_right(output):
        i = np.arange(n // 2)
        expected = (2 * signs[0] * signs[1] * a @ b.T)[
            ROW + 8 * (i // 2 % 2), 2 * MEMBER + i % 2 + 8 * (i // 4)
        ]
        return (output.view(DTYPES[d_type]) == expected).all()

    return body, image[None], count, is_right


def _check(run_on, *arguments, **options):
    body, image, count, is_right = product(*arguments, **options)
    assert is_right(run(body, image, words=count, run_on=run_on, **OPTIONS))


@pytest.mark.parametrize("span", [16, 32, 64, 128])
@pytest.mark.parametrize("transposes", [(0, 0), (1, 0), (0, 1)], ids=["K-major", "M-major", "N-major"])
def test_each_layout_in_shared_memory(span, transposes, run_on):
    _check(run_on, "f32 f16 f16", 40, span, transposes)


def test_a_start_in_the_middle_of_a_swizzled_row(run_on):
    _check(run_on, "f32 f16 f16", 16, 128, start=96)


@pytest.mark.parametrize("in_registers", [False, True], ids=["shared", "registers"])
@pytest.mark.parametrize(
    "types",
    [
        "f16 f16 f16",
        "f32 bf16 bf16",
        "f32 tf32 tf32",
        "f32 e4m3 e5m2",
        "f16 e5m2 e4m3",
        "s32 s8 s8",
        "s32 u8 u8",
    ],
)
def test_each_type(types, in_registers, run_on):
    _check(run_on, types, 24, 64, in_registers=in_registers)


@pytest.mark.parametrize("signs", [(-1, 1), (1, -1), (-1, -1)])
def test_negation(signs, run_on):
    _check(run_on, "f32 f16 f16", 8, 32, (0, 1), in_registers=True, signs=signs)


OVERWRITE_B = f"@%p3 st.shared.b32 [%shared+{B_START}], 0;"
COPY_TO_B = f"@%p3 cp.async.ca.shared.global [%shared+{B_START}], [%base], 4; cp.async.wait_all;"


@pytest.mark.parametrize(
    ("old", "new", "words", "against"),
    [
        (WAIT, "", "an accumulator is touched before the wait", "wgmma.mma_async"),
        (WAIT, WAIT.replace("0", "1"), "an accumulator is touched before the wait", "wgmma.mma_async"),
        (
            WAIT,
            f"mov.b32 %r9, d1; add.u32 %r9, %r9, 1; {WAIT}",
            "an accumulator is touched before",
            "wgmma.mma_async",
        ),
        (COMMIT, "", "while its wgmma is in no committed group", "wgmma.mma_async"),
        (
            WAIT,
            f"add.u32 %r2, %r2, 1; {WAIT}",
            "a fragment of A is touched before the wait",
            "wgmma.mma_async",
        ),
        (FENCE, "", "a wgmma has no wgmma.fence before it", ""),
        (FENCE, f"{FENCE} add.u32 %r0, %r0, 0;", "no wgmma.fence since its last use", "add.u32"),
        (FENCE, f"{FENCE} mov.b32 %r0, 0;", "no wgmma.fence since its last use", "mov.b32"),
        (FENCE, f"{FENCE} add.u32 d0, d0, 0; mov.b32 d0, 0;", "no wgmma.fence since its last use", "add.u32"),
        ("/* between */", f"{COMMIT} {WAIT} mov.b32 d0, 0;", "no wgmma.fence since its last use", "mov.b32"),
        (WAIT, f"mov.b32 d0, 0; {WAIT}", "an accumulator is touched before the wait", "wgmma.mma_async"),
        (
            "/* between */",
            f"{COMMIT} {WAIT} add.u32 d0, d0, 0;",
            "no wgmma.fence since its last use",
            "add.u32",
        ),
        (
            WAIT,
            f"bar.sync 0; {OVERWRITE_B} {WAIT}",
            "written while a wgmma may still read it",
            "wgmma.mma_async",
        ),
        (FENCE, f"bar.sync 0; {OVERWRITE_B} bar.sync 0; {FENCE}", "with no fence.proxy.async", "st.shared"),
        (FENCE, f"{OVERWRITE_B} fence.proxy.async; {FENCE}", "with no barrier in between", "st.shared"),
        (FENCE, f"{COPY_TO_B} bar.sync 0; {FENCE}", "with no fence.proxy.async", "cp.async.ca"),
    ],
)
def test_a_broken_rule_is_a_race(old, new, words, against):
    body, image, count, _ = product("f32 f16 f16", 8, 32, in_registers=True)
    failure = failure_of(edited(body, old, new), image, words=count, **OPTIONS)
    assert (failure.kind, words in failure.headline) == ("race", True), failure
    assert against in failure.details.get("against", "")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (WAIT, f"{WAIT} {OVERWRITE_B}"),
        (WAIT, f"mov.b32 %r9, d1; {WAIT} mov.b32 d1, %r9;"),
        ("/* between */", f"{COMMIT} {WAIT}"),
        (FENCE, f"{FENCE} mov.b32 d0, 0; mov.b32 d1, d0;"),
    ],
    ids=[
        "one warp's wait is the warpgroup's",
        "a move only renames",
        "the same shape needs no fence",
        "nor does an unread constant",
    ],
)
def test_what_the_rules_allow(old, new):
    body, image, count, is_right = product("f32 f16 f16", 8, 32, in_registers=True)
    assert is_right(run(edited(body, old, new), image, words=count, **OPTIONS))


def test_a_warp_that_stays_away_is_a_deadlock():
    body, image, count, _ = product("f32 f16 f16", 8, 32)
    body = edited(body, FENCE, f"setp.ge.u32 %p2, %t, 96; @%p2 exit; {FENCE}")
    assert "warps 0, 1, 2 of" in failure_of(body, image, words=count, **OPTIONS).details["waiting"]
