"""TMA. The descriptors come from the driver on a GPU, and from the executor on the CPU."""

from dataclasses import replace

import numpy as np
import pytest

from conformance.execution.plan import TiledMap
from conformance.verdict import CannotRun
from tests.ptx.harness import FIRST_THREAD, edited, failure_of, into_shared, run, wait_for

BARRIER = "%shared+4096"
MAP = "mov.u64 %rd7, descriptor; cvta.param.u64 %rd7, %rd7;"
MY_BYTES = "mad.lo.u32 %r9, %r31, 16, %shared;"
COPY_OUT = (
    f"{MY_BYTES} ld.shared.v4.b32 {{%r0,%r1,%r2,%r3}}, [%r9]; st.global.v4.b32 [%out], {{%r0,%r1,%r2,%r3}};"
)
# Rows of 80 elements of 2 bytes, of which the descriptors span 75.
TENSOR = np.arange(1, 1 + 3 * 20 * 80, dtype=np.uint16).reshape(3, 20, 80)
OPTIONS = {"words": 4, "threads": 256, "shared": 4112}


def _map(box, of_output=False, **changes):
    def make(inputs, outputs):
        plain = TiledMap(
            outputs if of_output else inputs, (75, 20, 3), (160, 3200), (1, 1, 1), 1, 0, 0, 0, 0, box
        )
        return replace(plain, **changes)

    return make


def _load(coordinates, size, offset=0):
    return f"""{FIRST_THREAD} {MAP} @%p3 mbarrier.init.shared.b64 [{BARRIER}], 1; fence.proxy.async;
        bar.sync 0;
        @%p3 mbarrier.arrive.expect_tx.shared.b64 _, [{BARRIER}], {size};
        @%p3 cp.async.bulk.tensor.{len(coordinates)}d.shared::cluster.global.mbarrier::complete_tx::bytes
            [%shared+{offset}], [%rd7, {{{", ".join(map(str, coordinates))}}}], [{BARRIER}];
        {wait_for(BARRIER)} {COPY_OUT}"""


def _box_of(coordinates, box, steps=(1, 1, 1)):
    padded = np.pad(TENSOR[:, :, :75], 64)
    axes = zip(coordinates, box, steps, strict=True)
    return padded[
        tuple(slice(64 + start, 64 + start + size, step) for start, size, step in axes)[::-1]
    ].ravel()


