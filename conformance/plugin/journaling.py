"""The hooks that keep each result as it comes, and decide what an ending may claim."""

import argparse
import os
import re
import shlex
import signal
import sys
import threading
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import psutil
import pytest

from conformance.errors import UsageError
from conformance.plugin import scale_out
from conformance.reporting.journal import Journal
from conformance.reporting.junit import RESUMED, JunitFile, Result, read_case, read_junit
from conformance.reporting.proof import unproven

_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_RAN_TO_ITS_END = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


def open_journal(junit: str | None, resume: str | None) -> Journal | None:
    """From now on no earlier run's file at `junit` reads as this run's. What is resumed stays in it."""
    if not junit:
        return None
    path = Path(os.path.expandvars(junit)).expanduser()
    # Such as /dev/stdout, which holds no earlier run and cannot be written twice.
    if str(path).startswith(("/dev/std", "/dev/fd/", "/proc/")) or (path.exists() and not path.is_file()):
        return None
    path, earlier = path.resolve(), JunitFile(path)
    if resume:
        resumed = Path(resume).expanduser().resolve()
        with suppress(UsageError):
            earlier = read_junit(resumed, keeps_xml=True)
        if resumed == path and not earlier.run_properties:
            # It will be refused, and may be something that the user wants to keep.
            return None
    try:
        return Journal(path, earlier.run_properties, earlier.xml)
    except OSError as error:
        raise UsageError(f"cannot write the JUnit file {junit}: {error.strerror}.") from None


def open_journal_for(arguments: Sequence[str]) -> None:
    """The same from a command line that pytest has not read yet, or could not."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--junitxml", "--junit-xml", nargs="?")
    parser.add_argument("--resume", nargs="?")
    if not {"-h", "--help", "-V", "--version", "--markers"}.intersection(arguments):
        with suppress(ValueError, argparse.ArgumentError):
            given, _ = parser.parse_known_args(
                [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *arguments]
            )
            open_journal(given.junitxml, given.resume)


class Journaling:
    """For the process that hears of every result: the only one, or xdist's controller."""

    def __init__(self, config: pytest.Config, journal: Journal | None) -> None:
        self._config, self._journal = config, journal
        self._results: list[Result] = []
        self._objections: list[str] = []
        self._has_warned = self._has_lost_a_worker = False

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        def interrupt(number: int, frame: FrameType | None) -> None:
            signal.signal(number, signal.SIG_DFL)
            # Python drops an exception that is raised in a finaliser, and then this ends the run.
            session.shouldstop = "SIGTERM"
            raise KeyboardInterrupt("SIGTERM")

        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, interrupt)
            self._config.add_cleanup(_let_sigterm_kill)

    def pytest_keyboard_interrupt(self) -> None:
        """xdist would wait for its workers, for longer than a CI system waits for us."""
        for worker in psutil.Process().children() if scale_out.has_workers(self._config) else ():
            with suppress(psutil.NoSuchProcess):
                worker.terminate()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._keep(_testcase(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """First, so that whatever the terminal has shown is in the file."""
        if report.when != "call" and report.passed:
            return
        # xdist names no phase for the test that a worker died in. pytest's file then drops its result.
        self._has_lost_a_worker |= report.when not in ("setup", "call", "teardown")
        case = _testcase(report)
        if self._journal:
            self._journal.describe(getattr(report, scale_out.RUN_PROPERTIES, {}))
        if result := read_case(case):
            self._results.append(result)
        # The journal began with those.
        if not (result and RESUMED in result.properties):
            self._keep(case)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        if session.exitstatus == pytest.ExitCode.OK:
            self._objections = list(unproven(self._results))
        try:
            return (yield from self._finish_file(session))
        finally:
            if self._objections and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for objection in self._objections:
            terminalreporter.line(f"ERROR: {objection}", red=True, bold=True)

    def _finish_file(self, session: pytest.Session) -> Generator[None, object, object]:
        """pytest writes its file in place, so it gets a draft. Only a run that reached its end keeps that."""
        journal, writer = self._journal, scale_out.junit_writer(self._config)
        if not (journal and writer):
            return (yield)
        is_whole = session.exitstatus in _RAN_TO_ITS_END and not self._has_lost_a_worker
        path, writer.logfile = writer.logfile, str(journal.draft) if is_whole else os.devnull
        try:
            yield
            if is_whole:
                journal.adopt_draft()
        except OSError as error:
            self._objections.append(f"cannot write the JUnit file {path}: {error.strerror}")
        finally:
            writer.logfile = path
            journal.discard_draft()
        return None

    def _keep(self, case: Element) -> None:
        try:
            if self._journal:
                self._journal.add(case)
        except OSError as error:
            if not self._has_warned:
                print(f"\nconformance: cannot keep the results so far: {error.strerror}", file=sys.stderr)
            self._has_warned = True


def _let_sigterm_kill() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _testcase(report: Any) -> Element:
    """Returns a result's XML element as pytest would write it."""
    file, _, name = report.nodeid.rpartition("::")
    classname = re.sub(r"\.py\b", "", file).replace("/", ".").replace("::", ".")
    case = Element(
        "testcase", classname=classname, name=_legal(name), time=f"{getattr(report, 'duration', 0):.3f}"
    )
    properties = SubElement(case, "properties")
    for label, value in getattr(report, "user_properties", ()):
        SubElement(properties, "property", name=_legal(label), value=_legal(value))
    if report.failed:
        text = _legal(report.longrepr)
        tag = "failure" if report.when == "call" else "error"
        SubElement(case, tag, message=text.partition("\n")[0]).text = text
    elif report.skipped and hasattr(report, "wasxfail"):
        SubElement(
            case, "skipped", type="pytest.xfail", message=_legal(report.wasxfail).removeprefix("reason: ")
        )
    elif report.skipped:
        reason = _legal(report.longrepr[2]).removeprefix("Skipped: ")
        SubElement(case, "skipped", type="pytest.skip", message=reason)
    return case


def _legal(value: object) -> str:
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", str(value))
