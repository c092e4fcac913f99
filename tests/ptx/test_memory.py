import numpy as np
import pytest

from conformance.verdict import Failure
from tests.ptx.harness import run

WORDS = np.arange(1, 129, dtype=np.uint32).reshape(32, 4)
MY_SLOT = "mad.lo.u32 %r9, %t, 16, %shared;"
COPY_SLOT_OUT = "ld.shared.v4.b32 {%r0,%r1,%r2,%r3}, [%r9]; st.global.v4.b32 [%out], {%r0,%r1,%r2,%r3};"


def test_vectors_keep_their_order_and_offsets_may_be_negative(run_on):
    body = """add.s64 %rd0, %in, 24; ld.global.nc.v4.b32 {%r0,%r1,%r2,%r3}, [%rd0+-24];
              st.global.v4.b32 [%out], {%r3,%r2,%r1,%r0};"""
    assert (run(body, WORDS, words=4, run_on=run_on) == WORDS[:, ::-1]).all()


@pytest.mark.parametrize(("type_name", "expected"), [("s8", 0xFFFFFF80), ("u8", 0x80), ("s16", 0x1280)])
def test_a_narrow_load_extends_by_its_type(type_name, expected, run_on):
    body = f"ld.global.{type_name} %r0, [%in]; st.global.b32 [%out], %r0;"
    assert (run(body, np.full((32, 4), 0x1280, np.uint32), run_on=run_on) == expected).all()


def test_mov_packs_and_unpacks_low_part_first(run_on):
    body = (
        "mov.b32 %r0, 0x11112222; mov.b32 {%h0,%h1}, %r0; mov.b32 %r0, {%h1,%h0}; st.global.b32 [%out], %r0;"
    )
    assert (run(body, run_on=run_on) == 0x22221111).all()


def test_generic_addresses_reach_local_and_shared_memory(run_on):
    body = f""".local .align 4 .b8 depot[8]; {MY_SLOT}
        mov.u64 %rd0, depot; cvta.local.u64 %rd1, %rd0;
        cvt.u64.u32 %rd2, %r9; cvta.shared.u64 %rd2, %rd2;
        st.local.b32 [%rd0], 100; st.shared.b32 [%r9], 200;
        setp.lt.u32 %p0, %t, 5; selp.b64 %rd3, %rd1, %rd2, %p0;
        ld.b32 %r0, [%rd3]; st.global.b32 [%out], %r0;"""
    assert run(body, run_on=run_on)[:, 0].tolist() == [100] * 5 + [200] * 27


def test_a_shared_address_has_32_bits(run_on):
    body = f"""{MY_SLOT} st.shared.b32 [%r9], 200; cvt.u64.u32 %rd2, %r9; add.u64 %rd2, %rd2, {2**61};
        ld.shared.b32 %r0, [%rd2]; st.global.b32 [%out], %r0;"""
    assert (run(body, run_on=run_on)[:, 0] == 200).all()


