"""`--changed-from`: runs the quick check's rounds in place of the whole selection."""

import tempfile
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from conformance.changes.edits import Edit, earlier_tree
from conformance.changes.quick_check import NO_PROOF, QuickCheck
from conformance.errors import UsageError
from conformance.plugin.collection import CaseItem
from conformance.plugin.scale_out import Selection
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.verdict import MachineTrouble

_VERDICT = "changed_lines_reached"


class _Verdict(pytest.Item):
    """The last test of a quick check. With it, JUnit too says whether the cases tested the edit."""

    def __init__(self, *, changed: "ChangedFrom", **arguments: Any) -> None:
        super().__init__(**arguments)
        self._changed = changed

    def runtest(self) -> None:
        changed = self._changed
        self.user_properties.append(("changed_lines", "\n".join(changed.findings)))
        if changed.is_only_comments:
            raise pytest.skip.Exception(changed.findings[0], _use_item_location=True)
        if not changed.has_reached_any:
            raise pytest.fail.Exception("\n".join(changed.findings), pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class ChangedFrom:
    """Each round depends on those before, so one process runs them all. Builds and traces use every core."""

    def __init__(self, config: pytest.Config, environment: Environment, selection: Selection) -> None:
        settings = environment.settings
        assert settings.changed_from
        if settings.shard or settings.resume or settings.run_on == "none":
            other = "--shard" if settings.shard else "--resume" if settings.resume else "--run-on none"
            raise UsageError(f"--changed-from picks its cases as it runs them, so it cannot take {other}.")
        self._config, self._environment, self._selection = config, environment, selection
        cleanup = ExitStack()
        config.add_cleanup(cleanup.close)
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="conformance-")))
        cutlass = environment.tools.cutlass
        self._edit = Edit.between(earlier_tree(settings.changed_from, cutlass, scratch), cutlass.include)
        self._items: dict[Case, CaseItem] = {}
        self._passed = set[str]()
        self.findings: list[str] = []
        self._has_begun = self.has_reached_any = False
        self.is_only_comments = bool(self._edit.headers and not self._edit.hunks)

    @pytest.hookimpl(trylast=True)
    def pytest_report_header(self) -> str:
        lines = sum(len(hunk.to_reach) for hunk in self._edit.hunks)
        return (
            f"changed from {self._environment.settings.changed_from}: "
            f"{lines:,} line{'s' * (lines != 1)} of code, in {len(self._edit.headers):,} of the headers"
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, object, object]:
        """After every other way to select, so that those narrow the cases to pick from."""
        result = yield
        self._items = {item.case: item for item in items if isinstance(item, CaseItem)}
        self._check = QuickCheck(self._edit, self._items, self._environment)
        if self._config.option.collectonly:
            items[:] = [self._items[case] for cases in self._check.plan() for case in cases]
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.testsfailed or self._config.option.collectonly or not session.items:
            return None
        selected, session.items, session.testscollected = session.items, [], 0
        self._has_begun = True
        self._selection.replace_with([])
        try:
            if self._run_rounds(session):
                self.findings, self.has_reached_any = self._findings(), self._check.has_reached_any
                self._run(
                    session, [_Verdict.from_parent(session, name=_VERDICT, nodeid=_VERDICT, changed=self)]
                )
        except MachineTrouble as trouble:
            raise session.Interrupted(f"trouble with the machine: {trouble}") from None
        finally:
            self._config.hook.pytest_deselected(items=list(set(selected).difference(session.items)))
        return True

    def _run_rounds(self, session: pytest.Session) -> bool:
        """Returns whether nothing failed."""
        for cases in self._check.rounds():
            self._environment.build_ahead(cases)
            self._run(session, [self._items[case] for case in cases])
            if session.testsfailed:
                return False
        return True

    def _run(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        session.testscollected += len(items)
        for item in items:
            session.items.append(item)
            self._selection.replace_with([each.case for each in session.items if isinstance(each, CaseItem)])
            self._config.hook.pytest_runtest_protocol(item=item, nextitem=None)
            if isinstance(item, CaseItem) and item.nodeid in self._passed:
                self._check.note_pass(item.case)
            if session.shouldstop:
                raise session.Interrupted(session.shouldstop)
            if session.testsfailed >= (self._config.option.maxfail or 1):
                return

    def _findings(self) -> list[str]:
        if not self._edit.headers:
            return [f"no header in {self._edit.new} differs from that tree, so nothing was tested"]
        if self.is_only_comments:
            return ["only comments and spacing changed, so nothing was built"]
        return list(self._check.findings())

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed:
            self._passed.add(report.nodeid)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._has_begun:
            terminalreporter.section("changed lines")
            stopped = ["It stopped at a failure, before it knew which changed lines the cases reach."]
            terminalreporter.line("\n".join([*(self.findings or stopped), NO_PROOF]))
