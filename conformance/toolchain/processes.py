"""Runs compilers from many threads, and ends them all when the run is interrupted."""

import os
import subprocess
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path

import psutil

_SECONDS_BETWEEN_LOOKS = 1.0


class TooLarge(Exception):
    """A command was ended because of the memory that it took."""


class ProcessGroup:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[str]] = set()
        self._cancelled = False

    def run(self, command: list[str], folder: Path, most_bytes: float | None = None) -> tuple[int, str]:
        """The exit code and all output of `command`, whose temporary files stay in `folder`."""
        with self._lock:
            if self._cancelled:
                raise CancelledError
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=os.environ | {"TMPDIR": str(folder), "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
            self._running.add(process)
        output = process.communicate()[0] if most_bytes is None else _output_within(process, most_bytes)
        with self._lock:
            self._running.remove(process)
            if self._cancelled:
                raise CancelledError
        if output is None:
            raise TooLarge
        return process.returncode, output

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            for process in self._running:
                with suppress(psutil.NoSuchProcess):
                    _kill_tree(psutil.Process(process.pid))


def _output_within(process: subprocess.Popen[str], most_bytes: float) -> str | None:
    """None if the process had to be killed."""
    tree = psutil.Process(process.pid)
    while _resident_bytes(tree) <= most_bytes:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=_SECONDS_BETWEEN_LOOKS)[0]
    _kill_tree(tree)
    process.communicate()
    return None


def _resident_bytes(tree: psutil.Process) -> int:
    # A step of nvcc may end while it is looked at. The next look counts.
    with suppress(psutil.NoSuchProcess):
        return sum(process.memory_info().rss for process in (tree, *tree.children(recursive=True)))
    return 0


def _kill_tree(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        # Stopped first, so that nvcc cannot start its next step while its children are listed.
        process.suspend()
        for child in process.children():
            _kill_tree(child)
        process.kill()
