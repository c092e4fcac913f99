"""Branches, barriers, shuffles, scopes, and what the scheduler makes of kernels that never end."""

import numpy as np
import pytest

from conformance.verdict import CannotRun, Failure
from tests.ptx.harness import edited, failure_of, run, store_all

LANE = np.arange(32)
STORE = "st.global.b32 [%out], %r0;"


def test_each_thread_loops_its_own_number_of_times(run_on):
    body = f"""mov.u32 %r0, 0; mov.u32 %r1, %t;
        again: add.u32 %r0, %r0, %r1; sub.s32 %r1, %r1, 1; setp.gt.s32 %p0, %r1, 0; @%p0 bra again;
        {STORE}"""
    assert run(body, threads=40, run_on=run_on)[:, 0].tolist() == [t * (t + 1) // 2 for t in range(40)]


def test_an_inner_scope_shadows_registers_and_labels(run_on):
    body = f"""setp.eq.u32 %p1, %t, 3; mov.u32 %r0, 0;
        {{ .reg .pred %p1; setp.ne.u32 %p1, %t, 3; @%p1 bra over; add.u32 %r0, %r0, 10; over: }}
        @!%p1 bra over; add.u32 %r0, %r0, 1; /* a comment; with a semicolon */ over: {STORE}"""
    assert (run(body, run_on=run_on)[:, 0] == 11 * (LANE == 3)).all()


@pytest.mark.parametrize(
    ("arguments", "source"),
    [
        ("up.b32 %r0|%p0, %t, 3, 0", np.where(LANE >= 3, LANE - 3, -1)),
        ("down.b32 %r0|%p0, %t, 3, 31", np.where(LANE < 29, LANE + 3, -1)),
        ("down.b32 %r0|%p0, %t, 3, 0x181F", np.where(LANE % 8 < 5, LANE + 3, -1)),
        ("bfly.b32 %r0|%p0, %t, 5, 31", LANE ^ 5),
        ("idx.b32 %r0|%p0, %t, 7, 31", LANE * 0 + 7),
        ("idx.b32 %r0|%p0, %t, 6, 0x1C1F", LANE // 4 * 4 + 2),
    ],
)
def test_shuffles(arguments, source, run_on):
    body = f"shfl.sync.{arguments}, -1; selp.b32 %r1, 1, 0, %p0; st.global.v2.b32 [%out], {{%r0, %r1}};"
    values, in_range = run(body, words=2, run_on=run_on).T
    assert (in_range == (source >= 0)).all()
    assert (values == np.where(source >= 0, source, LANE)).all()


def test_a_shuffle_waits_for_the_lanes_of_its_mask_alone(run_on):
    body = f"""mov.u32 %r0, 99; setp.ge.u32 %p0, %t, 16; @%p0 bra done;
        shfl.sync.bfly.b32 %r0, %t, 1, 31, 0xFFFF; done: bar.sync 0; {STORE}"""
    assert (run(body, run_on=run_on)[:, 0] == np.where(LANE < 16, LANE ^ 1, 99)).all()


def test_reducing_barriers_count_within_each_block(run_on):
    body = """setp.lt.u32 %p0, %t, 70; bar.red.popc.u32 %r0, 0, %p0; bar.red.and.pred %p1, 0, %p0;
        selp.b32 %r1, 1, 0, %p1; st.global.v2.b32 [%out], {%r0, %r1};"""
    assert run(body, words=2, threads=64, blocks=2, run_on=run_on)[::64].tolist() == [[64, 1], [6, 0]]


def test_a_barrier_does_not_wait_for_warps_that_have_exited(run_on):
    body = f"setp.ge.u32 %p0, %t, 32; @%p0 exit; bar.sync 0; mov.u32 %r0, 1; {STORE}"
    assert run(body, threads=64, run_on=run_on)[:, 0].tolist() == [1] * 32 + [0] * 32


@pytest.mark.parametrize(("launches", "seen"), [(1, [0, 0, 0, 0]), (2, [0, 7, 0, 7])])
def test_a_second_launch_puts_neighbouring_blocks_out_of_step(launches, seen):
    body = "ld.global.b32 %r0, [%first]; st.global.b32 [%out+4], %r0; st.global.b32 [%first], 7;"
    assert run(body, words=2, threads=1, blocks=4, launches=launches)[:, 1].tolist() == seen


@pytest.mark.parametrize("launches", [1, 2])
def test_a_spinning_block_lets_later_blocks_run(run_on, launches):
    body = """mov.u32 %r1, %ctaid.x; sub.u32 %r1, 3, %r1;
        spin: ld.acquire.gpu.global.b32 %r0, [%first]; setp.ne.u32 %p0, %r0, %r1; @%p0 bra spin;
        add.u32 %r0, %r0, 1; st.global.b32 [%out+4], %r0; st.release.gpu.global.b32 [%first], %r0;"""
    turns = run(body, words=2, threads=1, blocks=4, run_on=run_on, launches=launches)[:, 1]
    assert turns.tolist() == [4, 3, 2, 1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("again: add.u32 %r0, %r0, 1; bra again;", "timeout: the kernel did not end within 0.2 s"),
        (
            "spin: ld.volatile.global.b32 %r0, [%first]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;",
            "timeout: deadlock: threads poll",
        ),
        (
            "setp.lt.u32 %p0, %t, 32; @%p0 bra other; bar.sync 0; exit; other: bar.sync 1;",
            "timeout: deadlock: a barrier",
        ),
        (
            "setp.lt.u32 %p0, %t, 3; @%p0 bra other; bar.warp.sync -1; other: bar.sync 0;",
            "timeout: deadlock: a warp instruction",
        ),
        ("shfl.sync.idx.b32 %r0, %t, 0, 31, 1;", "fault: a lane is missing from its own member mask"),
        ("trap;", "fault: the kernel trapped"),
    ],
)
def test_a_kernel_that_goes_wrong_is_reported(body, message):
    with pytest.raises(Failure, match=message) as caught:
        run(body, threads=64, timeout=0.2)
    assert caught.value.details["instruction"] in body


@pytest.mark.parametrize(
    "statement",
    [
        "vabsdiff4.u32.u32.u32 %r0, %r1, %r2, %r3",
        "add.sat.s32 %r0, %r1, %r2",
        "prmt.b32.f4e %r0, %r1, %r2, %r3",
        "bar.red.popc.u32 %r0, 0, 32, %p0",
        "mov.u32 %r0, %envreg1",
        "setp.eq.u32 %p0|%p1, %r0, %r1",
    ],
)
def test_what_is_not_implemented_in_full_is_refused_even_if_never_reached(statement):
    with pytest.raises(CannotRun) as caught:
        run(f"bra over; {statement}; over:")
    assert statement in str(caught.value)


def test_a_block_of_over_1024_threads_is_refused():
    assert run(f"mov.u32 %r0, %t; {STORE}", threads=1024)[-1] == 1023
    assert "a block of 1,056 threads" in failure_of("", threads=1056).headline


def test_any_number_but_zero_is_a_true_predicate(run_on):
    assert run(f"mov.pred %p0, 2; selp.b32 %r0, 5, 6, %p0; {STORE}", run_on=run_on).min() == 5


def test_lanes_meet_at_warp_instructions_in_both_arms_of_a_branch(run_on):
    body = f"""and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra even;
        add.u32 %r1, %t, 100; bar.warp.sync -1; shfl.sync.bfly.b32 %r0, %r1, 1, 31, -1; {STORE} exit;
        even: add.u32 %r2, %t, 200; bar.warp.sync -1; shfl.sync.bfly.b32 %r3, %r2, 3, 31, -1;
        st.global.b32 [%out], %r3;"""
    assert (run(body, run_on=run_on)[:, 0] == np.where(LANE % 2, (LANE ^ 1) + 200, (LANE ^ 3) + 100)).all()


def test_a_guarded_warp_instruction_is_for_the_threads_that_take_it(run_on):
    body = f"mov.u32 %r0, 99; setp.lt.u32 %p0, %t, 8; @%p0 shfl.sync.bfly.b32 %r0, %t, 1, 31, 0xFF; {STORE}"
    assert (run(body, run_on=run_on)[:, 0] == np.where(LANE < 8, LANE ^ 1, 99)).all()


def test_an_election_picks_one_lane_of_its_mask(run_on):
    body = """setp.lt.u32 %p1, %t, 4; @%p1 exit; elect.sync %r0|%p0, 0xFFFFFFF0; selp.b32 %r1, 1, 0, %p0;
        st.global.v2.b32 [%out], {%r0, %r1};"""
    leaders, is_leader = run(body, words=2, run_on=run_on)[4:].T
    assert (leaders == 4).all()
    assert is_leader.tolist() == [1] + [0] * 27


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("vote.sync.ballot.b32 %r0, %p0, -1", 0x1F),
        ("vote.sync.any.pred %p1, %p0, -1; selp.b32 %r0, 1, 0, %p1", 1),
        ("vote.sync.all.pred %p1, %p0, -1; selp.b32 %r0, 1, 0, %p1", 0),
        ("vote.sync.uni.pred %p1, !%p0, -1; selp.b32 %r0, 1, 0, %p1", 0),
        ("redux.sync.add.s32 %r0, %r1, -1", 336),
        ("redux.sync.min.s32 %r0, %r1, -1", 2**32 - 5),
        ("redux.sync.min.u32 %r0, %r1, -1", 0),
        ("redux.sync.or.b32 %r0, %t, -1", 31),
        ("cvt.rn.f32.s32 %r2, %r1; neg.f32 %r2, %r2; redux.sync.max.abs.NaN.f32 %r0, %r2, -1", 0x41D00000),
        ("selp.b32 %r2, -1, 0, %p0; redux.sync.max.abs.NaN.f32 %r0, %r2, -1", 0x7FFFFFFF),
        ("selp.b32 %r2, -1, 0xBF800000, %p0; redux.sync.max.abs.f32 %r0, %r2, -1", 0x3F800000),
    ],
)
def test_votes_and_reductions(instruction, expected, run_on):
    body = f"setp.lt.u32 %p0, %t, 5; sub.s32 %r1, %t, 5; {instruction}; {STORE}"
    assert (run(body, run_on=run_on) == expected).all()


