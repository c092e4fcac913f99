"""Runs compilers from many threads, within limits, and so that none outlives the run."""

import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_SECONDS_BETWEEN_LOOKS = 1.0
# It reads a process group, and then waits for its input to end, which it does however we die.
_GUARD = 'read -r group; read -r never; kill -s KILL -- "-$group"; rm -rf -- "$1"'
# A compiler touches gigabytes, and spends a fifth of its time on faults of small pages.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


class TookTooMuchMemory(Exception):
    """A command was ended because of the memory that it took."""


class TookTooLong(Exception):
    """A command was ended because of the time that it took."""


class ProcessGroup:
    """The compilers that are running for one build. `cancel` kills them all, and refuses further ones."""

    def __init__(self, most_seconds: float = math.inf) -> None:
        self.most_seconds = most_seconds
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[str]] = set()
        self.is_cancelled = False

    def run(self, command: list[str], folder: Path, most_bytes: float | None = None) -> tuple[int, str]:
        """The exit code and all output of `command`.

        Its temporary files stay in `folder`, which is removed if this process dies meanwhile.
        """
        with self._lock:
            if self.is_cancelled:
                raise CancelledError
        with _guarded(command, folder) as process:
            try:
                with self._lock:
                    self._running.add(process)
                output = "" if self.is_cancelled else self._output_within(process, most_bytes)
            finally:
                with self._lock:
                    self._running.remove(process)
        if self.is_cancelled:
            raise CancelledError
        return process.returncode, output

    def cancel(self) -> None:
        with self._lock:
            self.is_cancelled = True
            for process in self._running:
                _kill(process)

    def _output_within(self, process: subprocess.Popen[str], most_bytes: float | None) -> str:
        deadline = time.monotonic() + self.most_seconds
        while True:
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_SECONDS_BETWEEN_LOOKS)[0]
            if most_bytes and _resident_bytes(process.pid) > most_bytes:
                raise TookTooMuchMemory
            if time.monotonic() > deadline:
                raise TookTooLong


@contextmanager
def _guarded(command: list[str], folder: Path) -> Iterator[subprocess.Popen[str]]:
    """Starts `command` in a process group of its own, beside a shell that kills the group if we die."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, "conformance-guard", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        process_group=0,
    ) as guard:
        assert guard.stdin
        try:
            with subprocess.Popen(
                command,
                cwd=folder,
                env=_HUGE_PAGES | os.environ | {"TMPDIR": str(folder), "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                process_group=0,
            ) as process:
                try:
                    guard.stdin.write(b"%d\n" % process.pid)
                    yield process
                finally:
                    _kill(process)
        finally:
            guard.kill()


def _kill(process: subprocess.Popen[str]) -> None:
    """With the steps that it started, which can outlive it."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def _resident_bytes(pid: int) -> int:
    # A step of nvcc may end while it is looked at. The next look counts.
    with suppress(psutil.NoSuchProcess):
        tree = psutil.Process(pid)
        return sum(process.memory_info().rss for process in (tree, *tree.children(recursive=True)))
    return 0
