"""Refuses a run for what shows only once its cases are known, and before anything is built."""

from collections.abc import Generator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import pytest

from conformance.errors import UsageError
from conformance.plugin.collection import EARLIER_RUN, ENVIRONMENT, SUITES
from conformance.plugin.resuming import inputs_of
from conformance.plugin.scale_out import Selection
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.testgen.registry import family_of
from conformance.testgen.shapes.files import read_shapes
from conformance.testgen.shipped import shipped_suites
from conformance.testgen.suite import Level, Suite

_REFUSAL = "conformance_refusal"


class Admission:
    """Under xdist only the workers collect. One that refuses runs nothing, and the controller says why."""

    def __init__(self, config: pytest.Config, selection: Selection) -> None:
        self._config, self._selection = config, selection
        self._refusal = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not self._selection.cases or self._config.option.collectonly:
            return
        try:
            self._check(self._selection.cases)
        except UsageError as error:
            self._refusal = str(error)
            getattr(self._config, "workeroutput", {})[_REFUSAL] = self._refusal
            session.items.clear()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._refusal = getattr(node, "workeroutput", {}).get(_REFUSAL) or self._refusal

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        result = yield
        if self._refusal and not hasattr(self._config, "workerinput"):
            raise pytest.UsageError(self._refusal)
        return result

    def _check(self, cases: Sequence[Case]) -> None:
        stash = self._config.stash
        environment, earlier = stash[ENVIRONMENT], stash.get(EARLIER_RUN, None)
        if hasattr(self._config, "workerinput"):
            # On another host, the controller could not.
            environment.check()
        # Every case's columns are read now, so that a bad row is a usage error.
        if (file := environment.settings.problems) and not sum(map(bool, map(environment.shapes_of, cases))):
            for case in filter(attrgetter("takes_shapes"), cases):
                # It says which header the file lacks.
                read_shapes(file, family_of(case.kernel).shape_columns(case.kernel))
            raise UsageError(
                "--problems adds shapes to GEMM cases and to UserKernels, and none is selected. "
                "No shape would run."
            )
        _check_witnesses(environment, cases, stash.get(SUITES, []))
        if earlier or getattr(self._config.option, "xmlpath", None):
            self._selection.run_properties |= inputs_of(environment)
        if earlier:
            earlier.check(self._selection.run_properties)


def _check_witnesses(environment: Environment, cases: Sequence[Case], collected: Sequence[Suite]) -> None:
    """Only a witness can show that an issue is mended. Without one, its problems would never run again."""
    for issue in environment.issues:
        is_used = (
            issue.is_users
            and issue.problems
            and not issue.is_retired
            and any(issue.touches(c.kernel, c.compiler) for c in cases)
        )
        if is_used and not any(case.witnesses == issue for case in cases):
            # The nightly level's sweeps take seconds to make.
            suites = sorted(
                chain(collected, shipped_suites()), key=lambda suite: suite.level is Level.NIGHTLY
            )
            if not any(issue.witness in suite.kernels for suite in suites):
                raise UsageError(
                    f"the witness of the known issue {issue.id} is in no suite, so the problems that it sets "
                    f"aside would never run. Add {issue.witness_name} to a suite of this run."
                )
