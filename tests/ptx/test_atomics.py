"""Atomic operations: their results in each space, their races, and the order that they give."""

import numpy as np
import pytest

from conformance.execution.ptx import executor
from tests.ptx.harness import FIRST_THREAD, edited, failure_of, run
from tests.ptx.test_barriers import CLUSTER_SYNC
from tests.ptx.test_schedules import erratic

CLEAR = f"{FIRST_THREAD} @%p3 st.shared.v2.b32 [%shared], {{0, 0}}; /* cleared */ bar.sync 0;"
REPORT = "/* done */ bar.sync 0; ld.shared.b32 %r1, [%shared]; st.global.b32 [%out], %r1;"
COUNT = f"{CLEAR} atom.shared.add.u32 %r0, [%shared], 1; st.global.b32 [%out+4], %r0; {REPORT}"


def test_each_block_counts_in_its_own_shared_memory(run_on):
    output = run(COUNT, words=2, threads=96, blocks=2, run_on=run_on)
    assert (output[:, 0] == 96).all()
    assert (np.sort(output[:, 1].reshape(2, 96)) == np.arange(96)).all()


# With many addresses, all take each turn together. With few, each address is worked off alone.
@pytest.mark.parametrize("addresses", [1, 50])
@pytest.mark.parametrize(
    ("operation", "after"),
    [
        ("inc.u32 %r0, [%rd0], 4", lambda turns: turns % 5),
        ("dec.u32 %r0, [%rd0], 4", lambda turns: -turns % 5),
        ("exch.b32 %r0, [%rd0], 9", lambda turns: 9 * (turns > 0)),
        ("cas.b32 %r0, [%rd0], 0, -2", lambda turns: (2**32 - 2) * (turns > 0)),
        ("min.s32 %r0, [%rd0], -2", lambda turns: (2**32 - 2) * (turns > 0)),
        ("xor.b32 %r0, [%rd0], 6", lambda turns: turns % 2 * 6),
        ("add.f32 %r0, [%rd0], 0f3F800000", lambda turns: turns.astype(np.float32).view(np.uint32)),
    ],
)
def test_each_thread_sees_the_turns_before_its_own(operation, after, addresses, run_on):
    body = f"""rem.u32 %r1, %t, {addresses}; mad.wide.u32 %rd0, %r1, 8, %first;
        atom.global.{operation}; st.global.b32 [%out+4], %r0;"""
    output = run(body, words=2, threads=128, run_on=run_on)
    for address in range(addresses):
        seen = output[address::addresses, 1]
        states = after(np.arange(len(seen) + 1))
        assert (sorted(seen), output[address, 0]) == (sorted(states[:-1]), states[-1])


def test_a_large_grid_adds_to_one_address_in_time():
    assert run("red.global.add.f32 [%first], 0f3F800000;", threads=1024, blocks=128).view("f4")[0] == 2**17


def test_only_global_memory_flushes_subnormal_sums(run_on):
    body = f"""{CLEAR} red.shared.add.f32 [%shared], 0f00000001; red.global.add.f32 [%first+4], 0f00000001;
        {REPORT}"""
    assert run(body, words=2, run_on=run_on)[0].tolist() == [32, 0]


def test_a_sum_that_becomes_subnormal_is_flushed(run_on):
    body = f"""{FIRST_THREAD} @%p3 st.global.b32 [%first], 0x00800001; bar.sync 0;
        setp.lt.u32 %p0, %t, 2; @%p0 red.global.add.f32 [%first], 0f80800000;"""
    assert run(body, run_on=run_on)[0, 0] == 0x80800000


def test_pairs_and_vectors_are_added_by_element(run_on):
    body = """mov.b32 %r0, 0x40003C00; atom.add.noftz.f16x2 %r1, [%first+16], %r0;
        mov.b32 %r1, 0f3F800000; mov.b32 %r2, 0f40000000;
        atom.global.add.v4.f32 {%r4,%r5,%r6,%r7}, [%first], {%r1,%r2,%r2,%r1};"""
    output = run(body, words=8, run_on=run_on)[0]
    assert output[:4].view(np.float32).tolist() == [32, 64, 64, 32]
    assert output[4:5].view(np.float16).tolist() == [32, 64]


def test_a_generic_address_picks_the_space(run_on):
    body = f"""{CLEAR} cvt.u64.u32 %rd0, %shared; cvta.shared.u64 %rd0, %rd0; add.u64 %rd1, %first, 4;
        setp.lt.u32 %p0, %t, 5; selp.b64 %rd0, %rd0, %rd1, %p0; atom.add.relaxed.gpu.u32 %r0, [%rd0], 1;
        {REPORT}"""
    assert run(body, words=2, run_on=run_on)[0].tolist() == [5, 27]


