"""One hunt, from its first draw to its exit code."""

import math
import os
import signal
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from conformance.errors import UsageError
from conformance.execution.device import Device
from conformance.hunt import summary
from conformance.hunt.lots import Lots
from conformance.hunt.name_filter import NameFilter
from conformance.hunt.pipeline import Pipeline
from conformance.hunt.results import Results
from conformance.hunt.workers import Workers
from conformance.runners.outcome import Ending, Outcome
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.toolchain.cache import Cache

_GRACE_SECONDS = 20
"""After the deadline, cases that are built may run for this long."""
_SECONDS_BETWEEN_REPORTS, _SECONDS_BETWEEN_LOOKS = 15, 0.2
# Each worker has a CUDA context, which takes hundreds of megabytes of its GPU's memory.
_MOST_WORKERS_ON_A_GPU = 16


def run_hunt(
    settings: Settings, names: NameFilter, results: Results, minutes: float, most_cases: int | None
) -> pytest.ExitCode:
    start, run = time.monotonic(), uuid.uuid4().hex
    environment, cores = Environment(settings, run), len(os.sched_getaffinity(0))
    if not (device := environment.device):
        raise UsageError("a hunt must run its kernels, so it does not take --run-on none.")
    header, _ = environment.check(), environment.issues
    try:
        Cache(settings.kernel_cache).check_writable()
    except OSError as error:
        raise UsageError(
            f"cannot keep the kernel cache in {settings.kernel_cache}: {error.strerror}."
        ) from None
    header[2] = (
        f"hunting on {device.name} and {cores} cores for {minutes:g} min; data seed: {settings.data_seed}"
    )
    print(*header, sep="\n", flush=True)
    results.describe({"hunt_minutes": f"{minutes:g}", "hunt_names": names.text})

    pipeline = Pipeline(environment, Workers(settings, run), cores, _most_workers(device, cores))
    hunt = _Hunt(Lots(environment, names), pipeline, results, start, most_cases or math.inf)
    with _interruptions() as interrupted:
        hunt.run(start + 60 * minutes, interrupted)
        if not interrupted:
            results.finish()
    return hunt.conclude(names, bool(interrupted))


class _Hunt:
    def __init__(self, lots: Lots, pipeline: Pipeline, results: Results, start: float, room: float) -> None:
        self._lots, self._pipeline, self._results, self._start = lots, pipeline, results, start
        self._sequence, self._room = iter(lots), room
        self._drawn, self._has_drawn_all = 0, False

    def run(self, deadline: float, interrupted: list[int]) -> None:
        pipeline, last_report = self._pipeline, self._start
        try:
            while (now := time.monotonic()) < deadline + _GRACE_SECONDS and not interrupted:
                may_draw = now < deadline and self._drawn < self._room and not self._has_drawn_all
                if now >= deadline:
                    pipeline.stop_compiling()
                if is_drawing := may_draw and pipeline.wants_cases:
                    self._draw()
                elif pipeline.is_idle:
                    return
                for case, outcome in pipeline.advance(0 if is_drawing else _SECONDS_BETWEEN_LOOKS):
                    self._note(case, outcome)
                if now - last_report >= _SECONDS_BETWEEN_REPORTS:
                    last_report = now
                    self._say(f"{summary.tally(self._results)}; {pipeline.unfinished:,} under way")
        finally:
            for case, outcome in pipeline.close():
                self._note(case, outcome)

    def conclude(self, names: NameFilter, was_interrupted: bool) -> pytest.ExitCode:
        """Prints the summary."""
        results, lots, pipeline = self._results, self._lots, self._pipeline
        lines = [
            *summary.failures(results.outcomes),
            "",
            *summary.coverage(results.outcomes),
            *summary.not_tested(lots.passed_over, pipeline.unfinished, pipeline.cut_short),
        ]
        counts = results.counts
        exit_code = (
            pytest.ExitCode.TESTS_FAILED
            if counts[Ending.FAILED] or counts[Ending.TROUBLE]
            else pytest.ExitCode.OK
        )
        wanted = f"that matches -k {names.text!r}" if names.text else "for these compilers"
        if was_interrupted:
            exit_code = pytest.ExitCode.INTERRUPTED
            lines.append("interrupted, so the JUnit file reads as incomplete")
        elif self._has_drawn_all and not self._drawn:
            exit_code = pytest.ExitCode.NO_TESTS_COLLECTED
            lines += [f"left out: {cause}" for cause, _ in lots.out_of_reach.most_common(3)]
            lines.append(f"ERROR: found no case {wanted} and can be hunted here")
        elif exit_code is pytest.ExitCode.OK and not counts[Ending.PASSED]:
            exit_code = pytest.ExitCode.TESTS_FAILED
            lines.append(
                "ERROR: no kernel ran to its end, so this hunt shows nothing. Give it more --minutes"
            )
        elif self._has_drawn_all:
            lines.append(f"found no further case {wanted}")
        print(*lines, sep="\n")
        self._say(f"{summary.tally(results)}; wrote {results.path}")
        return exit_code

    def _draw(self) -> None:
        lot = next(self._sequence, None)
        self._has_drawn_all = lot is None
        if lot:
            lot = lot[: int(min(len(lot), self._room - self._drawn))]
            self._drawn += len(lot)
            self._pipeline.add(lot)

    def _note(self, case: Case, outcome: Outcome) -> None:
        self._results.add(case, outcome)
        if outcome.ending in (Ending.FAILED, Ending.TROUBLE):
            self._say(f"{outcome.ending}: {case.name}\n        {outcome.text.splitlines()[0]}")

    def _say(self, line: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - self._start), 60)
        print(f"{minutes:3}:{seconds:02}  {line}", flush=True)


def _most_workers(device: Device, cores: int) -> int:
    if not device.is_gpu:
        return cores
    # Imported here, because a hunt with no GPU should not pay for the CUDA bindings.
    from conformance.execution import driver

    return driver.gpu_count() * (_MOST_WORKERS_ON_A_GPU if device.is_shared_gpu else 1)


@contextmanager
def _interruptions() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM only join the list, so that neither can strike while processes are being ended."""
    received = list[int]()
    heeded = [each for each in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(each) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, lambda sent, _: received.append(sent)) for number in heeded}
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
