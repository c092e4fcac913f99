"""Tells how far a run has come, and names each failure as it arrives."""

import os
import sys
import threading
from collections.abc import Generator
from contextlib import suppress
from typing import Any, Protocol

import pytest

from conformance.plugin import scale_out
from conformance.plugin.displays import Display, PlainLines, open_display
from conformance.plugin.tally import Tally
from conformance.running.environment import report_progress
from conformance.toolchain.schedule import BuildProgress

_CHANNEL = "conformance_progress"
_SECONDS_BETWEEN_UPDATES = 0.25


class Listener(Protocol):
    """What a process that builds and runs cases tells of its work."""

    def say(self, line: str) -> None: ...

    def begin(self, tests: int, has_other_tests: bool, runners: int) -> None: ...

    def note_build(self, build: BuildProgress) -> None: ...


def progress_of(config: pytest.Config) -> Listener:
    if worker := getattr(config, "workerinput", None):
        return _ToTheController(worker[_CHANNEL])
    progress = Progress(config)
    config.pluginmanager.register(progress)
    return progress


class _ToTheController:
    def __init__(self, channel: Any) -> None:
        self._channel = channel

    def say(self, line: str) -> None:
        self._send("say", line)

    def begin(self, tests: int, has_other_tests: bool, runners: int) -> None:
        self._send("begin", tests, has_other_tests, runners)

    def note_build(self, build: BuildProgress) -> None:
        self._send("note_build", tuple(build))

    def _send(self, *message: object) -> None:
        # The controller may be gone.
        with suppress(OSError):
            self._channel.send(message)


class Progress:
    """The hooks of the process that hears of every result. Its display takes the place of pytest's dots.

    With -v, -s or --pdb, or among tests that are no cases, pytest's own output stays, and the display only
    tells of the build.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._lock, self._has_ended = config, threading.RLock(), threading.Event()
        # While a test runs, pytest points the usual descriptor at what it captures.
        assert sys.__stderr__
        self._stream = os.fdopen(os.dup(sys.__stderr__.fileno()), "w", errors="replace")
        config.add_cleanup(self._close)
        self._display: Display = PlainLines(self._stream)
        self._replaces_dots, self._tally = False, Tally()
        self._open_lines = scale_out.local_workers(config) * scale_out.has_workers(config)
        """While pytest is amid a line, for a worker that collects or a test that runs, ours are held back."""
        self._held = list[str]()

    def say(self, line: str) -> None:
        if self._has_ended.is_set():
            # `conformance coverage` builds after pytest has ended.
            report_progress(line)
            return
        with self._lock:
            self._held.append(f"conformance: {line}")
            self._say_what_is_held()

    def begin(self, tests: int, has_other_tests: bool, runners: int) -> None:
        """Under xdist each worker calls it."""
        config, option = self._config, self._config.option
        with self._lock:
            if self._tally.tests or self._has_ended.is_set():
                return
            self._tally = Tally(tests, max(runners, scale_out.local_workers(config)))
            is_verbose = self._terminal and config.get_verbosity(config.VERBOSITY_TEST_CASES) > 0
            wants_pytests = is_verbose or getattr(option, "capture", "") == "no" or option.usepdb
            if self._terminal and not (wants_pytests or has_other_tests):
                self._replaces_dots, self._terminal.showfspath = True, False
                self._display = open_display(self._stream)
        threading.Thread(target=self._keep_showing, daemon=True).start()

    def note_build(self, build: BuildProgress) -> None:
        self._tally.build = BuildProgress(*build)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.workerinput[_CHANNEL] = node.gateway.newchannel()
        channel.setcallback(lambda message: getattr(self, message[0])(*message[1:]))

    @pytest.hookimpl(optionalhook=True, trylast=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        self._close_a_line()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self) -> None:
        with self._lock:
            self._open_lines += not (self._replaces_dots or scale_out.has_workers(self._config))

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logfinish(self) -> None:
        self._close_a_line()

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, Any]:
        status = yield
        return (status[0], "", "") if self._replaces_dots else status

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Last, so that the journal has whatever is shown."""
        with self._lock:
            self._tally.add(report)
            if report.failed and self._replaces_dots:
                word = "FAILED" if report.when == "call" else "ERROR"
                headline = str(report.longrepr).strip().partition("\n")[0]
                self._display.say(f"{word} {report.nodeid.rpartition('::')[2]}\n  {headline}", is_bad=True)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            with self._lock:
                self._has_ended.set()
                self._display.close()
                self._replaces_dots = False

    @property
    def _terminal(self) -> Any:
        return self._config.pluginmanager.get_plugin("terminalreporter")

    def _close_a_line(self) -> None:
        with self._lock:
            self._open_lines = max(0, self._open_lines - 1)
            self._say_what_is_held()

    def _say_what_is_held(self) -> None:
        if self._held and self._may_write:
            self._start_a_line()
            self._display.say("\n".join(self._held))
            self._held.clear()

    @property
    def _may_write(self) -> bool:
        return not (self._open_lines or self._has_ended.is_set())

    def _start_a_line(self) -> None:
        # The log may lie on the disk that is full.
        with suppress(OSError):
            if self._terminal:
                self._terminal.ensure_newline()
                self._terminal.flush()

    def _keep_showing(self) -> None:
        while not self._has_ended.wait(_SECONDS_BETWEEN_UPDATES):
            with self._lock:
                has_news = self._replaces_dots or self._tally.build.built < self._tally.build.total
                if has_news and self._may_write and self._display.is_due:
                    self._start_a_line()
                    self._display.show(self._tally.status())

    def _close(self) -> None:
        with self._lock, suppress(OSError):
            self._has_ended.set()
            self._stream.close()