def test_a_register_of_one_run_keeps_what_a_guard_passes_over(run_on):
    body = f"""setp.ge.u32 %p1, %t, 20; @%p1 exit;
        mov.u32 %r0, 7; setp.lt.u32 %p0, %t, 3; @%p0 mov.u32 %r0, 9; {STORE}"""
    assert run(body, run_on=run_on)[:, 0].tolist() == [9] * 3 + [7] * 17 + [0] * 12


@pytest.mark.parametrize("meanwhile", ["bar.sync 0;", "st.global.b32 [%out+4], %r0;"])
def test_a_block_that_is_held_back_starts_whatever_else_a_spinning_one_does(meanwhile):
    body = f"""setp.eq.u32 %p1, %t, 1; @%p1 st.release.gpu.global.b32 [%first], 1;
        spin: {meanwhile} ld.acquire.gpu.global.b32 %r0, [%first]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;"""
    assert run(body, words=2, threads=1, blocks=2, launches=2)[0, 0] == 1


def test_an_inner_range_of_registers_hides_only_its_own(run_on):
    body = """mov.u32 %r1, 5; mov.u32 %r9, 7;
        { .reg .b32 %r<3>; .reg .v2 .b32 pair;
          mov.u32 %r1, 100; mov.u32 pair.y, 20; add.u32 %r9, %r1, pair.y; }
        add.u32 %r0, %r1, %r9; st.global.b32 [%out], %r0;"""
    assert (run(body, run_on=run_on) == 125).all()


