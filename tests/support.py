"""Runs the product as a user does, and reads its JUnit with a parser that is not ours."""

import os
import signal
import subprocess
import sys
import time
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import pytest
from junitparser import JUnitXml, Properties

from conformance import Gemm
from conformance.execution.device import CPU
from conformance.running.environment import Environment
from conformance.running.settings import Settings

CHECKOUT = Path(__file__).parents[1]
HAS_GPU = Environment(Settings(), "probe").device != CPU
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
HAS_CORES = len(os.sched_getaffinity(0)) >= 4
needs_cores = pytest.mark.skipif(
    not HAS_CORES, reason="it builds Hopper's kernels for minutes, and so needs 4 cores"
)

# Quick to compile and to run, with four warps.
SMALL = Gemm(
    arch=80,
    a="f16",
    b="f16",
    output="f16",
    accumulator="f32",
    layouts="TNT",
    alignment=(8, 8, 8),
    tile=(64, 64, 32),
    warps=(2, 2, 1),
    stages=3,
)


def gemm(**changes):
    return replace(SMALL, **{"warps": None} | changes)


@dataclass
class Result:
    outcome: str
    text: str
    properties: dict


def read_junit(path):
    results = {}
    for case in (case for suite in JUnitXml.fromfile(str(path)) for case in suite):
        verdict = next(iter(case.result), None)
        outcome = "passed" if verdict is None else type(verdict).__name__.lower()
        assert case.name not in results
        results[case.name] = Result(
            "xfailed" if verdict is not None and verdict.type == "pytest.xfail" else outcome,
            "" if verdict is None else verdict.text or verdict.message,
            {item.name: item.value for item in case.child(Properties) or ()},
        )
    return results


def start(module, *arguments, cwd, **variables):
    """In a process session of its own, so that all that it starts can be found and signalled."""
    path = os.pathsep.join([str(CHECKOUT), *sys.path])
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": path, "COLUMNS": "200"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        # A shell's background jobs ignore Ctrl-C, and pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process):
    output, _ = process.communicate(timeout=1200)
    return subprocess.CompletedProcess(process.args, process.returncode, output)


def conformance(*arguments, cwd, **variables):
    return finish(start("conformance", *arguments, cwd=cwd, **variables))


def in_project(project, *arguments):
    """Runs pytest in a user's folder. Returns how it ended, and its results."""
    options = ["-p", "conformance.plugin", "--junitxml=junit.xml", "--shrink-time=0", "--locate=0"]
    finished = finish(start("pytest", *options, *arguments, cwd=project))
    return finished, read_junit(project / "junit.xml")


def unpacked_wheel(folder):
    """Builds the checkout's wheel, and returns a folder that holds its files as pip would install them."""
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, CHECKOUT]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


def replace_in(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def processes_started_by(leader, cpu_seconds=0):
    """The command lines of those that have worked for that long."""
    return [line for _, line in session_of(leader, cpu_seconds)]


def session_of(leader, cpu_seconds=0):
    found = []
    for process in psutil.process_iter(["cmdline", "status", "cpu_times"]):
        try:
            is_live = os.getsid(process.pid) == leader.pid and process.info["status"] != psutil.STATUS_ZOMBIE
        except ProcessLookupError:
            continue
        if is_live and process.info["cpu_times"].user >= cpu_seconds:
            found.append((process, " ".join(process.info["cmdline"] or [])))
    return found


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
