"""A pytest plugin that notes when each case began and ended, and how many problems it checked."""

import json
from pathlib import Path

import pytest

FILE = "clock.json"

_cases = list[tuple[float, float, int]]()


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" and report.passed:
        _cases.append((report.start, report.stop, int(str(dict(report.user_properties)["problems"]))))


def pytest_unconfigure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        Path(FILE).write_text(json.dumps(_cases))
