"""`mma.sp` and `wgmma.sp`. The layouts are spelled out here, apart from the executor's."""

from itertools import combinations

import numpy as np
import pytest

from conformance.execution.ptx.types import DTYPES
from tests.ptx.harness import into_shared, registers, run, store_all
from tests.ptx.layouts import descriptor, place

PATTERNS = np.array(list(combinations(range(4), 2)))


def _sparse(random, rows, k):
    """The kept values, their places in their groups, and the whole matrix."""
    kept = random.integers(1, 8, (rows, k // 2))
    places = PATTERNS[random.integers(0, 6, (rows, k // 4))].reshape(rows, -1)
    whole = np.zeros((rows, k), int)
    for row, column in np.ndindex(kept.shape):
        whole[row, column // 2 * 4 + places[row, column]] = kept[row, column]
    return kept, places, whole


def _metadata(places, selector):
    """A word for each thread. Those that the selector passes over hold places that would be invalid."""
    words = []
    for thread in range(2 * len(places)):
        row, member = thread // 32 * 16 + thread % 32 // 4, thread % 4
        if places.shape[1] == 32:
            mine = places[row + 8 * (member % 2), 16 * (member // 2) :][:16]
        elif member // 2 == selector:
            mine = places[[row, row + 8], 8 * (member % 2) :][:, :8].ravel()
        else:
            mine = np.full(16, 3)
        words.append(sum(int(each) << 2 * index for index, each in enumerate(mine)))
    return np.array(words, np.uint32)[:, None]


def _of_d(product, threads):
    thread, i = np.arange(threads)[:, None], np.arange(product.shape[1] // 2)
    return product[
        thread // 32 * 16 + thread % 32 // 4 + 8 * (i // 2 % 2), thread % 4 * 2 + i % 2 + 8 * (i // 4)
    ]


def _mma(types, selector, run_on, spoil=None):
    d_type, a_type = types
    per = 4 // DTYPES[a_type].itemsize
    random, k = np.random.default_rng(selector), 16 * per
    (kept, places, whole), b = _sparse(random, 16, k), random.integers(-7, 8, (k, 8))
    if spoil:
        places[0, :2] = spoil
    lane, i = np.arange(32)[:, None], np.arange(4 * per)
    a_part = kept[lane // 4 + 8 * (i // per % 2), lane % 4 * per + i % per + 4 * per * (i // (2 * per))]
    b_part = b[lane % 4 * per + i % per + 4 * per * (i // per), lane // 4]
    parts = [np.ascontiguousarray(each.astype(DTYPES[a_type])).view(np.uint32) for each in (a_part, b_part)]
    body = ".reg .b32 a<4>, b<4>, d<4>; ld.global.b32 %r0, [%in+32];"
    for index in range(4):
        body += f"ld.global.b32 a{index}, [%in+{4 * index}]; ld.global.b32 b{index}, [%in+{16 + 4 * index}];"
        body += f"mov.b32 d{index}, 0;"
    operands = ", ".join(registers(name, 4) for name in "dabd")
    spelled = f"m16n8k{k}.row.col.{d_type}.{a_type}.{a_type}.{d_type}"
    body += f"mma.sp.sync.aligned.{spelled} {operands}, %r0, {selector};"
    output = run(
        body + store_all("d", 4), np.hstack([*parts, _metadata(places, selector)]), words=4, run_on=run_on
    )
    return output.view(DTYPES[d_type]), _of_d(whole @ b, 32)


@pytest.mark.parametrize(("types", "selector"), [("f32 f16", 0), ("f32 bf16", 1), ("s32 s8", 0)])
def test_mma_spreads_a_by_its_metadata(types, selector, run_on):
    actual, expected = _mma(types.split(), selector, run_on)
    assert (actual == expected).all()


def test_two_values_at_one_place_spoil_their_row_and_no_other():
    actual, expected = _mma(("f32", "f16"), 0, "cpu", spoil=(2, 2))
    assert np.isnan(actual[:4, :2]).all()
    assert np.count_nonzero(actual != expected) == 8


@pytest.mark.parametrize(
    ("types", "selector"), [("f32 f16", 0), ("f32 f16", 1), ("f32 e4m3", 0), ("s32 s8", 0)]
)
def test_wgmma_spreads_a_by_its_metadata(types, selector, run_on):
    (d_type, a_type), size, random = types.split(), 16384, np.random.default_rng(1)
    k = 64 // DTYPES[a_type].itemsize
    (kept, places, whole), b = _sparse(random, 64, k), random.integers(-4, 5, (16, k))
    image = np.zeros(size + 512, np.uint8)
    image[size:] = _metadata(places, selector).view(np.uint8).ravel()
    body = into_shared(size) + ".reg .b32 d<8>; setp.eq.u32 %p0, %t, 999;"
    body += descriptor("%rd0", 0, place(image, 0, kept, a_type, 64))
    body += descriptor("%rd1", 8192, place(image, 8192, b, a_type, 128))
    immediates = {"f16": ", 1, 1, 0, 0", "e4m3": ", 1, 1", "s8": ""}[a_type]
    body += f"""mad.wide.u32 %rd2, %t, 4, %base; ld.global.b32 %r0, [%rd2+{size}]; wgmma.fence.sync.aligned;
        wgmma.mma_async.sp.sync.aligned.m64n16k{k}.{d_type}.{a_type}.{a_type} {registers("d", 8)},
            %rd0, %rd1, %r0, {selector}, %p0{immediates};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; {store_all("d", 8)}"""
    output = run(body, image[None], words=8, threads=128, shared=size + 8, run_on=run_on)
    assert (output.view(DTYPES[d_type]) == _of_d(whole @ b.T, 128)).all()
