"""The pytest hooks. Load them with `-p conformance.plugin`.

The command imports this package before pytest does, so pytest must not try to: PYTEST_DONT_REWRITE
"""

import os
import uuid
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pytest

from conformance.errors import UsageError
from conformance.plugin import scale_out
from conformance.plugin.admission import Admission
from conformance.plugin.changed import ChangedFrom
from conformance.plugin.collection import (
    EARLIER_RUN,
    ENVIRONMENT,
    NAMED_CASES,
    CaseItem,
    NamedCases,
    notes_on_sweeps,
    suite_items,
    with_ported_cases,
)
from conformance.plugin.journaling import Journaling, open_journal, open_journal_for
from conformance.plugin.named import named_cases
from conformance.plugin.overlap import Overlap, wait_for_a_build
from conformance.plugin.progress import progress_of
from conformance.plugin.resuming import EarlierRun
from conformance.reporting.junit import MACHINE_ERROR
from conformance.reporting.summary import summarise
from conformance.running import options
from conformance.running.environment import Environment
from conformance.testgen.suite import Suite

_HEADER = pytest.StashKey[list[str]]()
_IS_CONFIGURED = pytest.StashKey[bool]()
_RESUMED = "conformance_resumed"


@contextmanager
def _short_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    config = pluginmanager.get_plugin("pytestconfig")
    assert isinstance(config, pytest.Config)
    config.add_cleanup(partial(_after_a_bad_command_line, config))
    group = parser.getgroup("conformance", "CUTLASS conformance")
    options.add_options(group.addoption)
    help_text = "test this kernel instead of the suites; may be repeated"
    group.addoption("--kernel", action="append", default=[], metavar="NAME", help=help_text)


def _after_a_bad_command_line(config: pytest.Config) -> None:
    """pytest then configures no plugin, and would leave the last run's JUnit file."""
    if _IS_CONFIGURED not in config.stash and not hasattr(config, "workerinput"):
        open_journal_for(config.invocation_params.args)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    """Before xdist reads its options. A quick check has no use for workers."""
    if config.option.changed_from is not None:
        config.option.numprocesses, config.option.tx, config.option.dist = None, [], "no"
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kernel(**fields): the fields of a case, for -m 'kernel(a=\"f16\")'")
    config.stash[_IS_CONFIGURED] = True
    worker, option = getattr(config, "workerinput", None), config.option
    with _short_errors():
        if not (worker or option.help or option.markers):
            journal = open_journal(getattr(option, "xmlpath", None), option.resume)
            config.pluginmanager.register(Journaling(config, journal))
        settings = replace(options.read_settings(option), worker=scale_out.worker_number(config))
        progress = progress_of(config)
        environment = Environment(
            settings, worker["testrunuid"] if worker else uuid.uuid4().hex, progress.say
        )
        config.stash[NAMED_CASES] = named_cases(config, environment)
        config.stash[ENVIRONMENT] = environment
        config.add_cleanup(environment.close)
        if settings.resume:
            config.stash[EARLIER_RUN] = (
                EarlierRun.from_plain_data(*worker[_RESUMED]) if worker else EarlierRun.read(settings.resume)
            )
        runs_nothing = option.collectonly or option.help or option.markers
        if not (worker or runs_nothing or scale_out.has_remote_workers(config)):
            environment.find_all()
            if not scale_out.has_workers(config):
                environment.warm_up()
            config.stash[_HEADER] = environment.check(scale_out.local_workers(config))
        selection = scale_out.Selection(config, settings.shard)
        if settings.changed_from and not (option.help or option.markers):
            config.pluginmanager.register(ChangedFrom(config, environment, selection))
    config.pluginmanager.register(Overlap(config, environment, progress))
    config.pluginmanager.register(selection)
    config.pluginmanager.register(Admission(config, selection))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    if earlier := node.config.stash.get(EARLIER_RUN, None):
        node.workerinput[_RESUMED] = earlier.as_plain_data()


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    """xdist would count every core of the host, also in a container that may use few."""
    return None if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ else scale_out.worker_count(config)


def pytest_report_header(config: pytest.Config) -> list[str]:
    return config.stash.get(_HEADER, [])


def pytest_pycollect_makeitem(collector: pytest.Collector, obj: object) -> list[CaseItem] | None:
    return suite_items(collector, obj) if isinstance(obj, Suite) else None


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> pytest.CollectReport | None:
    if isinstance(collector, pytest.Session) and collector.config.stash[NAMED_CASES]:
        named = NamedCases.from_parent(collector, name="named", nodeid="named")
        return pytest.CollectReport(collector.nodeid, "passed", None, [named])
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = sorted(with_ported_cases(items), key=wait_for_a_build)


def pytest_exception_interact(
    node: pytest.Item | pytest.Collector, call: pytest.CallInfo[object], report: pytest.CollectReport
) -> None:
    """A mistake in a suite file gets its line and its cause, and no traceback."""
    if isinstance(node, pytest.Module) and call.excinfo and isinstance(call.excinfo.value, UsageError):
        lines = [entry.lineno + 1 for entry in call.excinfo.traceback if entry.path == node.path]
        report.longrepr = f"{node.nodeid}:{lines[-1] if lines else 1}: {call.excinfo.value}"


def pytest_report_collectionfinish(config: pytest.Config, items: list[pytest.Item]) -> list[str]:
    return notes_on_sweeps(config, items)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtestloop() -> Generator[None, object, object]:
    with _short_errors():
        return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call" and MACHINE_ERROR in dict(report.user_properties):
        # To pytest and in JUnit, what goes wrong around a test is an error, and no failure of the test.
        report.when = "setup"
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    results = [
        (outcome, properties)
        for outcome in ("passed", "failed", "skipped", "xfailed", "error")
        for report in terminalreporter.stats.get(outcome, [])
        if "ran_on" in (properties := dict(getattr(report, "user_properties", ())))
    ]
    if lines := list(summarise(results, bool(terminalreporter.config.option.problems))):
        terminalreporter.section("conformance")
        terminalreporter.line("\n".join(lines))
