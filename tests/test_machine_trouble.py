"""Stuck and killed compilers and full disks: each is an error that says so, and never a kernel's verdict."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.toolchain.compilers import Nvcc
from conformance.toolchain.diagnostics import outside_cause
from conformance.verdict import Failure, MachineTrouble
from tests.kernels import REDUCTION
from tests.support import CHECKOUT, conformance, read_junit
from tests.tiny import Project, toolkit_with

CACHED, UNCACHED = (f"test_{replace(REDUCTION, partitions=count).name}_nvcc" for count in (4, 7))


def _project(folder, ptxas):
    return Project(folder, Nvcc, toolkit_with(folder / "cuda", ptxas=ptxas))


@pytest.mark.parametrize(
    ("action", "cause"), [("sleep 999", "did not end within 8 s"), ("kill -9 $$", "could not finish")]
)
def test_the_kernel_that_a_compiler_cannot_finish_gets_no_verdict_and_its_batch_does(
    tmp_path, monkeypatch, action, cause
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    project = _project(tmp_path, f"if grep -q victim batch.ptx; then {action}; fi")
    builder, (good, victim) = project.builder(compile_timeout=8), map(project.unit, ("good", "victim"))
    builder.build([good, victim])
    assert builder.get(good).read_from_binary["registers"]
    with pytest.raises(MachineTrouble, match=f"nvcc {cause}"):
        builder.get(victim)


def test_a_compiler_that_is_always_stuck_is_not_waited_for_again_and_again(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    project = _project(tmp_path, "sleep 999")
    builder, units = project.builder(compile_timeout=1), [project.unit(f"kernel{n}") for n in range(60)]
    start = time.monotonic()
    builder.build(units)
    assert time.monotonic() - start < 30
    with pytest.raises(MachineTrouble, match="--compile-timeout"):
        builder.get(units[-1])


def test_a_compiler_that_crashes_by_itself_is_a_finding(tmp_path):
    with pytest.raises(Failure, match="compile: "):
        _project(tmp_path, "kill -SEGV $$").ptx()


@pytest.mark.parametrize(
    ("log", "exit_code", "is_outside"),
    [
        ("g++: fatal error: Killed signal terminated program cc1plus", 1, True),
        ("nvcc error   : 'cicc' died due to signal 9 (Kill signal)", 9, True),
        ("cc1plus: out of memory allocating 65536 bytes", 1, True),
        ("Killed", 137, True),
        ("", -15, True),
        ("nvcc error   : 'cicc' died due to signal 11 (Invalid memory reference)", 11, False),
        ('a.h(3): error: static assertion failed with "out of memory"\n  check("out of memory");', 2, False),
    ],
)
def test_whose_fault_a_compiler_s_ending_is(log, exit_code, is_outside):
    assert bool(outside_cause(log, exit_code)) == is_outside


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trouble")
    assert conformance("run", CACHED, "--run-on=cpu", "--kernel-cache=cache", cwd=folder).returncode == 0
    return folder / "cache"


def _has_mounts():
    command = ["unshare", "-rm", "mount", "-t", "tmpfs", "any", "/tmp"]
    return bool(shutil.which("unshare")) and not subprocess.run(command, capture_output=True).returncode


def _assert_only_the_cached_case_has_a_verdict(folder, finished, cause):
    results = read_junit(folder / "junit.xml")
    assert (finished.returncode, "INTERNALERROR" in finished.stdout) == (1, False), finished.stdout
    assert (results[CACHED].outcome, results[UNCACHED].outcome) == ("passed", "error"), finished.stdout
    assert "failure" not in results[UNCACHED].properties
    assert cause in results[UNCACHED].text
    assert "1 case got no verdict, for trouble with the machine" in finished.stdout
    report = conformance("report", "junit.xml", cwd=folder)
    assert (report.returncode, report.stdout.partition("\n")[0]) == (1, "Incomplete: 1 passed on a CPU")
    assert cause in report.stdout


OPTIONS = ["run", CACHED, UNCACHED, "--run-on=cpu", "--junitxml=junit.xml", "--kernel-cache=disk"]
FILL = "cat /dev/zero > disk/filler"


@pytest.mark.slow
@pytest.mark.skipif(not _has_mounts(), reason="needs a mount namespace")
@pytest.mark.parametrize(
    ("spoil", "workers", "cause"),
    [
        ("mount -o remount,ro disk", 0, "Read-only file system"),
        (FILL, 2, "No space left on device"),
        (f"{FILL}; truncate -s -40K disk/filler", 0, "No space left on device"),
        ("mount -t tmpfs -o size=1m any small; export TMPDIR=$PWD/small", 0, "small is full"),
    ],
    ids=["read-only cache", "full cache", "cache that fills up", "full temporary folder"],
)
def test_cached_cases_run_on_a_disk_that_takes_nothing(filled, tmp_path, spoil, workers, cause):
    run = shlex.join([sys.executable, "-m", "conformance", *OPTIONS, f"-n{workers}"])
    script = f"mkdir disk small; mount -t tmpfs -o size=20m any disk; cp -r {filled}/* disk; {spoil}; {run}"
    finished = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(CHECKOUT), *sys.path])},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    _assert_only_the_cached_case_has_a_verdict(tmp_path, finished, cause)


def test_cached_cases_run_if_the_cache_cannot_be_locked(filled, tmp_path):
    """Unlike a mount, this needs no privilege."""
    shutil.copytree(filled, tmp_path / "disk", ignore=shutil.ignore_patterns("locks"))
    (tmp_path / "disk" / "locks").touch()
    finished = conformance(*OPTIONS, cwd=tmp_path)
    _assert_only_the_cached_case_has_a_verdict(tmp_path, finished, "cannot write to the kernel cache")


def test_a_child_that_is_killed_from_outside_is_no_fault_of_the_kernel_s(filled):
    environment = Environment(Settings(run_on="cpu", kernel_cache=filled), "run")
    case = Case(REDUCTION, "nvcc")
    CaseRun(case, environment).run()
    process, _ = environment.sandbox(environment.device)._child
    process.kill()
    with pytest.raises(MachineTrouble, match="killed from outside"):
        CaseRun(case, environment).run()
    CaseRun(case, environment).run()
    environment.close()
