"""Named barriers, mbarriers and clusters. Each race is one edit away from a kernel that passes."""

import numpy as np
import pytest

from tests.ptx.harness import FIRST_THREAD, edited, failure_of, run, wait_for

THREAD = np.arange(64)
SLOT = "and.b32 %r8, %r31, 31; mad.lo.u32 %r8, %r8, 4, %shared;"
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"


def _pipeline(setup, acquire, publish, wait, release):
    """Warp 0 hands warp 1 four values in turn through one slot, and warp 1 sums them."""
    return f"""{FIRST_THREAD} {SLOT} {setup} mov.u32 %r0, 0; mov.u32 %r1, 0; setp.ge.u32 %p1, %t, 32;
        @%p1 bra consume;
        produce: and.b32 %r2, %r1, 1; xor.b32 %r2, %r2, 1; {acquire} add.u32 %r3, %t, %r1;
        st.shared.b32 [%r8], %r3;
            {publish} add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 4; @%p0 bra produce; exit;
        consume: and.b32 %r2, %r1, 1; {wait} ld.shared.b32 %r3, [%r8]; add.u32 %r0, %r0, %r3;
            {release} add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 4; @%p0 bra consume;
        st.global.b32 [%out], %r0;"""


FULL, EMPTY = "%shared+512", "%shared+520"
INITIALISE = f"@%p3 mbarrier.init.shared.b64 [{FULL}], 32; @%p3 mbarrier.init.shared.b64 [{EMPTY}], 32;"
PUBLISH, RELEASE = (f"mbarrier.arrive.shared.b64 _, [{each}];" for each in (FULL, EMPTY))
ACQUIRE, WAIT = wait_for(EMPTY, "%r2"), wait_for(FULL, "%r2")
BY_MBARRIERS = _pipeline(f"{INITIALISE} bar.sync 0;", ACQUIRE, PUBLISH, WAIT, RELEASE)
NAMED_ACQUIRE = "setp.gt.u32 %p2, %r1, 0; @%p2 bar.sync 2, 64;"
NAMED_RELEASE = "setp.lt.u32 %p2, %r1, 3; @%p2 bar.arrive 2, 64;"
BY_NAME = _pipeline(
    "mov.u32 %r9, 1;", NAMED_ACQUIRE, "bar.arrive %r9, 64;", "bar.sync %r9, 64;", NAMED_RELEASE
)
TEST_ONCE = f"mbarrier.test_wait.parity.shared.b64 %p2, [{FULL}], %r2;"
ONE_VALUE = edited(edited(BY_MBARRIERS, "%r1, 4", "%r1, 1"), ACQUIRE)
# By then the producer has long published, so a test would succeed in this schedule.
DELAY = wait_for(EMPTY, 1)
BY_POLLING = edited(BY_MBARRIERS, WAIT, f"poll: nanosleep.u32 1; {TEST_ONCE} @!%p2 bra poll;")


@pytest.mark.parametrize("body", [BY_MBARRIERS, BY_NAME, BY_POLLING], ids=["mbarriers", "named", "polling"])
def test_a_producer_hands_values_to_a_consumer(body, run_on):
    assert (run(body, threads=64, run_on=run_on)[32:, 0] == 4 * THREAD[:32] + 6).all()


@pytest.mark.parametrize(
    ("body", "old", "new", "words", "against"),
    [
        (ONE_VALUE, WAIT, "", "read by one warp and written by another", "st.shared"),
        (ONE_VALUE, WAIT, f"{DELAY} {TEST_ONCE}", "read by one warp and written by another", "st.shared"),
        (BY_MBARRIERS, WAIT, "", "may begin before phase", "mbarrier.arrive"),
        (BY_MBARRIERS, "bar.sync 0;", "", "before its initialisation is visible", "mbarrier.init"),
        (
            BY_MBARRIERS,
            PUBLISH,
            PUBLISH.replace("arrive", "arrive.relaxed.cta"),
            "written by another",
            "st.shared",
        ),
        (
            BY_MBARRIERS,
            WAIT,
            WAIT + RELEASE + "ld.shared.b32 %r3, [%r8]; exit;",
            "and read by another",
            "ld.shared",
        ),
        (BY_NAME, NAMED_ACQUIRE, "", "arrives at barrier 1 twice", "bar.arrive"),
        (BY_NAME, "%r9, 64", "%r9, 32", "barrier 1", "bar.arrive"),
    ],
    ids=[
        "no wait",
        "a test is no wait",
        "two phases behind",
        "init",
        "relaxed",
        "early release",
        "twice",
        "count",
    ],
)
def test_a_broken_pipeline_is_a_race(body, old, new, words, against):
    failure = failure_of(edited(body, old, new), threads=64, target="100" if "relaxed" in new else None)
    assert (failure.kind, words in failure.headline) == ("race", True), failure
    assert against in failure.details["against"]


