"""Cases as pytest items."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest

from conformance.errors import UsageError, unknown
from conformance.kernels.kernel import Kernel
from conformance.plugin.resuming import EarlierRun
from conformance.reporting.junit import RESUMED, Result, Status
from conformance.runners.outcome import Ending, Outcome, outcome_of_test
from conformance.running.environment import Environment
from conformance.testgen.cases import Case, cases_of
from conformance.testgen.registry import family_of, problem_classes
from conformance.testgen.suite import Level, Suite

ENVIRONMENT = pytest.StashKey[Environment]()
NAMED_CASES = pytest.StashKey[list[Case]]()
EARLIER_RUN = pytest.StashKey[EarlierRun]()
SUITES = pytest.StashKey[list[Suite]]()
"""All that were collected, of any level."""
_NAMED = pytest.StashKey[dict[str, Kernel]]()
_COLLECTED = pytest.StashKey[set[Case]]()


class CaseItem(pytest.Item):
    """One case as a pytest test. It turns each way in which the case can end into pytest's outcome."""

    def __init__(self, *, case: Case, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case
        self.ran_ahead: tuple[Outcome, str] | None = None
        """If a runner had the case: how it ended, and what it printed."""
        self.add_marker(pytest.mark.kernel(**case.kernel.keywords(), compiler=case.compiler))

    @property
    def earlier_result(self) -> Result | None:
        """Under `--resume`, the result that stands without a run."""
        earlier = self.config.stash.get(EARLIER_RUN, None)
        return earlier.result_of(self.case) if earlier else None

    def runtest(self) -> None:
        if result := self.earlier_result:
            self._repeat(result)
        else:
            self._run()

    def _repeat(self, result: Result) -> None:
        """As an outcome of this run, so that it counts in the summary, the exit code and JUnit."""
        self.user_properties[:] = (result.properties | {RESUMED: "true"}).items()
        if result.status is Status.FAILED:
            raise pytest.fail.Exception(result.text, pytrace=False)
        if result.status is Status.KNOWN:
            raise pytest.xfail.Exception(result.text)
        if not result.status.is_pass:
            raise pytest.skip.Exception(result.text, _use_item_location=True)

    def _run(self) -> None:
        if self.ran_ahead:
            outcome, printed = self.ran_ahead
            print(printed, end="", file=sys.stderr)
        else:
            node = f"{os.path.relpath(self.path)}::{self.name}"
            outcome = outcome_of_test(self.case, self.config.stash[ENVIRONMENT], node)
        self.user_properties[:] = outcome.properties.items()
        if outcome.ending in (Ending.FAILED, Ending.TROUBLE):
            raise pytest.fail.Exception(outcome.text, pytrace=False)
        if outcome.ending is Ending.KNOWN:
            raise pytest.xfail.Exception(outcome.text)
        if outcome.ending is Ending.SKIPPED:
            raise pytest.skip.Exception(outcome.text, _use_item_location=True)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, pytest.fail.Exception):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class NamedCases(pytest.Collector):
    """The cases that `--kernel` names, in place of any suite."""

    def collect(self) -> Iterator[CaseItem]:
        return _items(self, self.config.stash[NAMED_CASES])


def suite_items(parent: pytest.Collector, suite: Suite) -> list[CaseItem]:
    environment = parent.config.stash[ENVIRONMENT]
    settings = environment.settings
    parent.config.stash.setdefault(SUITES, []).append(suite)
    if not settings.level.includes(suite.level):
        return []
    for kernel in suite.kernels:
        _check_kernel(parent.config, kernel)
    return list(
        _items(parent, cases_of(suite.kernels, settings.level, settings.compilers, environment.issues))
    )


def notes_on_sweeps(config: pytest.Config, selected: Iterable[pytest.Item]) -> list[str]:
    """What was dropped from the sweeps that have a selected kernel."""
    kernels = {item.case.kernel for item in selected if isinstance(item, CaseItem)}
    level = config.stash[ENVIRONMENT].settings.level
    suites = (suite for suite in config.stash.get(SUITES, []) if level.includes(suite.level))
    # A sweep that lost every kernel counts as selected if its suite is.
    sweeps = (
        each for suite in suites for each in suite.sweeps if kernels.intersection(each or suite.kernels)
    )
    dropped = sum((sweep.dropped for sweep in sweeps), Counter[str]())
    return [f"sweeps dropped {count}: {rule}" for rule, count in dropped.items()]


def with_ported_cases(items: Iterable[pytest.Item]) -> Iterator[pytest.Item]:
    """Each method that `add_test_gemm` made becomes a case, if the run's level and compilers have it."""
    for item in items:
        case = getattr(getattr(item, "obj", None), "conformance_case", None)
        settings = item.config.stash[ENVIRONMENT].settings
        if not isinstance(case, Case):
            yield item
        elif case.compiler in settings.compilers and settings.level.includes(Level.STANDARD):
            assert item.parent
            ported = CaseItem.from_parent(item.parent, name=case.name, case=case)
            if reason := getattr(getattr(item, "cls", None), "__unittest_skip_why__", None):
                ported.add_marker(pytest.mark.skip(reason=reason))
            yield ported


def _check_kernel(config: pytest.Config, kernel: Kernel) -> None:
    """That it has a family, and a name of its own. Only a user's kernel has a name that leaves something
    unsaid.
    """
    if config.stash.setdefault(_NAMED, {}).setdefault(kernel.name, kernel) != kernel:
        raise UsageError(f"two different kernels have the name {kernel.name}. Give each a label.")
    for name in family_of(kernel).unsupported_classes(kernel):
        if name not in problem_classes():
            raise unknown("class of problems", name, problem_classes())


def _items(parent: pytest.Collector, cases: Iterable[Case]) -> Iterator[CaseItem]:
    # Suites of one file may overlap, and pytest would run a repeated id twice.
    collected = parent.stash.setdefault(_COLLECTED, set())
    for case in cases:
        if case not in collected:
            collected.add(case)
            yield CaseItem.from_parent(parent, name=case.name, case=case)
