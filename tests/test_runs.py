"""Whole runs over the real headers."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from conformance.execution.device import Device
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.verdict import CannotRun, Failure, FailureKind
from tests.support import (
    CHECKOUT,
    SMALL,
    conformance,
    finish,
    processes_started_by,
    read_junit,
    start,
    wait_until,
)

NVCC, NVRTC = (f"test_{SMALL.name}_{compiler}" for compiler in ("nvcc", "nvrtc"))
WITNESS = f"test_{SMALL.name}_known_k_zero_reads_nvcc"


def _run(folder, *arguments):
    finished = conformance("run", *arguments, "--junitxml=junit.xml", cwd=folder)
    assert finished.returncode == 0, finished.stdout
    junit = folder / "junit.xml"
    return SimpleNamespace(output=finished.stdout, results=read_junit(junit), junit=junit)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return _run(tmp_path_factory.mktemp("clean"), SMALL.name, WITNESS, "--run-on=cpu", "-n2")


def test_a_pass_carries_its_properties(clean):
    result = clean.results[NVRTC]
    properties = result.properties
    assert result.outcome == "passed"
    assert (properties["compiler"], properties["ran_on"], properties["target"]) == ("nvrtc", "cpu", "sm_80")
    assert properties["compiler_version"].count(".") == properties["cutlass_version"].count(".") == 2
    assert int(properties["shared_bytes"]) == 3 * (64 + 64) * 32 * 2
    assert int(properties["registers"]) > 32 > int(properties["spill_bytes"])
    assert "cannot see ptxas, the hardware, or memory ordering between blocks" in clean.output


def test_a_known_issue_sets_its_problems_aside_and_its_witness_xfails(clean):
    assert clean.results[NVCC].properties["set_aside"].split(", ") == [
        "empty_operands (k_zero_reads)",
        "misaligned_addresses (unchecked_addresses)",
        "empty_output (empty_output_launches)",
    ]
    assert clean.results[WITNESS].outcome == "xfailed"
    assert "set aside for a known issue in 2 cases" in clean.output


@pytest.mark.slow
def test_the_digest_follows_the_data_and_not_the_compiler_or_the_device(clean, tmp_path, run_on):
    digest = clean.results[NVCC].properties["output_digest"]
    again = _run(tmp_path, NVRTC, f"--run-on={run_on}").results[NVRTC]
    reseeded = _run(tmp_path, NVRTC, f"--run-on={run_on}", "--data-seed=1").results[NVRTC]
    assert again.properties["output_digest"] == digest != reseeded.properties["output_digest"]


def test_a_kernel_that_did_not_run_is_skipped_and_never_passes(clean, tmp_path):
    run = _run(tmp_path, SMALL.name, "--run-on=none")
    for result in run.results.values():
        assert (result.outcome, result.properties["ran_on"]) == ("skipped", "none")
        assert "compiled, not run" in result.text
    assert "2 cases compiled and did not run" in run.output


@pytest.mark.parametrize(
    ("edit", "code", "line"),
    [
        (lambda text: text, 0, "cpu against cpu: 2 equal, 0 different"),
        (lambda text: text.replace('digest" value="', 'digest" value="0', 1), 1, "the digests differ"),
        (lambda text: text.replace(NVRTC, "renamed"), 1, f"{NVRTC}: passed in"),
        (lambda text: text.replace('seed" value="0', 'seed" value="7'), 4, "Run both with one --data-seed"),
        (lambda text: text[:-40], 4, "is not a whole JUnit file"),
        (lambda text: text.replace('"output_digest"', '"other"'), 4, "has no output_digest"),
        (lambda text: "<testsuites/>", 4, "holds no conformance cases"),
    ],
)
def test_comparing_digests(clean, tmp_path, edit, code, line):
    (tmp_path / "other.xml").write_text(edit(clean.junit.read_text()))
    finished = conformance("digests", clean.junit, "other.xml", cwd=tmp_path)
    assert (finished.returncode, line in finished.stdout) == (code, True), finished.stdout


@pytest.fixture
def environment(clean):
    environment = Environment(Settings(run_on="cpu"), "run")
    yield environment
    environment.close()


def test_the_other_compiler_s_binary_fails_the_name(environment, monkeypatch):
    units = environment.units
    monkeypatch.setattr(environment, "units", lambda case: units(replace(case, compiler="nvrtc")))
    with pytest.raises(Failure, match=r"name: .*nvrtc is 1, not 0"):
        CaseRun(Case(SMALL, "nvcc"), environment).run()


def test_a_case_with_no_problems_is_vacuous(environment, monkeypatch):
    monkeypatch.setattr(CaseRun, "_problem_sources", lambda *_: [])
    with pytest.raises(Failure, match="vacuous: no problem ran"):
        CaseRun(Case(SMALL, "nvcc"), environment).run()


def test_a_second_launch_must_give_the_same_bits(environment, monkeypatch):
    sandbox = environment.sandbox(environment.device)
    run = sandbox.run

    def spoil_later_launches(job):
        launches = run(job)
        return launches[:1] + [outputs | {"D": outputs["D"] ^ 1} for outputs in launches[1:]]

    monkeypatch.setattr(sandbox, "run", spoil_later_launches)
    with pytest.raises(Failure, match="a second launch on the same workspace changed"):
        CaseRun(Case(SMALL, "nvcc"), environment).run()


def test_a_sanitizer_has_its_say_after_the_first_mismatch(environment, monkeypatch):
    sandbox = environment.sandbox(environment.device)
    run = sandbox.run
    monkeypatch.setattr(sandbox, "run", lambda job: [{"D": ~outputs["D"]} for outputs in run(job)])
    monkeypatch.setattr(sandbox, "end_case", lambda: [Failure(FailureKind.RACE, "synccheck objects")])
    monkeypatch.setattr(environment, "sanitizer_on", lambda device: "synccheck")
    case = CaseRun(Case(SMALL, "nvcc"), environment)
    with pytest.raises(Failure, match="race: synccheck objects"):
        case.run()
    assert case.properties["problems"] == 1


@pytest.mark.parametrize(
    ("device", "need"),
    [
        (Device("old", 40, 75, 65536), "an SM80 GPU"),
        (Device("small", 40, 80, 1024), "24,576 bytes of shared"),
    ],
)
def test_a_gpu_that_cannot_run_the_kernel_says_what_it_lacks(environment, device, need):
    environment.device = device
    with pytest.raises(CannotRun, match=need):
        CaseRun(Case(SMALL, "nvcc"), environment).run()


@pytest.mark.slow
def test_a_build_that_is_interrupted_or_killed_leaves_no_process_and_costs_only_a_rebuild(tmp_path):
    arguments = ["run", NVCC, "--run-on=cpu", f"--kernel-cache={tmp_path / 'cache'}"]
    for ending in (signal.SIGINT, signal.SIGKILL):
        process = start("conformance", *arguments, cwd=tmp_path, TMPDIR=str(tmp_path))
        wait_until(lambda leader=process: any("cicc" in line for line in processes_started_by(leader)))
        # Ctrl-C reaches the harness alone here, so that it has to end its compilers itself.
        (os.kill if ending == signal.SIGINT else os.killpg)(process.pid, ending)
        assert finish(process).returncode in (2, -signal.SIGKILL)
        wait_until(lambda leader=process: not processes_started_by(leader), seconds=2)
    assert "1 passed" in conformance(*arguments, cwd=tmp_path).stdout


@pytest.mark.parametrize("executor", ["ptx.executor", "gpu"])
def test_the_plugin_and_the_executors_start_without_the_slow_imports(executor):
    code = f"import sys, conformance.plugin, conformance.execution.{executor}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=CHECKOUT, text=True).split()
    assert {"numpy", "ml_dtypes", "cupy"}.intersection(loaded) == {"numpy"}