def _unswizzled(image, span, offset, size):
    """The ISA's pattern: in each line of 128 bytes, the chunks change places by the line's number."""
    lines = image.view(np.uint8).reshape(-1, 8, 16)
    plain = [line[np.arange(8) ^ number % (span // 16)] for number, line in enumerate(lines)]
    return np.ravel(plain)[offset : offset + size].view(np.uint16)


@pytest.mark.parametrize(
    ("swizzle", "box", "coordinates", "offset"),
    [
        (0, (24, 5, 2), (8, 3, 1), 128),
        (0, (24, 5, 2), (64, 17, 2), 0),
        (0, (24, 5, 2), (-8, -2, -1), 0),
        (0, (8, 8, 1), (80, 0, 0), 0),
        (1, (16, 12, 2), (16, 4, 0), 0),
        (2, (32, 12, 2), (48, 10, 1), 0),
        (3, (64, 12, 2), (16, 2, 0), 0),
        (3, (64, 8, 1), (0, 0, 0), 384),
    ],
    ids=["plain", "over the end", "before the start", "outside", "32", "64", "128", "128 from mid-pattern"],
)
def test_a_load_fills_with_zeros_and_swizzles(swizzle, box, coordinates, offset, run_on):
    size = 2 * int(np.prod(box))
    image = run(
        _load(coordinates, size, offset),
        TENSOR,
        tensor_map=_map(box, swizzle=swizzle),
        run_on=run_on,
        **OPTIONS,
    )
    assert (_unswizzled(image, 16 << swizzle, offset, size) == _box_of(coordinates, box)).all()


def test_a_load_can_skip_rows(run_on):
    box, steps = (8, 7, 1), (1, 3, 1)
    image = run(_load((8, 1, 0), 48), TENSOR, tensor_map=_map(box, steps=steps), run_on=run_on, **OPTIONS)
    assert (image.view(np.uint16).ravel()[:24] == _box_of((8, 1, 0), box, steps)).all()


def test_a_load_of_tf32_rounds_to_nearest_even(run_on):
    bits = np.array([[0x3F801000, 0x3F803000, 0x3F801001, 0xBF800FFF]], np.uint32)
    tensor_map = _map((4,), extents=(4,), strides=(), steps=(1,), data_type=11)
    image = run(_load((0,), 16), bits, tensor_map=tensor_map, run_on=run_on, **OPTIONS)
    assert image[0].tolist() == [0x3F800000, 0x3F804000, 0x3F802000, 0xBF800000]


@pytest.mark.parametrize(("data_type", "packed"), [(14, 8), (15, 12)])
def test_a_load_pads_narrow_elements_and_counts_the_bytes_that_it_read(data_type, packed):
    content = np.arange(8 * packed, dtype=np.uint8)[None]
    tensor_map = _map((128,), extents=(128,), strides=(), steps=(1,), data_type=data_type)
    image = run(_load((0,), content.size), content, tensor_map=tensor_map, **OPTIONS).view(np.uint8)
    assert (image[:8, :packed] == content.reshape(8, packed)).all()


STORE = f"""{FIRST_THREAD} {MAP} {MY_BYTES} ld.global.v4.b32 {{%r0,%r1,%r2,%r3}}, [%in];
    st.shared.v4.b32 [%r9], {{%r0,%r1,%r2,%r3}}; fence.proxy.async; bar.sync 0;
    @%p3 cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%rd7, {{40, 15, 1}}], [%shared];
    @%p3 cp.async.bulk.commit_group; @%p3 cp.async.bulk.wait_group.read 0; /* again */ bar.sync 0;
    st.shared.b32 [%r9], 0;"""
IMAGE = np.arange(1, 513, dtype=np.uint16).reshape(64, 8)
STORING = {
    "words": 38,
    "threads": 64,
    "tensor_map": _map((64, 8, 1), of_output=True, swizzle=3, extents=(72, 20, 3)),
}


def test_a_store_unswizzles_and_stops_at_the_tensor_s_edges(run_on):
    stored = run(STORE, IMAGE, run_on=run_on, **STORING).view(np.uint16).ravel()[: TENSOR.size]
    expected = np.zeros_like(TENSOR)
    expected[1, 15:, 40:72] = _unswizzled(IMAGE, 128, 0, 1024).reshape(8, 64)[:5, :32]
    assert (stored == expected.ravel()).all()


def test_the_thread_that_issues_a_store_may_be_the_one_to_fence():
    body = edited(STORE, "fence.proxy.async; bar.sync 0;", "bar.sync 0; @%p3 fence.proxy.async;")
    assert (run(body, IMAGE, **STORING) == run(STORE, IMAGE, **STORING)).all()


@pytest.mark.parametrize(
    ("old", "new", "words", "against"),
    [
        ("fence.proxy.async;", "", "with no fence.proxy.async", "st.shared"),
        ("fence.proxy.async;", "fence.proxy.async.global;", "with no fence.proxy.async", "st.shared"),
        ("fence.proxy.async; bar.sync 0;", "fence.proxy.async;", "with no barrier in between", "st.shared"),
        (
            "wait_group.read 0",
            "wait_group.read 1",
            "while a bulk copy may still read it",
            "cp.async.bulk.tensor",
        ),
        (
            "@%p3 cp.async.bulk.commit_group;",
            "",
            "while a bulk copy may still read it",
            "cp.async.bulk.tensor",
        ),
        ("/* again */ bar.sync 0;", "", "while a bulk copy may still read it", "cp.async.bulk.tensor"),
        (
            "@%p3 cp.async.bulk.wait_group",
            "exit; cp.async.bulk.wait_group",
            "exits while",
            "cp.async.bulk.tensor",
        ),
    ],
)
def test_a_store_that_is_not_ordered_is_a_race(old, new, words, against):
    failure = failure_of(edited(STORE, old, new), IMAGE, **STORING)
    assert (failure.kind, words in failure.headline, against in failure.details["against"]) == (
        "race",
        True,
        True,
    )


def test_a_block_that_uses_tensor_memory_may_exit_during_its_store():
    allocation = """setp.lt.u32 %p0, %t, 32;
        @%p0 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%shared+2048], 32;
        @%p0 tcgen05.dealloc.cta_group::1.sync.aligned.b32 0, 32;"""
    body = allocation + STORE[: STORE.index("@%p3 cp.async.bulk.wait_group")]
    assert run(body, IMAGE, **STORING).any()


LOAD = _load((0, 0, 0), 128)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (wait_for(BARRIER), "", "race: byte 0 of shared memory is read before the copy that fills it"),
        ("], 128;", "], 144;", "timeout: deadlock: wrong transaction bytes"),
        ("], 128;", "], 64;", "timeout: deadlock: wrong transaction bytes"),
        (
            "fence.proxy.async;",
            "@%p3 st.shared.b8 [%shared+5], 0;",
            "race: byte 5 of shared memory is written by asynch",
        ),
        ("{0, 0, 0}", "{4, 0, 0}", "fault: a TMA copy starts at element 4"),
        ("[%shared+0]", "[%shared+16]", "fault: byte 16 of shared memory is not aligned to 128"),
        ("[%shared+0]", "[%shared+4096]", "out_of_bounds: an access at byte 4,208 of shared memory"),
        (MAP, "mov.u64 %rd7, %base;", "fault: a TMA copy takes something for a descriptor"),
        (f"@%p3 mbarrier.init.shared.b64 [{BARRIER}], 1;", "", "is used before it is initialised"),
    ],
)
def test_a_wrong_load_is_reported(old, new, words):
    assert words in str(failure_of(edited(LOAD, old, new), TENSOR, tensor_map=_map((8, 8, 1)), **OPTIONS))


def test_wrong_transaction_bytes_are_given_beside_the_right_ones():
    failure = failure_of(edited(LOAD, "], 128;", "], 144;"), TENSOR, tensor_map=_map((8, 8, 1)), **OPTIONS)
    assert (
        "expects 144 bytes where copies bring 128; the last was @%p3 cp.async.bulk"
        in failure.details["waiting"]
    )


def test_a_descriptor_that_spans_more_than_its_operand_reads_out_of_bounds():
    failure = failure_of(
        _load((0, 0, 3), 128), TENSOR, tensor_map=_map((8, 8, 1), extents=(75, 20, 4)), **OPTIONS
    )
    assert "past the end of in" in failure.headline


@pytest.mark.parametrize(
    "changes",
    [
        {"strides": (168, 3200)},
        {"box": (4, 8, 1)},
        {"box": (32, 8, 1), "swizzle": 1},
        {"extents": (0, 20, 3)},
    ],
)
def test_a_descriptor_that_the_driver_rejects_fails(changes, run_on):
    tensor_map = _map(**{"box": (8, 8, 1)} | changes)
    assert (
        "the driver rejects"
        in failure_of(LOAD, TENSOR, tensor_map=tensor_map, run_on=run_on, **OPTIONS).headline
    )


def test_a_mode_of_a_descriptor_that_is_not_implemented_is_refused():
    with pytest.raises(CannotRun, match="fills with NaN"):
        run(LOAD, TENSOR, tensor_map=_map((8, 8, 1), fill=1, data_type=6), **OPTIONS)


MULTICAST = f"""{FIRST_THREAD} {MAP} @%p3 mbarrier.init.shared.b64 [{BARRIER}], 1;
    fence.mbarrier_init.release.cluster;
    barrier.cluster.arrive.relaxed; barrier.cluster.wait;
    @%p3 mbarrier.arrive.expect_tx.shared.b64 _, [{BARRIER}], 256;
    mov.u32 %r4, %cluster_ctarank; and.b32 %r5, %r4, 1; shl.b32 %r6, 5, %r5; cvt.u16.u32 %h0, %r6;
    shr.u32 %r6, %r4, 1; mad.lo.u32 %r6, %r6, 128, %shared; shl.b32 %r4, %r4, 3;
    @%p3 cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
        [%r6], [%rd7, {{%r4, 0, 0}}], [{BARRIER}], %h0;
    {wait_for(BARRIER)} {COPY_OUT} barrier.cluster.arrive; barrier.cluster.wait;"""
MULTICASTING = OPTIONS | {"threads": 16, "blocks": 4, "cluster": 4, "tensor_map": _map((8, 8, 1))}


def test_a_multicast_reaches_the_blocks_of_its_mask(run_on):
    halves = run(MULTICAST, TENSOR, run_on=run_on, **MULTICASTING).view(np.uint16).reshape(4, 2, 64)
    for rank, half in np.ndindex(4, 2):
        assert (halves[rank, half] == _box_of((8 * (rank % 2 + 2 * half), 0, 0), (8, 8, 1))).all()


def test_a_copy_beyond_the_expected_bytes_is_reported():
    failure = failure_of(edited(MULTICAST, "], 256;", "], 128;"), TENSOR, **MULTICASTING)
    assert failure.headline.startswith("wrong transaction bytes")


def test_plain_bytes_go_in_and_out(run_on):
    body = f"""{into_shared(1024)} @%p3 cp.async.bulk.global.shared::cta.bulk_group [%first], [%shared], 1024;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    assert (run(body, IMAGE, words=8, run_on=run_on).view(np.uint16).ravel() == IMAGE.ravel()).all()