@pytest.mark.parametrize("source_bytes", [0, 4, 16])
def test_cp_async_fills_the_rest_with_zeros(source_bytes, run_on):
    body = f"""{MY_SLOT} mov.u32 %r8, {source_bytes};
        cp.async.cg.shared.global [%r9], [%in], 16, %r8; cp.async.wait_all; {COPY_SLOT_OUT}"""
    assert (run(body, WORDS, words=4, run_on=run_on) == WORDS * (np.arange(4) < source_bytes // 4)).all()


def test_cp_async_of_no_bytes_reads_nothing():
    body = f"{MY_SLOT} cp.async.cg.shared.global [%r9], [%in+4096], 16, 0; cp.async.wait_all; {COPY_SLOT_OUT}"
    assert not run(body, WORDS, words=4).any()


def test_atomics_take_turns(run_on):
    body = "atom.global.add.u32 %r0, [%first], 2; st.global.b32 [%out+4], %r0;"
    output = run(body, words=2, blocks=3, run_on=run_on)
    assert output[0, 0] == 192
    assert sorted(output[:, 1]) == list(range(0, 192, 2))


def test_compare_and_swap_has_one_winner(run_on):
    body = "add.u32 %r1, %t, 1; atom.global.cas.b32 %r0, [%first], 0, %r1; st.global.b32 [%out+4], %r0;"
    output = run(body, words=2, run_on=run_on)
    assert (output[:, 1] == 0).nonzero()[0].tolist() == [output[0, 0] - 1]


def test_a_reduction_adds_floats(run_on):
    assert run("red.global.add.f32 [%first], 0f3F000000;", run_on=run_on).view(np.float32)[0, 0] == 16


@pytest.mark.parametrize(
    ("body", "kind", "words", "thread"),
    [
        ("ld.global.b32 %r0, [%in+16];", "out_of_bounds", "0 bytes past the end of in", 31),
        ("ld.global.b32 %r0, [%in+-4];", "out_of_bounds", "4 bytes before in", 0),
        ("st.global.b32 [%in], 0;", "out_of_bounds", "of in (an input)", 0),
        ("st.global.b8 [%out+4], 0;", "out_of_bounds", "past the end of out", 31),
        ("ld.global.b64 %rd0, [%in+4];", "fault", "misaligned read of 8 bytes", 0),
        ("st.shared.b32 [%shared+4096], 0;", "out_of_bounds", "shared memory, which has 4,096", 0),
        ("cp.async.cg.shared.global [%shared], [%in+16], 16;", "out_of_bounds", "past the end of in", 31),
    ],
)
def test_a_bad_access_names_its_instruction_thread_and_operand(body, kind, words, thread):
    with pytest.raises(Failure) as caught:
        run(body)
    assert (caught.value.kind, caught.value.details["instruction"]) == (kind, body.rstrip(";"))
    assert words in caught.value.headline
    assert caught.value.details["in"] == f"block (0, 0, 0), thread ({thread}, 0, 0)"


def _two_groups(pending):
    return f"""{MY_SLOT} cp.async.cg.shared.global [%r9], [%in], 16; cp.async.commit_group;
        cp.async.cg.shared.global [%r9+512], [%in], 16; cp.async.commit_group;
        cp.async.wait_group {pending}; {COPY_SLOT_OUT}"""


def test_waiting_for_all_but_the_last_group_delivers_the_first(run_on):
    assert (run(_two_groups(pending=1), WORDS, words=4, run_on=run_on) == WORDS).all()


def test_a_wait_that_is_off_by_one_is_a_race():
    with pytest.raises(Failure, match=r"race: .* read before the wait"):
        run(_two_groups(pending=2), WORDS, words=4)


WRITE_MINE = "mad.lo.u32 %r9, %t, 4, %shared; st.shared.b32 [%r9], %t;"
READ_OTHER_WARP = """xor.b32 %r8, %t, 32; mad.lo.u32 %r8, %r8, 4, %shared;
    ld.shared.b32 %r0, [%r8]; st.global.b32 [%out], %r0;"""


def test_a_barrier_orders_warps(run_on):
    output = run(f"{WRITE_MINE} bar.sync 0; {READ_OTHER_WARP}", threads=64, run_on=run_on)
    assert (output[:, 0] == np.arange(64) ^ 32).all()


@pytest.mark.parametrize(
    "body",
    [
        WRITE_MINE + READ_OTHER_WARP,
        READ_OTHER_WARP + WRITE_MINE,
        f"{WRITE_MINE} bar.warp.sync -1; {READ_OTHER_WARP}",
        "st.shared.b32 [%shared], %t;",
    ],
    ids=["read after write", "write after read", "only a warp's barrier", "write after write"],
)
def test_warps_race_without_a_barrier(body):
    with pytest.raises(Failure, match=r"race: .* no barrier in between") as caught:
        run(body, threads=64)
    assert "st.shared.b32" in caught.value.details["against"] + caught.value.details["instruction"]


def test_neighbouring_bytes_and_other_blocks_do_not_race():
    body = """mov.u32 %r0, %tid.x; and.b32 %r1, %r0, 31; shr.u32 %r2, %r0, 5; mad.lo.u32 %r1, %r1, 2, %r2;
        add.u32 %r1, %r1, %shared; st.shared.b8 [%r1], %t; ld.shared.u8 %r0, [%r1];
        st.global.b32 [%out], %r0;"""
    assert (run(body, threads=64, blocks=2)[:, 0] == np.arange(128)).all()
