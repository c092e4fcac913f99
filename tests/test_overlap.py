"""Cases run while others build and on several cores, which changes when results come and never what."""

import os
import pty
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import pytest

from conformance.plugin.tally import Tally
from conformance.runners.crew import Crew, _ending_together
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.toolchain.compilers import Nvcc, Nvrtc
from conformance.toolchain.schedule import BuildProgress, Pace, plan_for_early_results, seconds_for
from tests import chaos
from tests.kernels import REDUCTION
from tests.planted import edited_headers
from tests.support import finish, gemm, processes_started_by, read_junit, session_of, start, wait_until
from tests.tiny import Project, toolkit_with

KERNELS = [replace(REDUCTION, partitions=count) for count in range(1, 7)]
CASES = [f"{kernel.name}_nvrtc" for kernel in KERNELS]
WRONG = f"test_{chaos.WRONG}_nvrtc"
needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core has no runners")


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("headers")
    edited_headers(folder, (chaos.HEADER, r"accumulator\.clear\(\);", rf"\g<0>{chaos.FAULT}"))
    return ["--run-on=cpu", "--locate=0", f"--cutlass={folder}", "--junitxml=junit.xml"]


def _runners(process):
    return [each for each, line in session_of(process) if "runners.process" in line]


def _read_until(process, words):
    output = ""
    while words not in output:
        piece = os.read(process.stdout.fileno(), 1 << 16)
        assert piece, output
        output += piece.decode()
    return output


