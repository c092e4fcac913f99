"""The hunt's handles on the processes that run its cases."""

import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from conformance.execution.channel import HUNG_UP, Channel
from conformance.hunt.outcome import Ending, Outcome
from conformance.hunt.worker import trouble
from conformance.running.settings import Settings
from conformance.testgen.cases import Case

_SECONDS_TO_DIE = 5


class Workers:
    """Starts a worker whenever all are busy, and keeps it for later cases. Many threads may call `run`.

    Each is a new interpreter, since a fork would inherit the CUDA driver's state. It has its own child for
    kernels, as a worker of pytest has.
    """

    def __init__(self, settings: Settings, run: str) -> None:
        self._settings, self._run, self._lock = settings, run, threading.Lock()
        self._every = list[tuple[subprocess.Popen[bytes], Channel]]()
        self._idle = list[tuple[subprocess.Popen[bytes], Channel]]()
        self._is_closed = False

    def run(self, case: Case) -> Outcome:
        """Raises CancelledError if `close` comes before any verdict."""
        outcome = None
        try:
            worker = process, channel = self._take()
        except OSError as error:
            return trouble(f"no worker could be started: {error.strerror}", {})
        with suppress(*HUNG_UP):
            channel.send(case.name)
            while not (outcome and outcome.is_final):
                latest: Outcome = channel.receive()
                # Trouble during shrinking does not take the failure back.
                is_trouble = latest.ending is Ending.TROUBLE
                outcome = replace(outcome, is_final=True) if outcome and is_trouble else latest
            with self._lock:
                self._idle.append(worker)
        if not outcome and self._is_closed:
            raise CancelledError
        return outcome or trouble(f"its worker ended with the code {process.wait()}", {})

    def close(self) -> None:
        """Kills them with their children, and waits until the GPU is free of them."""
        with self._lock:
            self._is_closed = True
        doomed = []
        for process, _ in self._every:
            with suppress(psutil.NoSuchProcess):
                if process.poll() is None:
                    # Stopped first, so that it starts no further child and tells of no killed one.
                    (worker := psutil.Process(process.pid)).suspend()
                    doomed += worker.children(recursive=True)
            process.kill()
        for child in doomed:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        for process, _ in self._every:
            process.wait()
        _wait_for(doomed)

    def _take(self) -> tuple[subprocess.Popen[bytes], Channel]:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            if self._idle:
                return self._idle.pop()
            ours, theirs = socket.socketpair()
            paths = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "conformance.hunt.worker"],
                    env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
                    stdin=theirs.fileno(),
                    process_group=0,  # Ctrl-C is the hunt's to handle.
                )
            channel = Channel(ours)
            self._every.append((process, channel))
            channel.send((replace(self._settings, worker=len(self._every) - 1), self._run))
            return process, channel


def _wait_for(orphans: list[psutil.Process]) -> None:
    """In a container nothing may reap them, so a zombie counts as gone."""
    deadline = time.monotonic() + _SECONDS_TO_DIE
    for orphan in orphans:
        with suppress(psutil.NoSuchProcess):
            while orphan.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.02)
