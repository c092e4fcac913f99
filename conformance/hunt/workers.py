"""The runners of a hunt."""

import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from functools import partial

from conformance.execution.channel import HUNG_UP
from conformance.hunt.verdicts import verdicts
from conformance.runners.outcome import Ending, Outcome, trouble
from conformance.runners.runner import Runner, kill_all
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case


class Workers:
    """Starts a runner whenever all are busy, and keeps it for later cases. Many threads may call `run`."""

    def __init__(self, settings: Settings, run: str) -> None:
        self._settings, self._run, self._lock = settings, run, threading.Lock()
        self._every, self._idle = list[Runner](), list[Runner]()
        self._is_closed = False

    def run(self, case: Case) -> Outcome:
        """Raises CancelledError if `close` comes before any verdict."""
        outcome = None
        try:
            runner, is_new = self._take()
        except OSError as error:
            return trouble(f"no worker could be started: {error.strerror}", {})
        with suppress(*HUNG_UP):
            if is_new:
                settings = replace(self._settings, worker=self._every.index(runner))
                runner.prepare(partial(Environment, settings, self._run))
            for latest in runner.outcomes(partial(verdicts, case.name)):
                # Trouble during shrinking does not take the failure back.
                is_trouble = latest.ending is Ending.TROUBLE
                outcome = replace(outcome, is_final=True) if outcome and is_trouble else latest
            with self._lock:
                self._idle.append(runner)
        if not outcome and self._is_closed:
            raise CancelledError
        return outcome or trouble(f"its worker ended with the code {runner.process.wait()}", {})

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        kill_all(self._every)

    def _take(self) -> tuple[Runner, bool]:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            if self._idle:
                return self._idle.pop(), False
            self._every.append(Runner())
            return self._every[-1], True
