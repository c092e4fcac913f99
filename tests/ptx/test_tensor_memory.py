"""`tcgen05`, for one block and for a pair. The layouts are those of the ISA, and never met the hardware."""

import numpy as np
import pytest

from conformance.verdict import CannotRun
from tests.ptx.harness import edited, failure_of, into_shared, registers, run, store_all, wait_for
from tests.ptx.layouts import descriptor, place

SIZE, B_START, SCALES = 24576, 16384, 20480
DONE, ADDRESS = f"%shared+{SIZE + 8}", f"%shared+{SIZE + 16}"
OPTIONS = {"threads": 128, "shared": SIZE + 32}
BLACKWELL = 1 << 46
AWAIT_PRODUCT, AWAIT_LOADS = wait_for(DONE), "tcgen05.wait::ld.sync.aligned;"
AWAIT_STORES = "tcgen05.wait::st.sync.aligned;"
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"


def kernel(issue, count, blocks=1, load="32x32b.xCOUNT", rest=""):
    """The first thread of the first block runs `issue`. Each thread then loads `count` registers."""
    group = f"cta_group::{blocks}"
    return f"""mov.u32 %r20, %cluster_ctarank; mad.wide.u32 %base, %r20, {SIZE}, %base; {into_shared(SIZE)}
        setp.lt.u32 %p2, %r31, 32; @%p3 mbarrier.init.shared.b64 [{DONE}], 1;
        @%p2 tcgen05.alloc.{group}.sync.aligned.shared::cta.b32 [{ADDRESS}], 64; {CLUSTER_SYNC}
        ld.shared.b32 %r10, [{ADDRESS}]; setp.ne.u32 %p0, %t, 0; @%p0 bra issued; not.pred %p1, %p0; {issue}
        mov.b16 %h0, {2**blocks - 1};
        tcgen05.commit.{group}.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [{DONE}], %h0;
        issued: {AWAIT_PRODUCT} tcgen05.fence::after_thread_sync;
        and.b32 %r11, %r31, 96; shl.b32 %r11, %r11, 16; add.u32 %r11, %r11, %r10; .reg .b32 d<{count}>;
        tcgen05.ld.sync.aligned.{load.replace("COUNT", str(count))}.b32 {registers("d", count)}, [%r11]{rest};
        {AWAIT_LOADS} {store_all("d", count)} /* last */ {CLUSTER_SYNC}
        @%p2 tcgen05.dealloc.{group}.sync.aligned.b32 %r10, 64;"""


def product(m, n, blocks=1, kind="f16", type_name="f16", codes=1 << 4, span=64, transposed=False):
    """Returns PTX that sets D to A B and adds A B once more, the blocks' inputs, and 2 A B."""
    random, k = np.random.default_rng(m + n), {"f16": 16, "tf32": 8}.get(kind, 32)
    a, b = (random.integers(-4, 5, (rows, k)) for rows in (m, n))
    images = np.zeros((blocks, SIZE), np.uint8)
    for image, a_part, b_part in zip(images, np.split(a, blocks), np.split(b, blocks), strict=True):
        a_bits, b_bits = (
            place(image, 0, a_part, type_name, span, transposed),
            place(image, B_START, b_part, type_name, 32),
        )
    shape = codes | transposed << 15 | n >> 3 << 17 | m >> 4 << 24
    issue = descriptor("%rd0", 0, a_bits | BLACKWELL) + descriptor("%rd1", B_START, b_bits | BLACKWELL)
    for keeps in ("%p0", "%p1"):
        issue += f"mov.b32 %r12, {shape};"
        issue += f"tcgen05.mma.cta_group::{blocks}.kind::{kind} [%r10], %rd0, %rd1, %r12, {keeps};"
    return issue, images, 2 * a @ b.T


@pytest.mark.parametrize(
    ("kind", "type_name", "codes", "result", "transposed"),
    [
        ("f16", "f16", 1 << 4, np.float32, False),
        ("f16", "bf16", 1 << 4 | 1 << 7 | 1 << 10, np.float32, True),
        ("tf32", "tf32", 1 << 4 | 2 << 7 | 2 << 10, np.float32, False),
        ("f8f6f4", "e5m2", 1 << 4 | 1 << 7 | 1 << 10, np.float32, False),
        ("i8", "s8", 2 << 4 | 1 << 7 | 1 << 10, np.int32, False),
    ],
)
def test_a_product_of_each_kind(kind, type_name, codes, result, transposed, run_on):
    issue, images, expected = product(128, 16, 1, kind, type_name, codes, transposed=transposed)
    assert (run(kernel(issue, 16), images, words=16, run_on=run_on, **OPTIONS).view(result) == expected).all()


