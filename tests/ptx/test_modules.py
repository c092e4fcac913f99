"""What an entry takes from its module: variables, functions, and the target."""

import numpy as np
import pytest

from conformance.arch import Target
from conformance.execution.plan import Job
from conformance.execution.ptx.executor import CpuExecutor
from conformance.verdict import CannotRun, TooLargeForTheCpu
from tests.ptx.harness import edited, executor_on, failure_of, run, run_module, store_all

LANE = np.arange(32)
TABLES = """
.const .align 4 .b8 bytes[16] = {1, 0, 0, 0, 254, 255, 255, 255, 3};
.visible .const .align 4 .f32 half = 0f3F000000;
.global .align 4 .s32 words[2] = {-7, 8};
.global .align 8 .u64 pointers_to[2] = {generic(bytes), generic(words)+4};
.global .align 4 .u32 counter;
"""


def test_variables_start_with_their_values_and_then_zeros(run_on):
    body = f"""and.b32 %r0, %t, 3; mov.u64 %rd0, bytes; mad.wide.u32 %rd0, %r0, 4, %rd0;
        ld.const.b32 %r0, [%rd0]; ld.const.b32 %r1, [half]; ld.global.b32 %r2, [words];
        cvta.const.u64 %rd0, %rd0; ld.b32 %r3, [%rd0]; {store_all("%r", 4)}"""
    output = run(body, words=4, declarations=TABLES, run_on=run_on).view(np.int32)
    assert output[:4].tolist() == [[value, 0x3F000000, -7, value] for value in (1, -2, 3, 0)]


def test_a_variable_may_point_to_another(run_on):
    body = f"""ld.global.u64 %rd0, [pointers_to]; ld.global.u64 %rd1, [pointers_to+8];
        ld.b32 %r0, [%rd0]; ld.b32 %r1, [%rd1]; {store_all("%r", 2)}"""
    assert (run(body, words=2, declarations=TABLES, run_on=run_on) == [1, 8]).all()


def test_the_entries_of_a_job_share_variables_and_keep_their_outputs(run_on):
    def entry(name, body):
        return f""".entry {name}(.param .align 8 .b8 p[16], .param .align 64 .b8 unused[128]) {{
            .reg .b32 a; .reg .b64 out; ld.param.u64 out, [p+8]; {body} }}\n"""

    module = f".version 8.4\n.target sm_80\n.address_size 64\n{TABLES}"
    module += entry("first", "st.global.b32 [out], 5; red.global.add.u32 [counter], 1;")
    module += entry("second", "ld.global.b32 a, [words+4]; red.global.add.u32 [counter], a;")
    module += entry("third", "ld.global.b32 a, [counter]; st.global.b32 [out+4], a;")
    output = run_module(module, Target(80), ["first", "second", "third"], run_on=run_on)
    assert output[:2, 0].tolist() == [5, 32 * 9]


def test_a_variable_lasts_from_launch_to_launch_and_not_from_job_to_job():
    body = "atom.global.add.u32 %r0, [counter], 1; st.global.b32 [%out], %r0;"
    for _ in range(2):
        assert run(body, declarations=TABLES, launches=2).min() == 32


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("ld.const.b32 %r0, [bytes+16];", "out_of_bounds", "0 bytes past the end of the variable bytes"),
        ("st.global.b32 [words+-4], 0;", "out_of_bounds", "4 bytes before the variable words"),
        ("cvta.const.u64 %rd0, half; st.b32 [%rd0], 0;", "out_of_bounds", "at byte 0 of the variable half"),
        ("mov.u64 %rd0, bytes; ld.const.b32 %r0, [%rd0+2];", "fault", "misaligned"),
    ],
)
def test_a_bad_access_names_the_variable(body, kind, words):
    failure = failure_of(body, declarations=TABLES)
    assert failure.kind == kind
    assert words in failure.headline


def test_a_generic_address_knows_its_space(run_on):
    spaces = "global", "const", "shared", "local"
    body = """.local .b32 mine; mov.u64 %rd0, %in; cvta.const.u64 %rd1, half; cvta.shared.u64 %rd2, shared;
        cvta.local.u64 %rd3, mine;"""
    for row in range(4):
        for column, space in enumerate(spaces):
            body += f"isspacep.{space} %p0, %rd{row}; selp.b32 %r{4 * row + column}, 1, 0, %p0;"
    output = run(body + store_all("%r", 16), words=16, declarations=TABLES, run_on=run_on)
    # A GPU may keep constants in global memory, and say so.
    settled = np.arange(16) != 4
    assert (output == np.eye(4).ravel())[:, settled].all()


def test_a_shared_variable_takes_room_only_if_the_entry_uses_it():
    declarations = ".weak .shared .align 4 .b8 used[8];\n.shared .align 4 .b8 unused[2048];"
    failure = failure_of("ld.shared.b32 %r0, [used+1024];", declarations=declarations, shared=0)
    # The 8 bytes are rounded up, for the alignment of the dynamic memory that follows.
    assert "shared memory, which has 1,024" in failure.headline


