"""One selection of cases over shards, workers, GPUs and hosts."""

import hashlib
import os
import re
from contextlib import suppress
from typing import Any

import pytest

from conformance.collection import CaseItem
from conformance.reporting.junit import FORMAT
from conformance.testgen.shards import Shard

# Each worker has a CUDA context, which takes hundreds of megabytes of its GPU's memory.
_MOST_WORKERS_ON_A_GPU = 16


def worker_count(config: pytest.Config) -> int:
    cores = len(os.sched_getaffinity(0))
    if str(config.option.run_on).lower() not in ("cpu", "none"):
        from conformance.execution import driver

        with suppress(driver.DriverError):
            return min(cores, _MOST_WORKERS_ON_A_GPU * max(1, driver.gpu_count()))
    return cores


def worker_number(config: pytest.Config) -> int:
    return int(re.sub(r"\D", "", getattr(config, "workerinput", {}).get("workerid", "")) or 0)


def has_workers(config: pytest.Config) -> bool:
    return bool(getattr(config.option, "tx", ()))


def has_remote_workers(config: pytest.Config) -> bool:
    return any(not re.match(r"(\d+\*)?popen", spec) for spec in getattr(config.option, "tx", ()))


class Selection:
    """Hooks that narrow the selection to one shard, and leave in JUnit what a report needs to miss a case."""

    def __init__(self, config: pytest.Config, shard: Shard | None) -> None:
        self._config, self._shard = config, shard or Shard(1, 1)
        self._facts: dict[str, Any] = {}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # A case that several files declare runs once, so that a name stands for one result.
        cases = {item.name: item for item in reversed(items) if isinstance(item, CaseItem)}
        ours = {item for item in cases.values() if self._shard.holds(item.case.kernel)}
        if cases:
            digest = hashlib.sha256(" ".join(sorted(cases)).encode()).hexdigest()[:16]
            self._facts = {"shard": str(self._shard), "selection": digest, "cases": len(ours)}
        # Tests of other kinds go with the first shard.
        ours_or_others = ours | {
            item for item in items if not isinstance(item, CaseItem) and self._shard.number == 1
        }
        if left_out := [item for item in items if item not in ours_or_others]:
            self._config.hook.pytest_deselected(items=left_out)
            items[:] = [item for item in items if item in ours_or_others]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Under xdist only the workers collect."""
        self._facts = getattr(node, "workeroutput", {}).get("conformance") or self._facts

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        getattr(self._config, "workeroutput", {})["conformance"] = self._facts
        if self._facts and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            # The selection has cases, and other shards have them all.
            session.exitstatus = pytest.ExitCode.OK
        for plugin in self._config.pluginmanager.get_plugins():
            if hasattr(type(plugin), "add_global_property"):
                for name, value in {"format": FORMAT, **self._facts}.items():
                    plugin.add_global_property(f"conformance_{name}", value)
