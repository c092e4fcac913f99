"""Runs jobs in a child process, so that a crash or a hang costs one case and not the run."""

import os
import signal
import socket
import subprocess
from contextlib import suppress
from typing import Any

from conformance.execution.channel import HUNG_UP, Channel
from conformance.execution.children import module_command, start_child
from conformance.execution.device import Device
from conformance.execution.plan import Job, Outputs
from conformance.verdict import SENT_SIGNALS, CannotRun, Failure, FailureKind, MachineTrouble

# Starting CUDA in many processes at once can be slow, and is not the kernel's time.
_START_SECONDS = 300
# The CPU executor keeps the deadline itself, and can say where the kernel was. Let it answer first.
_GRACE_SECONDS = 2
# What a trap instruction raises on x86 and on Arm.
_TRAPS = (signal.SIGILL, signal.SIGTRAP)


class Sandbox:
    """The parent's handle on a child process in which one executor runs jobs.

    A faulty kernel can crash its process, hang, or spoil a CUDA context for good. So no kernel runs in
    pytest's process. The child serves job after job while they succeed. After an error it is killed, and the
    next job starts a new one.
    """

    def __init__(self, device: Device) -> None:
        self._executor = str(device.ordinal) if device.is_gpu else f"{device.name}:{device.multiprocessors}"
        self._child: tuple[subprocess.Popen[bytes], Channel] | None = None
        self._is_ready = False

    def warm_up(self) -> None:
        """Lets the child start while the caller does other work. Otherwise it starts with the first job."""
        self._child = self._child or self._start()

    def wait_until_warm(self) -> None:
        if self._child:
            self._ready_channel()

    def run(self, job: Job) -> list[Outputs]:
        try:
            channel = self._ready_channel()
            # If the child is gone, the answer says how it ended.
            with suppress(ConnectionError):
                channel.send(job)
            outputs: list[Outputs] = self._receive(job.timeout + _GRACE_SECONDS, job.timeout)
        except CannotRun:
            raise
        except BaseException as cause:
            self._discard(cause)
            raise
        return outputs

    def end_case(self) -> list[Failure]:
        """Returns the failures that show only after a case's last job. Only a sanitizer has any."""
        return []

    def close(self) -> None:
        if self._child:
            (process, channel), self._child = self._child, None
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            channel.close()

    def _ready_channel(self) -> Channel:
        try:
            _, channel = self._child = self._child or self._start()
            if not self._is_ready:
                self._receive(_START_SECONDS, _START_SECONDS)
        except (Failure, OSError) as error:
            is_late = isinstance(error, Failure) and error.kind is FailureKind.TIMEOUT
            cause = f"it took over {_START_SECONDS} s" if is_late else getattr(error, "headline", error)
            raise MachineTrouble(f"no process could be started to run kernels in: {cause}") from None
        self._is_ready = True
        return channel

    def _discard(self, cause: BaseException) -> None:
        """Ends the child after an error, which may have spoiled its CUDA context."""
        self.close()

    def _command(self) -> list[str]:
        return module_command("conformance.execution.child", self._executor)

    def _start(self) -> tuple[subprocess.Popen[bytes], Channel]:
        ours, theirs = socket.socketpair()
        with theirs:
            channel = Channel.offering_memory(ours)
            process = start_child(self._command(), theirs)
        self._is_ready = False
        return process, channel

    def _receive(self, patience: float, limit: float) -> Any:
        assert self._child
        process, channel = self._child
        if not channel.answers_within(patience):
            raise Failure(FailureKind.TIMEOUT, f"the kernel did not end within {limit:g} s")
        try:
            answer = channel.receive()
        except HUNG_UP:
            code = process.wait()
            cause = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit code {code}"
            headline = f"the process that plans and runs the kernel died: {cause}"
            if -code in SENT_SIGNALS:
                raise MachineTrouble(
                    f"{headline}. It was killed from outside, or for lack of memory"
                ) from None
            hint = {"hint": "suspect an integer division by zero in the host code"} if -code in _TRAPS else {}
            raise Failure(FailureKind.FAULT, headline, hint) from None
        if isinstance(answer, Exception):
            raise answer
        return answer
