"""What a command costs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.workloads import CHECKOUT
from conformance.kernels.kernel import Kernel


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    own_bytes: int
    """The peak of the command's own process."""
    largest_bytes: int
    """The peak of the largest process under it."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.0f} CPU s"


def measure(folder: Path, module: str, *arguments: str) -> Cost:
    """Of `python -m module` in `folder`. A command that fails has no figure."""
    path = os.pathsep.join([str(CHECKOUT), *sys.path])
    with tempfile.TemporaryFile("w+") as log:
        start, own_bytes = time.monotonic(), 0
        command = [sys.executable, "-m", module, *arguments]
        variables = os.environ | {"PYTHONPATH": path}
        process = psutil.Popen(command, cwd=folder, env=variables, stdout=log, stderr=subprocess.STDOUT)
        while not (ending := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.NoSuchProcess):
                own_bytes = max(own_bytes, process.memory_info().rss)
            time.sleep(0.02)
        _, status, usage = ending
        if status:
            log.seek(0)
            raise SystemExit(f"{log.read()}\n{module} failed, so there is nothing to measure.")
    return Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, own_bytes, usage.ru_maxrss * 1024)


def measure_run(folder: Path, kernels: Sequence[Kernel], *options: str) -> Cost:
    """Of the harness as a user starts it. Its cache is in `folder`, so the first run there is cold."""
    names = (kernel.name for kernel in kernels)
    return measure(folder, "conformance", "run", *names, "--kernel-cache=cache", *options)