@pytest.fixture(scope="module")
def in_one_process(options, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    process = start("conformance", "run", *CASES, *options, "-n0", cwd=folder)
    while process.poll() is None:
        assert not _runners(process)
        time.sleep(0.2)
    return finish(process), read_junit(folder / "junit.xml")


@pytest.mark.slow
@needs_two_cores
@pytest.mark.parametrize("is_one_killed", [False, True])
def test_runners_give_the_results_of_one_process(options, in_one_process, tmp_path, is_one_killed):
    # While the build is held, the runners get ready and take the first kernels.
    toolkit = toolkit_with(tmp_path / "cuda", ptxas=f"until [ -e {tmp_path}/go ]; do sleep 0.1; done")
    own = [f"--cuda-home={toolkit.home}", "--kernel-cache=cache"]
    process = start("conformance", "run", *CASES, *options, *own, cwd=tmp_path)
    wait_until(lambda: sum(bool(runner.children()) for runner in _runners(process)) == 2)
    if is_one_killed:
        time.sleep(1)
        _runners(process)[0].kill()
    (tmp_path / "go").touch()
    finished, results = finish(process), read_junit(tmp_path / "junit.xml")
    assert finished.returncode == 1, finished.stdout
    assert not session_of(process)

    def essence(of):
        return [(name, r.outcome, r.text.partition("\nsource")[0], r.properties) for name, r in of.items()]

    assert essence(results) == essence(in_one_process[1])
    assert [name for name, result in results.items() if result.outcome != "passed"] == [WRONG]


def test_a_log_gets_plain_lines_and_each_failure_before_the_summary(in_one_process):
    output = in_one_process[0].stdout
    assert re.search(f"\nFAILED {WRONG}\n  mismatch: .* differ.*\n(?s:.*)= FAILURES =", output)
    assert not re.search(r"[\x1b\r]|\.\.F", output)


def test_a_terminal_gets_a_bar_and_its_cursor_back(options, in_one_process, tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "conformance", "run", *CASES, *options, "-n0"]
    variables = os.environ | {"TERM": "xterm", "CI": "", "COLUMNS": "120"}
    output = b""
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while piece := os.read(ours, 1 << 16):
                output += piece
    os.close(ours)
    text = output.decode()
    assert re.search(r"━.* \d of 6 cases", text), text
    assert f"FAILED {WRONG}" in text
    assert text.rindex("\x1b[?25h") > text.rindex("\x1b[?25l")


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_failure_shows_while_another_kernel_builds_and_x_ends_that_build(options, tmp_path, workers):
    """The compiler that never ends is nvcc's, for the last case."""
    toolkit_with(
        tmp_path / "cuda", ptxas="grep -q '.entry' batch.ptx && grep -q Reduce batch.ptx && sleep 999"
    )
    names = [WRONG, CASES[0], f"{KERNELS[0].name}_nvcc"]
    own = ["--cuda-home=cuda", "--kernel-cache=cache", "-x", workers]
    process = start("conformance", "run", *names, *options, *own, cwd=tmp_path)
    _read_until(process, f"FAILED {WRONG}\n  mismatch")
    assert finish(process).returncode in (1, 2)
    wait_until(lambda: not processes_started_by(process), seconds=5)


@needs_two_cores
def test_no_runner_outlives_a_killed_run(options, tmp_path):
    process = start("conformance", "run", *CASES, *options, "--kernel-cache=cache", cwd=tmp_path)
    wait_until(lambda: any(runner.children() for runner in _runners(process)))
    process.send_signal(signal.SIGKILL)
    finish(process)
    wait_until(lambda: not session_of(process), seconds=10)


@pytest.mark.parametrize(
    ("run_on", "kernels", "cores", "size"),
    [("cpu", 6, 16, 2), ("cpu", 4, 16, 0), ("cpu", 6, 1, 0), ("none", 6, 16, 0)],
)
def test_runners_start_only_where_they_pay(run_on, kernels, cores, size):
    cases = [Case(kernel, name) for kernel in KERNELS[:kernels] for name in kernel.compilers]
    assert Crew(cases, Environment(Settings(run_on=run_on), "run"), cores).size == size


def test_every_case_is_handed_out_once_and_the_slow_ones_of_the_last_rounds_first():
    kernels = [gemm(stages=stages, stream_k=stages in (3, 9)) for stages in range(3, 11)]
    groups = [[Case(kernel, name) for name in kernel.compilers] for kernel in kernels]
    slow = [[case] for case in groups[6]]
    assert _ending_together(groups, runners=2) == [*groups[:2], *slow, *groups[2:6], groups[7]]


def _units(tmp_path, count):
    nvcc = Project(tmp_path, Nvcc).unit()
    kernels = [type(nvcc.kernel)(**vars(nvcc.kernel) | {"symbol": f"k{index}"}) for index in range(count)]
    compilers = (nvcc.compiler, Nvrtc(nvcc.compiler.tools))
    return [replace(nvcc, kernel=kernel, compiler=compiler) for kernel in kernels for compiler in compilers]


def test_a_long_build_starts_with_the_first_kernel_alone_and_goes_on_in_order(tmp_path):
    units = _units(tmp_path, 97)
    batches = plan_for_early_results(units, 2)
    assert batches[:2] == [units[:1], units[1:2]]
    assert [batch[0] for batch in batches[2:6]] == [units[2], units[3], units[50], units[51]]
    assert sorted(unit.key for batch in batches for unit in batch) == sorted(unit.key for unit in units)


def test_a_short_build_has_no_further_batch(tmp_path):
    assert list(map(len, plan_for_early_results(_units(tmp_path, 8), 2))) == [8, 8]


def test_the_estimate_follows_the_host_s_pace(tmp_path, monkeypatch):
    first, *rest = ([unit] for unit in _units(tmp_path, 3))
    now, pace, tally = 0, Pace(cores=2), Tally(tests=6)
    monkeypatch.setattr(time, "monotonic", lambda: now)
    pace.begin(first)
    assert pace.seconds_left(rest) is None
    now = 3 * seconds_for(first)
    pace.end(first)
    assert pace.seconds_left(rest) == 5 * now / 2
    tally.build = BuildProgress(1, 6, 600)
    assert str(tally.status()) == "0 of 6 cases, 1 of 6 built, about 10 min left"