IN_CLUSTER = f"""{CLEAR} {CLUSTER_SYNC} mapa.shared::cluster.u32 %r2, %shared, 0;
    red.shared::cluster.add.u32 [%r2], 1; /* last */ {CLUSTER_SYNC} {REPORT}"""


def test_a_block_adds_in_the_memory_of_another(run_on):
    assert run(IN_CLUSTER, blocks=2, cluster=2, run_on=run_on)[::32, 0].tolist() == [64, 0]


def test_another_blocks_atomic_races_with_a_read():
    assert failure_of(edited(IN_CLUSTER, f"/* last */ {CLUSTER_SYNC}"), blocks=2, cluster=2).kind == "race"


ADD = "red.shared.add.u32 [%shared], 1;"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (edited(COUNT, "/* cleared */ bar.sync 0;"), "atomically updated by one warp and written by another"),
        (edited(COUNT, "/* done */ bar.sync 0;"), "read by one warp and written by another"),
        (f"ld.shared.u8 %r0, [%shared+3]; {ADD}", "atomically updated by one warp and read by another"),
        (f"{ADD} {FIRST_THREAD} @%p3 st.shared.b64 [%shared], 0;", "written by one warp and written by"),
        (
            f"ld.relaxed.cta.shared.b32 %r0, [%shared]; {FIRST_THREAD} @%p3 st.shared.b32 [%shared], 0;",
            "written by one warp and read by another",
        ),
        (
            f"""{ADD} bar.sync 0; {FIRST_THREAD}
            @%p3 cp.async.bulk.global.shared::cta.bulk_group [%first], [%shared], 16;""",
            "no fence.proxy.async",
        ),
    ],
    ids=["after a write", "before a read", "after a read", "before a write", "only a load", "before TMA"],
)
def test_an_atomic_races_with_a_plain_access(body, words):
    failure = failure_of(body, words=2, threads=64)
    assert failure.kind == "race"
    assert words in failure.headline


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("red.shared.add.u32 [%shared+4096], 1;", "out_of_bounds", "shared memory, which has 4,096"),
        ("red.shared.add.u64 [%shared+4], 1;", "fault", "misaligned write of 8 bytes"),
        ("red.add.u32 [%in], 1;", "out_of_bounds", "of in (an input)"),
        (
            ".local .b32 mine; cvta.local.u64 %rd0, mine; red.add.u32 [%rd0], 1;",
            "fault",
            "neither global nor shared",
        ),
    ],
)
def test_a_bad_atomic_is_reported(body, kind, words):
    failure = failure_of(body)
    assert failure.kind == kind
    assert words in failure.headline


def _handover(signal, wait):
    """The second warp writes a value and raises a flag, and the first waits for that and reads the value."""
    return f"""{CLEAR} setp.lt.u32 %p0, %t, 32; @%p0 bra receive;
        st.shared.b32 [%shared+4], 7; bar.warp.sync -1; {signal} bra end;
        receive: {wait} setp.eq.u32 %p1, %r0, 0; @%p1 bra receive; /* seen */
        ld.shared.b32 %r0, [%shared+4]; st.global.b32 [%out], %r0; end:"""


BY_ORDERS = _handover("st.release.cta.shared.b32 [%shared], 1;", "ld.acquire.cta.shared.b32 %r0, [%shared];")
BY_FENCES = _handover(f"membar.cta; {ADD}", "atom.shared.or.b32 %r0, [%shared], 0;").replace(
    "/* seen */", "fence.sc.cta;"
)


@pytest.mark.parametrize("body", [BY_ORDERS, BY_FENCES], ids=["release and acquire", "fences"])
def test_a_flag_hands_over_a_value(body, run_on):
    assert (run(body, threads=64, run_on=run_on)[:32] == 7).all()


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [
        (BY_ORDERS, "st.release", "st.relaxed"),
        (BY_ORDERS, "ld.acquire", "ld.relaxed"),
        (BY_FENCES, "membar.cta;", ""),
        (BY_FENCES, "fence.sc.cta;", ""),
    ],
    ids=["no release", "no acquire", "no fence before", "no fence after"],
)
def test_a_flag_orders_nothing_unless_both_sides_do_their_part(body, old, new, monkeypatch):
    for seed in range(3):
        monkeypatch.setattr(executor, "Scheduler", erratic(seed))
        assert (run(body, threads=64)[:32] == 7).all()
        assert "race: byte 4 of shared memory" in str(failure_of(edited(body, old, new), threads=64))