def test_64_rows_take_the_lower_half_of_each_warp_s_lanes(run_on):
    issue, images, expected = product(64, 8)
    lanes = run(kernel(issue, 8), images, words=8, run_on=run_on, **OPTIONS).view(np.float32)
    assert (lanes.reshape(4, 32, 8)[:, :16].reshape(64, 8) == expected).all()


@pytest.mark.parametrize("m", [256, 128])
def test_a_pair_shares_b_and_each_block_keeps_its_rows(m, run_on):
    issue, images, expected = product(m, 32, blocks=2)
    count = 32 * m // 256
    lanes = run(kernel(issue, count, 2), images, words=count, blocks=2, cluster=2, run_on=run_on, **OPTIONS)
    if m == 128:
        expected = expected.reshape(2, 64, 2, 16).transpose(0, 2, 1, 3).reshape(256, 16)
    assert (lanes.view(np.float32) == expected).all()


WORDS = np.arange(128 * 8, dtype=np.uint32).reshape(128, 8)
WARP, T, I = np.arange(128)[:, None] // 32 * 32, np.arange(128)[:, None] % 32, np.arange(4)  # noqa: E741


@pytest.mark.parametrize(
    ("load", "rest", "expected"),
    [
        ("32x32b.x4", "", WORDS[WARP + T, I]),
        ("32x32b.x4.pack::16b", "", WORDS[WARP + T, 2 * I] | WORDS[WARP + T, 2 * I + 1] << 16),
        ("16x32bx2.x4", ", 4", WORDS[WARP + T % 16, I + T // 16 * 4]),
        ("16x64b.x4", "", WORDS[WARP + T // 4 + T % 2 * 8, T % 4 // 2 + 2 * I]),
        ("16x128b.x2", "", WORDS[WARP + T // 4 + [0, 8, 0, 8], T % 4 + [0, 0, 4, 4]]),
        ("16x256b.x1", "", WORDS[WARP + T // 4 + [0, 0, 8, 8], T % 4 * 2 + [0, 1, 0, 1]]),
    ],
)
def test_each_shape_of_a_load_after_a_copy(load, rest, expected, run_on):
    image = np.zeros((1, SIZE), np.uint8)
    issue = descriptor("%rd0", 0, place(image[0], 0, WORDS, "u32", 16) | BLACKWELL)
    body = kernel(issue + "tcgen05.cp.cta_group::1.128x256b [%r10], %rd0;", 4, load=load, rest=rest)
    assert (run(body, image, words=4, run_on=run_on, **OPTIONS) == expected).all()


def test_block_scales_come_from_tensor_memory(run_on):
    _, images, doubled = product(128, 16, kind="f8f6f4", type_name="e4m3", span=32)
    exponents = np.random.default_rng(0).integers(-2, 3, (2, 128, 4))
    issue = (
        descriptor("%rd0", 0, 8 << 16 | 64 << 32 | 6 << 61 | BLACKWELL)
        + f"add.u64 %rd1, %rd0, {B_START >> 4};"
    )
    for index, each in enumerate(exponents):
        rows, start = (each + 127).reshape(4, 32, 4).transpose(1, 0, 2).reshape(32, 16), SCALES + 1024 * index
        issue += descriptor("%rd2", start, place(images[0], start, rows, "u8", 16) | BLACKWELL)
        issue += f"add.u32 %r1{4 + index}, %r10, {32 + 4 * index};"
        issue += f"tcgen05.cp.cta_group::1.32x128b.warpx4 [%r1{4 + index}], %rd2;"
    issue += f"""mov.b32 %r12, {1 << 4 | 2 << 17 | 1 << 23 | 1 << 27 | 3 << 29};
        tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale [%r10], %rd0, %rd1, %r12, [%r14], [%r15], %p0;"""
    expected = doubled / 2 * 2.0 ** (exponents[0, :, 3, None] + exponents[1, :16, 1])
    assert (
        run(kernel(issue, 16), images, words=16, run_on=run_on, **OPTIONS).view(np.float32) == expected
    ).all()


FREE = "@%p2 tcgen05.dealloc.cta_group::2.sync.aligned.b32 %r10, 64;"
ALLOCATE = "@%p2 tcgen05.alloc"


@pytest.mark.parametrize(
    ("old", "new", "words", "against"),
    [
        (
            AWAIT_PRODUCT,
            "bar.sync 0;",
            "before the tcgen05 instruction that writes it is known",
            "tcgen05.mma",
        ),
        (f"/* last */ {CLUSTER_SYNC}", "", "written while a tcgen05.ld may still read it", "tcgen05.ld"),
        (
            "issued:",
            "st.shared.b32 [%shared], 0; issued:",
            "while a tcgen05 instruction may still read",
            "tcgen05.mma",
        ),
        (ALLOCATE, f"@%p3 st.shared.b32 [%shared], 0; {ALLOCATE}", "with no fence.proxy.async", "st.shared"),
        (FREE, "", "exits with 64 columns of tensor memory allocated", "tcgen05.alloc"),
        ("%r10, 64;", "%r10, 32;", "were not allocated so", ""),
        ("%r11, %r11, %r10", "%r11, %r11, 48", "columns 48 to 79 of tensor memory", ""),
        ("%r31, 96", "%r31, 32", "can reach lanes 64 to 95", ""),
        (
            ALLOCATE,
            f"@%p2 tcgen05.relinquish_alloc_permit.cta_group::2.sync.aligned; {ALLOCATE}",
            "gave up",
            "",
        ),
        ("setp.lt.u32 %p2, %r31, 32", "setp.lt.u32 %p2, %t, 32", "deadlock", ""),
        ("mov.b16 %h0, 3", "mov.b16 %h0, 1", "deadlock: an mbarrier waits", ""),
    ],
)
def test_a_wrong_use_by_a_pair_is_reported(old, new, words, against):
    issue, images, _ = product(256, 32, blocks=2)
    failure = failure_of(
        edited(kernel(issue, 32, 2), old, new), images, words=32, blocks=2, cluster=2, **OPTIONS
    )
    assert words in failure.headline
    assert against in failure.details.get("against", "")


def test_what_a_descriptor_asks_beyond_the_executor_is_refused():
    issue, images, _ = product(128, 16, codes=1 << 4 | 1 << 2)
    with pytest.raises(CannotRun, match="sparse"):
        run(kernel(issue, 16), images, words=16, **OPTIONS)


def test_a_store_is_loaded_again_and_must_end_before_the_columns_are_freed(run_on):
    store = (
        f"add.u32 %r13, %t, 1000; tcgen05.st.sync.aligned.32x32b.x2.b32 [%r11], {{%t, %r13}}; {AWAIT_STORES}"
    )
    image, thread = np.zeros((1, SIZE), np.uint8), np.arange(128)[:, None]
    body = edited(kernel("", 2), "tcgen05.ld", f"{store} tcgen05.ld")
    assert (run(body, image, words=2, run_on=run_on, **OPTIONS) == thread + np.array([0, 1000])).all()
    unawaited = edited(body, "/* last */", edited(store, AWAIT_STORES))
    assert "before the wait for the tcgen05.st" in failure_of(unawaited, image, words=2, **OPTIONS).headline


def test_only_freeing_the_columns_may_do_without_the_wait_for_a_load():
    issue, images, expected = product(128, 16)
    unawaited, options = edited(kernel(issue, 16), AWAIT_LOADS), OPTIONS | {"words": 16}
    assert (run(unawaited, images, **options).view(np.float32) == expected).all()
    again = "@!%p0 tcgen05.mma.cta_group::1.kind::f16 [%r10], %rd0, %rd1, %r12, %p0; @%p2 tcgen05.dealloc"
    failure = failure_of(edited(unawaited, "@%p2 tcgen05.dealloc", again), images, **options)
    assert "written while a tcgen05.ld may still read it" in failure.headline
    assert "tcgen05.mma" in failure.details["instruction"]
