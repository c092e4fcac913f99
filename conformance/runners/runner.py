"""The handle on one runner."""

import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO

import psutil

from conformance.execution.channel import Channel
from conformance.execution.children import module_command, start_child
from conformance.runners.outcome import Outcome
from conformance.running.environment import Environment

_SECONDS_TO_DIE = 5

Task = Callable[[Environment], Iterator[Outcome]]


class Runner:
    """A process that runs case after case, with a child of its own for the kernels.

    It is a new interpreter, since a fork would inherit the CUDA driver's state. So whatever it is given must
    be picklable. Its methods raise one of `HUNG_UP` once it is gone.
    """

    def __init__(self, output: IO[bytes] | None = None) -> None:
        """`output` takes what it and its kernels print."""
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = start_child(module_command("conformance.runners.process"), theirs, output)
        self._channel = Channel(ours)

    def prepare(self, make_environment: Callable[[], Environment]) -> None:
        """Returns when it has made its environment."""
        self._channel.send(make_environment)
        self._channel.receive()

    def outcomes(self, task: Task) -> Iterator[Outcome]:
        """Up to the first that is final."""
        self._channel.send(task)
        while not (outcome := self._channel.receive()).is_final:
            yield outcome
        yield outcome


def kill_all(runners: Iterable[Runner]) -> None:
    """Kills them with their children, and waits until the GPU is free of them."""
    processes, doomed = [runner.process for runner in runners], []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.poll() is None:
                # Stopped first, so that it starts no further child and tells of no killed one.
                (runner := psutil.Process(process.pid)).suspend()
                doomed += runner.children(recursive=True)
        process.kill()
    for child in doomed:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    for process in processes:
        process.wait()
    _wait_for(doomed)


def _wait_for(orphans: list[psutil.Process]) -> None:
    """In a container nothing may reap them, so a zombie counts as gone."""
    deadline = time.monotonic() + _SECONDS_TO_DIE
    for orphan in orphans:
        with suppress(psutil.NoSuchProcess):
            while orphan.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.02)