@pytest.mark.parametrize("fence", ["fence.acq_rel.cta;", "fence.release.sync_restrict::shared::cta.cluster;"])
def test_a_fence_makes_a_relaxed_arrival_publish(fence):
    body = edited(BY_MBARRIERS, PUBLISH, fence + PUBLISH.replace("arrive", "arrive.relaxed.cta"))
    assert run(body, threads=64, target="100")[32, 0] == 6


def test_a_deadlock_says_who_waits_for_what():
    failure = failure_of(edited(BY_MBARRIERS, RELEASE), threads=64)
    assert str(failure) == "timeout: deadlock: an mbarrier waits for arrivals that never come"
    producer, consumer = failure.details["waiting"].splitlines()
    assert producer.startswith("warp 0 of block (0, 0, 0), at mbarrier.try_wait")
    assert "for phase 0 of the mbarrier at byte 520" in producer
    assert "for phase 1 of the mbarrier at byte 512" in consumer
    assert "0 of 32 arrivals" in consumer
    assert (
        "barrier 2, which has 32 of 64"
        in failure_of(edited(BY_NAME, NAMED_RELEASE), threads=64).details["waiting"]
    )


def test_a_waiter_that_a_barrier_may_overtake_is_a_race():
    body = f"""{FIRST_THREAD} {INITIALISE} bar.sync 0; setp.ge.u32 %p1, %t, 32; @%p1 bra late;
        {PUBLISH} {wait_for(FULL)} {PUBLISH} exit; late: {wait_for(FULL)}"""
    assert "which it would then miss" in failure_of(body, threads=64).headline


def test_an_arrival_returns_the_state_to_wait_with(run_on):
    body = f"""{FIRST_THREAD} {SLOT} @%p3 mbarrier.init.shared.b64 [{FULL}], 96; bar.sync 0;
        setp.lt.u32 %p1, %t, 32; @%p1 st.shared.b32 [%r8], %t; selp.u32 %r1, 2, 1, %p1;
        mbarrier.arrive.shared.b64 %rd0, [{FULL}], %r1;
        again: mbarrier.test_wait.shared.b64 %p0, [{FULL}], %rd0; @!%p0 bra again;
        ld.shared.b32 %r0, [%r8]; st.global.b32 [%out], %r0; bar.sync 0;
        @%p3 mbarrier.inval.shared.b64 [{FULL}];"""
    assert (run(body, threads=64, run_on=run_on)[:, 0] == THREAD % 32).all()


@pytest.mark.parametrize(
    "arrival", ["noinc.shared.b64 [FULL];", f"shared.b64 [FULL]; {PUBLISH}"], ids=["noinc", "inc"]
)
def test_an_mbarrier_can_wait_for_cp_async(arrival, run_on):
    copy = (
        f"cp.async.ca.shared.global [%r8], [%in], 4; cp.async.mbarrier.arrive.{arrival.replace('FULL', FULL)}"
    )
    body = f"""{FIRST_THREAD} {SLOT} {INITIALISE} bar.sync 0; setp.ge.u32 %p1, %t, 32; @%p1 bra consume;
        {copy}
        consume: {wait_for(FULL)} ld.shared.b32 %r0, [%r8]; st.global.b32 [%out], %r0;"""
    inputs = THREAD.astype(np.uint32)[:, None] + 5
    assert (run(body, inputs, threads=64, run_on=run_on)[:, 0] == THREAD % 32 + 5).all()
    unpublished = edited(body, copy, copy.split("cp.async.mbarrier")[0] + PUBLISH)
    assert "before the wait for the cp.async" in failure_of(unpublished, inputs, threads=64).headline


