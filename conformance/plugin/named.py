"""The cases of `--kernel`, and what a run says about the names that led to them."""

from typing import Any

import pytest

from conformance.names.lookup import Lookup, look_up
from conformance.running.environment import Environment
from conformance.testgen.cases import Case, parse_cases

_CASES = "conformance_named_cases"


class _NameNotes:
    """Says what each name led to before the run, and what was not tested both before it and after."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_CASES] = [case.name for case in self._lookup.cases]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Not in the header, which -q hides."""
        if terminal := session.config.pluginmanager.get_plugin("terminalreporter"):
            for line in (*self._lookup.notes, *self._lookup.caveats):
                terminal.write_line(line)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._lookup.caveats and not terminalreporter.config.option.collectonly:
            terminalreporter.section("asked for, and not tested", yellow=True)
            terminalreporter.line("\n".join(self._lookup.caveats))


def named_cases(config: pytest.Config, environment: Environment) -> list[Case]:
    """A worker is told the cases by our own names, so that the manifest is read once in a run."""
    if worker := getattr(config, "workerinput", None):
        return [
            case for name in worker.get(_CASES, ()) for case in parse_cases(name, known=environment.issues)
        ]
    lookup = look_up(config.option.kernel, environment.settings, environment.issues)
    config.pluginmanager.register(_NameNotes(lookup))
    return lookup.cases