def test_blocks_that_run_at_once_are_on_different_multiprocessors():
    """Each marks its multiprocessor as taken while it runs, and notes whether it was."""
    body = """mov.u32 %r1, %smid; mad.wide.u32 %rd0, %r1, 8, %first; atom.global.exch.b32 %r2, [%rd0+4], 1;
        mad.lo.u32 %r1, %r2, 100, %r1; st.global.b32 [%out], %r1; st.global.b32 [%rd0+4], 0;"""
    assert run(body, words=2, threads=1, blocks=10)[:, 0].tolist() == [0, 1, 2, 3, 0, 1, 2, 3, 0, 1]


SWITCH = """rem.u32 %r0, %t, 3; mov.u32 %r1, 0; bra choose;
    before: add.u32 %r1, %r1, 100; bra end;
    choose: cases: .branchtargets first, second, before; brx.idx %r0, cases;
    first: add.u32 %r1, %r1, 1;
    second: add.u32 %r1, %r1, 10;
    end: st.global.b32 [%out], %r1;"""


def test_a_branch_by_index_goes_forwards_and_backwards(run_on):
    assert (run(SWITCH, run_on=run_on)[:, 0] == np.array([11, 10, 100])[LANE % 3]).all()


def test_an_index_beyond_the_targets_is_a_fault():
    failure = failure_of(edited(SWITCH, "%t, 3", "%t, 4"))
    assert (failure.kind, failure.details["in"]) == ("fault", "block (0, 0, 0), thread (3, 0, 0)")


def test_special_registers_place_a_lane(run_on):
    names = *(f"%lanemask_{test}" for test in ("eq", "lt", "le", "gt", "ge")), "%dynamic_smem_size", "WARP_SZ"
    body = "".join(f"mov.u32 %r{index}, {name};" for index, name in enumerate(names))
    output = run(body + store_all("%r", 7), words=7, run_on=run_on)
    assert output[31].tolist() == [2**31, 2**31 - 1, 2**32 - 1, 0, 2**31, 4096, 32]
    assert output[2, :5].tolist() == [4, 3, 7, 2**32 - 8, 2**32 - 4]


def test_a_loop_that_waits_for_the_clock_ends(run_on):
    body = """mov.u64 %rd0, %clock64; again: mov.u64 %rd1, %clock64; sub.u64 %rd1, %rd1, %rd0;
        setp.lt.u64 %p0, %rd1, 20000; @%p0 bra again; st.global.b32 [%out], 1;"""
    assert run(body, run_on=run_on).all()


def test_the_active_mask_lacks_lanes_that_have_exited(run_on):
    body = """setp.ge.u32 %p0, %t, 5; @%p0 exit; bar.warp.sync 31; activemask.b32 %r0;
        st.global.b32 [%out], %r0;"""
    assert run(body, run_on=run_on)[:5, 0].tolist() == [31] * 5


def test_lanes_match_by_value(run_on):
    body = f"""and.b32 %r4, %t, 1; mov.b64 %rd0, {{7, %r4}}; match.any.sync.b64 %r0, %rd0, -1;
        shr.u32 %r4, %t, 5; mul.lo.u32 %r4, %r4, %t; match.all.sync.b32 %r1|%p0, %r4, -1;
        selp.b32 %r2, 1, 0, %p0; {store_all("%r", 3)}"""
    output = run(body, words=3, threads=64, run_on=run_on)
    assert output[[0, 33]].tolist() == [[0x55555555, 2**32 - 1, 1], [0xAAAAAAAA, 0, 0]]