def test_the_special_registers_of_clusters(run_on):
    names = [
        "cluster_ctarank",
        "cluster_nctarank",
        "cluster_ctaid.x",
        "clusterid.x",
        "nclusterid.x",
        "cluster_nctaid.x",
    ]
    body = "".join(
        f"mov.u32 %r0, %{name}; st.global.b32 [%out+{4 * index}], %r0;" for index, name in enumerate(names)
    )
    body += """st.global.b32 [%out+24], %shared; mapa.shared::cluster.u32 %r0, %shared, 1;
        st.global.b32 [%out+28], %r0;"""
    rows = run(body, words=8, threads=1, blocks=6, cluster=2, run_on=run_on)
    assert rows.tolist() == [
        [b % 2, 2, b % 2, b // 2, 3, 2, b % 2 << 24 | 1024, 1 << 24 | 1024] for b in range(6)
    ]


PEER = f"""{FIRST_THREAD} {SLOT} mov.u32 %r9, %cluster_ctarank; xor.b32 %r9, %r9, 1;
    mapa.shared::cluster.u32 %r7, %r8, %r9;"""
READ_PEER = f"""{PEER} st.shared.b32 [%r8], %t; {CLUSTER_SYNC}
    ld.shared::cluster.b32 %r0, [%r7]; st.global.b32 [%out], %r0; /* last */ {CLUSTER_SYNC}"""
TELL = "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r6+512];"
WRITE_PEER = f"""{PEER} {INITIALISE} fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed;
    barrier.cluster.wait;
    cvt.u64.u32 %rd0, %r8; cvta.shared.u64 %rd0, %rd0; mapa.u64 %rd0, %rd0, %r9; st.b32 [%rd0], %t;
    mapa.shared::cluster.u32 %r6, %shared, %r9;
    {TELL} {wait_for(FULL).replace("parity", "parity.acquire.cluster")}
    ld.shared.b32 %r0, [%r8]; st.global.b32 [%out], %r0;"""


@pytest.mark.parametrize("body", [READ_PEER, WRITE_PEER], ids=["read", "write"])
@pytest.mark.parametrize("launches", [1, 2])
def test_blocks_of_a_cluster_reach_each_other_s_memory(body, launches, run_on):
    assert (
        run(body, blocks=4, cluster=2, launches=launches, run_on=run_on)[:, 0] == np.arange(128) ^ 32
    ).all()


@pytest.mark.parametrize(
    ("body", "old", "new", "words"),
    [
        (READ_PEER, f"/* last */ {CLUSTER_SYNC}", "", "exits while its memory may still be in use"),
        (
            READ_PEER,
            "ld.shared::cluster",
            "setp.eq.u32 %p0, %r9, 0; @%p0 exit; ld.shared::cluster",
            "has exited",
        ),
        (READ_PEER, "arrive;", "arrive.relaxed;", "with no barrier in between"),
        (READ_PEER, "%r9, %r9, 1", "%r9, %r9, 2", "rank 2, in a cluster of 2"),
        (READ_PEER, "ld.shared::cluster", "ld.shared", "in the block of rank 1"),
        (WRITE_PEER, "fence.mbarrier_init.release.cluster;", "", "before its initialisation is visible"),
        (WRITE_PEER, "barrier.cluster.wait;", "", "before that block is known to have started"),
        (WRITE_PEER, ".release.cluster.shared", ".shared", "with no barrier in between"),
    ],
    ids=[
        "exit",
        "exited",
        "relaxed",
        "rank",
        "space",
        "init",
        "not started",
        "a block's scope publishes no write",
    ],
)
def test_a_wrong_use_of_another_block_is_reported(body, old, new, words):
    assert words in failure_of(edited(body, old, new), blocks=2, cluster=2).headline


TAKE_OVER = f"""{FIRST_THREAD} @%p3 mbarrier.init.shared.b64 [{FULL}], 1; mov.u32 %r0, %ctaid.x;
    mov.u32 %r2, 0;
    work: add.u32 %r1, %t, 1; mad.wide.u32 %rd0, %r0, 4, %first; red.global.add.u32 [%rd0], %r1;
    mbarrier.arrive.expect_tx.shared.b64 _, [{FULL}], 16;
    clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [%shared], [{FULL}];
    {wait_for(FULL, "%r2")} xor.b32 %r2, %r2, 1; .reg .b128 answer; ld.shared.b128 answer, [%shared];
    fence.proxy.async;
    clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p0, answer;
    @%p0 clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %r0, answer; @%p0 bra work;"""


def test_running_blocks_take_over_those_that_have_not_started():
    assert run(TAKE_OVER, threads=1, blocks=10)[:, 0].tolist() == [1, 2] * 5
    assert run(TAKE_OVER, threads=1, blocks=10, launches=2)[:, 0].tolist() == list(range(1, 11))
    unawaited = edited(TAKE_OVER, wait_for(FULL, "%r2"))
    assert "before the copy that fills it" in failure_of(unawaited, threads=1, blocks=10).headline


def test_bytes_that_a_thread_completes_publish_only_what_it_has_fenced(run_on):
    publish = f"""mbarrier.arrive.expect_tx.relaxed.cta.shared.b64 _, [{FULL}], 4;
        fence.proxy.async; mbarrier.complete_tx.relaxed.cta.shared.b64 [{FULL}], 4;"""
    body = edited(ONE_VALUE, PUBLISH, publish)
    assert (run(body, threads=64, target="100", run_on=run_on)[32:, 0] == THREAD[:32]).all()
    assert failure_of(edited(body, "fence.proxy.async;"), threads=64, target="100").kind == "race"


def test_a_write_over_an_mbarrier_is_a_fault():
    body = edited(BY_MBARRIERS, "bar.sync 0;", f"@%p3 st.shared.b8 [{FULL}], 0; bar.sync 0;")
    assert "has been overwritten" in failure_of(body, threads=64).headline
