"""Counts a run's results so far, and estimates the rest."""

import os
import time
from typing import NamedTuple

import pytest

from conformance.reporting.junit import RESUMED
from conformance.toolchain.schedule import BuildProgress

# Fewer say too little about the others.
_CASES_FOR_AN_ESTIMATE = 4


class Status(NamedTuple):
    done: int
    cases: int
    failed: int
    build: BuildProgress
    seconds: float
    seconds_left: float | None

    def __str__(self) -> str:
        built, total, _ = self.build
        parts = (
            f"{self.done:,} of {self.cases:,} cases",
            self.failed and f"{self.failed:,} failed",
            built < total and f"{built:,} of {total:,} built",
            self.seconds_left is not None and f"about {_roughly(self.seconds_left)} left",
        )
        return ", ".join(part for part in parts if part)

    @property
    def share(self) -> float:
        """Of the whole time. Cases end in bursts, as their batches do, so their count would jump."""
        left = self.seconds_left
        return self.done / self.cases if left is None else self.seconds / (self.seconds + left)


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Tally:
    def __init__(self, tests: int = 0, at_once: int = 1) -> None:
        """`at_once` is how many processes run cases."""
        self.tests, self._at_once, self._start = tests, at_once, time.monotonic()
        self.build = BuildProgress(0, 0, 0)
        self._done, self._failed = set[str](), set[str]()
        self._timed, self._seconds = 0, 0.0

    def add(self, report: pytest.TestReport) -> None:
        if report.when != "call" and report.passed:
            return
        self._done.add(report.nodeid)
        if report.failed:
            self._failed.add(report.nodeid)
        if RESUMED not in dict(report.user_properties):
            self._timed, self._seconds = self._timed + 1, self._seconds + report.duration

    def status(self) -> Status:
        done, elapsed = len(self._done), time.monotonic() - self._start
        return Status(done, self.tests, len(self._failed), self.build, elapsed, self._seconds_left())

    def _seconds_left(self) -> float | None:
        of_the_build = self.build.seconds_left
        if of_the_build is None or self._timed < _CASES_FOR_AN_ESTIMATE:
            return of_the_build or None
        work = (self.tests - len(self._done)) * self._seconds / self._timed
        # Cases and compilers share the cores.
        return max(work / self._at_once, of_the_build + work / len(os.sched_getaffinity(0)))
