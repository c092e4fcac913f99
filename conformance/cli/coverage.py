"""`conformance coverage`. pytest makes the selection, so every way to select cases works here too."""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pytest

from conformance.errors import UsageError
from conformance.plugin.collection import ENVIRONMENT, CaseItem
from conformance.reach.atlas import Atlas
from conformance.reach.coverage import Coverage
from conformance.reach.page import write_pages
from conformance.reach.tracing import Trace, trace
from conformance.reporting.summary import count_of_cases
from conformance.running.environment import Environment
from conformance.testgen.cases import Case

_SECONDS_BETWEEN_REPORTS = 15
_GIVING_VERDICTS = ("--junitxml", "--junit-xml", "--resume", "--changed-from", "--sanitize")


def refuse_verdicts(arguments: Sequence[str]) -> None:
    if given := next((each for each in arguments if each.partition("=")[0] in _GIVING_VERDICTS), None):
        raise UsageError(
            f"coverage takes no {given.partition('=')[0]}: its builds have instruments, and give no verdict. "
            "Use `conformance run`."
        )


class Selecting:
    """A pytest plugin that takes the selected cases, and lets none of them run."""

    cases: Sequence[Case] = ()
    environment: Environment

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.cases = [item.case for item in session.items if isinstance(item, CaseItem)]
        self.environment = session.config.stash[ENVIRONMENT]


def measure(cases: Sequence[Case], environment: Environment, given: argparse.Namespace) -> int:
    """`given` has the files to write."""
    include, has_run = environment.tools.cutlass.include, environment.device is not None
    for path in filter(None, (given.lcov, given.html, given.atlas)):
        _prepare(path)
    atlas = _atlas_in(given.atlas)
    print(*environment.check()[:2], f"tracing {count_of_cases(len(cases))}", sep="\n", flush=True)
    coverage, traces, last_report = Coverage(include, has_run), list[tuple[Case, Trace]](), time.monotonic()
    for case, traced in trace(cases, environment):
        coverage.add(traced)
        traces.append(
            (
                case,
                traced if given.atlas else Trace(cut_short=traced.cut_short, is_at_fault=traced.is_at_fault),
            )
        )
        if time.monotonic() - last_report >= _SECONDS_BETWEEN_REPORTS:
            print(f"conformance: traced {len(traces)} of {len(cases)}", file=sys.stderr, flush=True)
            last_report = time.monotonic()
    print(*coverage.summary(), "", *_shortfalls(traces), sep="\n", flush=True)
    given.lcov.write_text("".join(f"{line}\n" for line in coverage.lcov()), errors="surrogateescape")
    if given.html:
        what = "executed on the CPU" if has_run else "compiled"
        write_pages(coverage.headers, given.html, f"Lines that {count_of_cases(len(cases))} {what}")
    if given.atlas:
        atlas.record(traces, include)
        atlas.write(given.atlas)
    print("wrote", " and ".join(map(str, filter(None, (given.lcov, given.html, given.atlas)))))
    if any(traced.is_at_fault for _, traced in traces):
        return pytest.ExitCode.TESTS_FAILED
    has_code = any(header.compiled for header in coverage.headers)
    return pytest.ExitCode.OK if has_code else pytest.ExitCode.NO_TESTS_COLLECTED


def _prepare(path: Path) -> None:
    """Now, and not after an hour of builds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        is_new = not path.exists()
        path.open("a").close()
        if is_new:
            path.unlink()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}.") from None


def _atlas_in(file: Path | None) -> Atlas:
    try:
        return Atlas.read(file) if file and file.exists() else Atlas()
    except (OSError, EOFError, ValueError, KeyError, TypeError):
        raise UsageError(f"--atlas: {file} is there already, and is no atlas.") from None


def _shortfalls(traces: Sequence[tuple[Case, Trace]]) -> list[str]:
    expected = Counter(each.cut_short for _, each in traces if each.cut_short and not each.is_at_fault)
    return [
        f"{count_of_cases(sum(not each.cut_short for _, each in traces))} ran to the end on the CPU",
        *(f"{count_of_cases(count)} {cause}" for cause, count in expected.items()),
        *(f"FAILED {case.name}: {each.cut_short}" for case, each in traces if each.is_at_fault),
    ]