def _call(function, register, guard=""):
    return f"""{{ .param .b32 argument; .param .b32 result; st.param.b32 [argument], {register};
        {guard} call (result), {function}, (argument); ld.param.b32 {register}, [result]; }}"""


def _function(name, body):
    return f""".func (.param .b32 out) {name}(.param .b32 in) {{ .reg .b32 %r<2>; .reg .pred %p0;
        ld.param.b32 %r0, [in]; {body} st.param.b32 [out], %r0; ret; }}\n"""


DOUBLE_IF_ODD = _function(
    "double_if_odd",
    """st.param.b32 [out], %r0; and.b32 %r1, %r0, 1; setp.eq.u32 %p0, %r1, 0; @%p0 ret;
    add.u32 %r0, %r0, %r0;""",
)
FUNCTIONS = DOUBLE_IF_ODD + _function("outer", f"add.u32 %r0, %r0, 1; {_call('double_if_odd', '%r0')}")


def test_calls_nest_return_early_and_keep_the_callers_registers(run_on):
    body = f"""mov.b32 %r0, %t; mov.b32 %r1, %t; {_call("outer", "%r0")} {_call("double_if_odd", "%r1")}
        {store_all("%r", 2)}"""
    output = run(body, words=2, declarations=FUNCTIONS, run_on=run_on)
    assert ([np.where(x % 2, 2 * x, x) for x in (LANE + 1, LANE)] == output.T).all()


MARK = """.func mark(.param .b64 place) { .reg .b64 a; ld.param.b64 a, [place];
    st.global.b32 [a], 1; }"""
MARK_SOME = """setp.lt.u32 %p0, %t, 5;
    { .param .b64 a; st.param.b64 [a], %out; @!%p0 call mark, (a); }"""


def test_a_guard_skips_a_call(run_on):
    assert (run(MARK_SOME, declarations=MARK, run_on=run_on)[:, 0] == (LANE >= 5)).all()


def test_a_fault_in_a_function_gives_its_own_line():
    failure = failure_of(MARK_SOME, declarations=edited(MARK, "[a], 1", "[a+4], 1"))
    assert (failure.kind, failure.details["at"]) == ("out_of_bounds", "line 7 of the PTX")


@pytest.mark.parametrize(
    ("declarations", "body", "words"),
    [
        (_function("again", _call("again", "%r0")), _call("again", "%r0"), "recursive call of `again`"),
        (
            ".extern .func free(.param .b64 address);",
            "{ .param .b64 a; st.param.b64 [a], 0; call free, (a); } mov.u32 %r0, %envreg1;",
            "`call free, (a)` and 1 more",
        ),
        (f"{DOUBLE_IF_ODD}.global .u64 table[1] = {{double_if_odd}};", "mov.u64 %rd0, table;", "table"),
    ],
    ids=["recursion", "the heap", "a table of functions"],
)
def test_other_calls_are_refused_by_name(declarations, body, words):
    with pytest.raises(CannotRun) as caught:
        run(body, declarations=declarations)
    assert words in str(caught.value)


def test_too_much_local_memory_is_refused():
    with pytest.raises(TooLargeForTheCpu, match="local memory of 8,192 threads"):
        run(".local .b8 large[200000];", threads=1024, blocks=8)


def _executor_for(target, folder):
    (file := folder / "kernel.ptx").write_text(f".version 9.0\n.target sm_{target}\n")
    (executor := CpuExecutor()).begin(Job({".ptx": file}, "", {}, {}, 1, None, 1))
    return executor


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("75", [7, 5, 1024, 64 << 10, 64 << 10]),
        ("86", [8, 6, 1536, 100 << 10, 99 << 10]),
        ("90a", [9, 0, 2048, 228 << 10, 227 << 10]),
    ],
)
def test_attributes_follow_the_target(target, expected, tmp_path):
    executor = _executor_for(target, tmp_path)
    assert [executor.attribute(number) for number in (75, 76, 39, 81, 97)] == expected
    assert [executor.attribute(number) for number in (1, 10, 16)] == [1024, 32, 4]
    with pytest.raises(CannotRun, match="cudaDeviceAttr 13"):
        executor.attribute(13)


def test_attributes_are_those_of_the_gpu(run_on, tmp_path):
    """On the CPU this shows only that each has an answer."""
    real = executor_on(run_on) if run_on == "gpu" else _executor_for(90, tmp_path)
    interpreted = _executor_for(10 * real.attribute(75) + real.attribute(76), tmp_path)
    for number in (*range(1, 9), 10, 12, 39, 81, 82, 97):
        assert interpreted.attribute(number) == real.attribute(number), number
