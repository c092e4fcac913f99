"""One selection of cases over shards, workers, GPUs and hosts."""

import hashlib
import os
import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from typing import Any

import pytest

from conformance.plugin.collection import CaseItem
from conformance.reporting.junit import FORMAT, RUN_PROPERTY_PREFIX
from conformance.testgen.cases import Case
from conformance.testgen.shards import Shard

# Each worker has a CUDA context, which takes hundreds of megabytes of its GPU's memory.
_MOST_WORKERS_ON_A_GPU = 16

RUN_PROPERTIES = "conformance_run_properties"
"""The attribute by which each report carries the run's properties, so that a run that is killed has them."""


def worker_count(config: pytest.Config) -> int:
    cores = len(os.sched_getaffinity(0))
    if (config.option.run_on or "auto").lower() not in ("cpu", "none"):
        from conformance.execution import driver

        with suppress(driver.DriverError):
            on_each = _MOST_WORKERS_ON_A_GPU if driver.find_gpu().is_shared_gpu else 1
            return min(cores, on_each * driver.gpu_count())
    return cores


def worker_number(config: pytest.Config) -> int:
    return int(re.sub(r"\D", "", getattr(config, "workerinput", {}).get("workerid", "")) or 0)


def has_workers(config: pytest.Config) -> bool:
    return bool(getattr(config.option, "tx", ()))


def local_workers(config: pytest.Config) -> int:
    """How many processes run cases, where all are on this host."""
    counts = (re.match(r"\d+(?=\*)", spec) for spec in getattr(config.option, "tx", ()))
    return max(1, sum(int(count[0]) if count else 1 for count in counts))


def junit_writer(config: pytest.Config) -> Any:
    """pytest's plugin for --junitxml, which has no public name. None without that option, and in a worker."""
    plugins = config.pluginmanager.get_plugins()
    return next((plugin for plugin in plugins if hasattr(type(plugin), "add_global_property")), None)


def has_remote_workers(config: pytest.Config) -> bool:
    return any(not re.match(r"(\d+\*)?popen", spec) for spec in getattr(config.option, "tx", ()))


class Selection:
    """Hooks that narrow the selection to one shard, and leave in JUnit what a report needs to miss a case."""

    def __init__(self, config: pytest.Config, shard: Shard | None) -> None:
        self._config, self._shard = config, shard or Shard(1, 1)
        self.run_properties: dict[str, str] = {}
        self.cases: list[Case] = []
        """Of all shards."""

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # A case that several files declare runs once, so that a name stands for one result.
        cases = {item.name: item for item in reversed(items) if isinstance(item, CaseItem)}
        ours = {item for item in cases.values() if self._shard.holds(item.case.kernel)}
        if cases:
            self._describe(cases, len(ours))
            self.cases = [item.case for item in cases.values()]
        # Tests of other kinds go with the first shard.
        ours_or_others = ours | {
            item for item in items if not isinstance(item, CaseItem) and self._shard.number == 1
        }
        if left_out := [item for item in items if item not in ours_or_others]:
            self._config.hook.pytest_deselected(items=left_out)
            items[:] = [item for item in items if item in ours_or_others]

    def replace_with(self, cases: Sequence[Case]) -> None:
        """For a run that picks its cases as it goes."""
        self._describe([case.name for case in cases], len(cases))

    def _describe(self, names: Iterable[str], in_this_shard: int) -> None:
        digest = hashlib.sha256(" ".join(sorted(names)).encode()).hexdigest()[:16]
        self.run_properties |= {"shard": str(self._shard), "selection": digest, "cases": str(in_this_shard)}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        setattr(report, RUN_PROPERTIES, self.run_properties)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.run_properties = self.run_properties or getattr(report, RUN_PROPERTIES, {})

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Under xdist only the workers collect."""
        self.run_properties = self.run_properties or getattr(node, "workeroutput", {}).get("conformance", {})

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        getattr(self._config, "workeroutput", {})["conformance"] = self.run_properties
        if self.run_properties and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            # The selection has cases, and other shards have them all.
            session.exitstatus = pytest.ExitCode.OK
        if writer := junit_writer(self._config):
            for name, value in {"format": str(FORMAT), **self.run_properties}.items():
                writer.add_global_property(RUN_PROPERTY_PREFIX + name, value)
