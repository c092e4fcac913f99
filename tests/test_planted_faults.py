"""One run over faulty headers: each fault fails its own case in the right way, and spares the others."""

import os
import shlex
import signal
from dataclasses import replace
from types import SimpleNamespace

import pytest

from conformance.testgen.known_issues.files import shipped_issues
from tests.planted import FAULTS, plant
from tests.support import SMALL, conformance, finish, processes_started_by, read_junit, start, wait_until

pytestmark = pytest.mark.slow

COMPILERS = ("nvcc", "nvrtc")
CLEAN_FIRST, CLEAN_LAST = SMALL, replace(SMALL, stages=2)
MENDED = next(
    f"{issue.witness.name}_known_{issue.id}" for issue in shipped_issues() if issue.id == "relu_split_k"
)


def _faults_for(run_on):
    return {name: fault for name, fault in FAULTS.items() if run_on == "cpu" or fault.shows_on_a_gpu}


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    return plant(tmp_path_factory.mktemp("planted"))


@pytest.fixture(scope="module")
def run(run_on, headers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    faulty = [fault.kernel.name for fault in _faults_for(run_on).values()]
    names = [CLEAN_FIRST.name, *faulty, MENDED, CLEAN_LAST.name]
    options = [f"--run-on={run_on}", f"--cutlass={headers}", "--kernel-timeout=4", "--junitxml=junit.xml"]
    finished = conformance("run", *names, *options, "--shrink-time=0", "--locate=0", cwd=folder)
    assert finished.returncode == 1, finished.stdout
    results = read_junit(folder / "junit.xml")
    assert len(results) == 2 * len(names)
    return SimpleNamespace(results=results, folder=folder, output=finished.stdout, place=run_on)


def _result(run, fault, compiler="nvcc"):
    return run.results[f"test_{FAULTS[fault].kernel.name}_{compiler}"]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_fault_fails_in_its_own_way(run, compiler):
    expected = {name: ("failure", fault.failure) for name, fault in _faults_for(run.place).items()}
    if compiler == "nvcc":
        expected["only_under_nvrtc"] = ("passed", None)
    results = {name: _result(run, name, compiler) for name in expected}
    assert {name: (r.outcome, r.properties.get("failure")) for name, r in results.items()} == expected


@pytest.mark.parametrize("kernel", [CLEAN_FIRST, CLEAN_LAST], ids=["before", "after"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_other_cases_still_pass(run, kernel, compiler):
    result = run.results[f"test_{kernel.name}_{compiler}"]
    assert result.outcome == "passed", result.text
    assert int(result.properties["problems"]) > 24
    assert (result.properties["ran_on"] == "cpu") == (run.place == "cpu")


def test_a_failed_case_has_no_digest(run):
    assert {r.properties["output_digest"] for r in run.results.values() if r.outcome != "passed"} == {"none"}


def test_a_mended_known_issue_is_an_unexpected_pass(run):
    assert run.results[f"test_{MENDED}_nvcc"].properties["failure"] == "unexpected_pass"


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_compile_error_is_short_and_first(run, compiler):
    text = _result(run, "does_not_compile", compiler).text
    assert "a planted <error> & its text" in text.splitlines()[0]
    assert "instantiation" not in text
    assert len(text.splitlines()) <= 8


def test_a_wrong_name_says_what_was_built(run):
    assert "stages is 10, not 11" in _result(run, "other_stages_than_named").text


def test_a_mismatch_gives_the_problem_the_source_and_a_command_that_repeats_it(run):
    text = _result(run, "alpha_ignored").text
    lines = dict(line.split(maxsplit=1) for line in text.splitlines() if not line.startswith(" "))
    assert "elements of D differ (exact comparison)" in lines["mismatch:"]
    assert lines["problem"].startswith("m=64 n=64 k=32 alpha=1.5 beta=-2")
    assert " problems: the smallest legal; several tiles; " in lines["also"]
    assert "GemmShape<64, 64, 32>" in (run.folder / lines["source"]).read_text()
    again = conformance(*shlex.split(lines["rerun"])[1:], "--shrink-time=0", "--locate=0", cwd=run.folder)
    assert again.returncode == 1
    assert "\n".join(text.splitlines()[:8]) in again.stdout


@pytest.mark.parametrize("run_on", ["cpu"], indirect=True)
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("store_past_the_last_row", ["st.global", "past the end of D"]),
        ("read_past_the_end_of_k", ["cp.async", "past the end of A"]),
        ("input_overwritten", ["st.", "of B (an input)"]),
        ("misaligned", ["cp.async", "misaligned", "of A"]),
        ("no_cp_async_wait", ["ldmatrix", "before the wait for the cp.async"]),
        ("no_syncthreads", ["cp.async", "no barrier in between"]),
        ("semaphore_left_taken", ["deadlock"]),
    ],
)
def test_the_cpu_names_the_instruction_the_thread_and_the_operand(run, fault, words):
    text = _result(run, fault).text
    # Races are judged between warps, and name the earlier access too.
    who = ["warp ", "against"] if text.startswith("race") else ["thread ("]
    assert [word for word in [*words, "instruction", "block (", *who] if word not in text] == []


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl_c", "kill"])
@pytest.mark.parametrize("run_on", ["cpu"], indirect=True)
def test_interrupting_an_endless_kernel_leaves_no_process(run, headers, tmp_path, ending, workers):
    options = ["--run-on=cpu", f"--cutlass={headers}", f"-n{workers}"]
    process = start("conformance", "run", FAULTS["endless"].kernel.name, *options, cwd=tmp_path)
    # The child starts long before its kernel does.
    wait_until(
        lambda: any("execution.child" in line for line in processes_started_by(process, cpu_seconds=3))
    )
    os.killpg(process.pid, ending)
    assert finish(process).returncode in (2, -ending)
    wait_until(lambda: not processes_started_by(process), seconds=10)
