"""The pytest hooks. Load them with `-p conformance.plugin`."""

import gc
import os
import uuid
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace

import pytest
from threadpoolctl import threadpool_limits

from conformance import options, scale_out
from conformance.allocator import keep_freed_memory
from conformance.collection import (
    DROPPED,
    ENVIRONMENT,
    NAMED_CASES,
    CaseItem,
    NamedCases,
    suite_items,
    with_ported_cases,
)
from conformance.environment import Environment
from conformance.errors import UsageError
from conformance.reporting.summary import summarise
from conformance.testgen.cases import parse_cases
from conformance.testgen.suite import Suite

_HEADER = pytest.StashKey[list[str]]()


@contextmanager
def _short_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("conformance", "CUTLASS conformance")
    options.add_options(group.addoption)
    help_text = "test this kernel instead of the suites; may be repeated"
    group.addoption("--kernel", action="append", default=[], metavar="NAME", help=help_text)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kernel(**fields): the fields of a case, for -m 'kernel(a=\"f16\")'")
    worker = getattr(config, "workerinput", None)
    with _short_errors():
        settings = replace(options.read_settings(config.option), worker=scale_out.worker_number(config))
        environment = Environment(settings, worker["testrunuid"] if worker else uuid.uuid4().hex)
        issues, names = environment.issues, config.option.kernel
        config.stash[NAMED_CASES] = [
            case for name in names for case in parse_cases(name, settings.compilers, issues)
        ]
        config.stash[ENVIRONMENT] = environment
        config.add_cleanup(environment.close)
        runs_nothing = config.option.collectonly or config.option.help or config.option.markers
        if not (worker or runs_nothing or scale_out.has_remote_workers(config)):
            if not scale_out.has_workers(config):
                environment.warm_up()
            config.stash[_HEADER] = environment.check()
    config.pluginmanager.register(scale_out.Selection(config, settings.shard))


@pytest.hookimpl(optionalhook=True)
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
    items[:] = with_ported_cases(items)


def pytest_exception_interact(
    node: pytest.Item | pytest.Collector, call: pytest.CallInfo[object], report: pytest.CollectReport
) -> None:
    """A mistake in a suite file gets its line and its cause, and no traceback."""
    if isinstance(node, pytest.Module) and call.excinfo and isinstance(call.excinfo.value, UsageError):
        lines = [entry.lineno + 1 for entry in call.excinfo.traceback if entry.path == node.path]
        report.longrepr = f"{node.nodeid}:{lines[-1] if lines else 1}: {call.excinfo.value}"


def pytest_report_collectionfinish(config: pytest.Config) -> list[str]:
    return [f"sweeps dropped {count}: {rule}" for rule, count in config.stash.get(DROPPED, {}).items()]


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    """Builds every selected case before the first one runs, because batches are far cheaper."""
    config, cases = session.config, [item.case for item in session.items if isinstance(item, CaseItem)]
    will_abort = session.testsfailed and not config.option.continue_on_collection_errors
    environment = config.stash[ENVIRONMENT]
    if not cases or will_abort or config.option.collectonly:
        environment.close()
        return (yield)
    with _short_errors():
        if hasattr(config, "workerinput"):
            # On another host, the controller could not.
            environment.check()
        environment.warm_up()
        offered = (case for case in cases if not environment.obstacle(case))
        environment.builder.build(unit for case in offered for unit in environment.units(case))
    keep_freed_memory()
    # Modules and items live to the end, and the collector would walk them again and again.
    gc.freeze()
    # The references are small, and BLAS threads in every worker would only fight for the cores.
    with threadpool_limits(1):
        return (yield)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    results = [
        (outcome, properties)
        for outcome in ("passed", "failed", "skipped", "xfailed")
        for report in terminalreporter.stats.get(outcome, [])
        if "ran_on" in (properties := dict(getattr(report, "user_properties", ())))
    ]
    if lines := list(summarise(results, bool(terminalreporter.config.option.problems))):
        terminalreporter.section("conformance")
        terminalreporter.line("\n".join(lines))
