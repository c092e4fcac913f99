"""A pytest plugin that notes when each case's result arrives, and how many problems it checked."""

import json
import time
from pathlib import Path

import pytest

FILE = "clock.json"

_arrivals = list[tuple[float, int]]()


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" and report.passed:
        _arrivals.append((time.monotonic(), int(str(dict(report.user_properties)["problems"]))))


def pytest_unconfigure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        Path(FILE).write_text(json.dumps(_arrivals))
