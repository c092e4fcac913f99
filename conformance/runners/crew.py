"""Runs a selection's cases on several cores, ahead of the one process that reports them."""

import pickle
import tempfile
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress
from functools import partial
from itertools import groupby
from typing import IO

from conformance.errors import UsageError
from conformance.execution.channel import HUNG_UP
from conformance.runners.outcome import Ending, Outcome, outcome_of_test
from conformance.runners.runner import Runner, kill_all
from conformance.running.background import BackgroundBuild
from conformance.running.environment import Environment
from conformance.testgen.cases import Case, parse_cases
from conformance.testgen.registry import family_of, shipped_kernel_types

# Starting a runner costs about as much as two kernels on a GPU.
_KERNELS_FOR_EACH = 3
# Each has a CUDA context, which takes hundreds of megabytes of the GPU's memory.
_MOST_ON_A_GPU = 8
_LAST_ROUNDS = 3

_Result = tuple[Outcome, str] | None
"""A case's outcome and what it printed. None hands the case back."""


class Crew:
    """Runners that each take the next kernel with all its cases, so that they draw its trials once.

    Whatever they leave, the caller runs itself: a user's kernel, a case that is due before any runner is
    ready, and one that a runner could not finish. So the crew changes how long a run takes, and no result.
    """

    def __init__(self, cases: list[Case], environment: Environment, cores: int) -> None:
        self._environment, self._lock, self._cleanup = environment, threading.Lock(), ExitStack()
        shipped = filter(_is_of_a_shipped_family, cases)
        groups = [list(group) for _, group in groupby(shipped, lambda case: case.kernel)]
        self._results = dict[Case, Future[_Result]]()
        self._runners = dict[Runner, IO[bytes]]()
        self.size = _size(environment, cores, len(groups))
        self._unclaimed = dict(enumerate(_ending_together(groups, self.size)))
        self._group_of = {case: index for index, group in self._unclaimed.items() for case in group}
        # Now, while no build is at work on the same tools.
        self._copy = pickle.dumps(environment.copier()) if self.size else b""
        self._sample = groups[0][0].name if groups else ""

    def start(self, build: BackgroundBuild) -> None:
        # Fewer runners only take longer.
        with suppress(OSError):
            for _ in range(self.size):
                output = self._cleanup.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
                self._runners[runner := Runner(output)] = output
                feeder = threading.Thread(target=self._feed, args=[runner, build], daemon=True)
                feeder.start()
                self._cleanup.callback(feeder.join)

    def result_of(self, case: Case) -> _Result:
        """Waits for a runner that has the case. If none has, none will take it or its kernel's others."""
        with self._lock:
            self._unclaimed.pop(self._group_of.get(case, -1), None)
            result = self._results.pop(case, None)
        return result.result() if result else None

    def close(self) -> None:
        """The build must have been cancelled, or have ended."""
        kill_all(self._runners)
        self._cleanup.close()

    def _feed(self, runner: Runner, build: BackgroundBuild) -> None:
        with suppress(*HUNG_UP, CancelledError, UsageError):
            runner.prepare(partial(_ready_environment, self._copy, self._sample))
            while results := self._claim():
                try:
                    self._run_group(runner, results, build)
                finally:
                    for result in results.values():
                        if not result.done():
                            result.set_result(None)
        runner.process.kill()

    def _claim(self) -> dict[Case, Future[_Result]]:
        with self._lock:
            group = self._unclaimed.pop(next(iter(self._unclaimed), -1), [])
            results = {case: Future[_Result]() for case in group}
            self._results |= results
        return results

    def _run_group(
        self, runner: Runner, results: Mapping[Case, Future[_Result]], build: BackgroundBuild
    ) -> None:
        # A runner gets the name alone.
        left = [case for case in results if parse_cases(case.name, known=self._environment.issues) == [case]]
        while left:
            left.remove(case := build.wait_for(*left))
            (outcome,) = runner.outcomes(partial(_run_named, case.name))
            if outcome.ending is Ending.TROUBLE:
                # The runners themselves may be the cause, as on a GPU that is nearly full.
                raise CancelledError
            results[case].set_result((outcome, _drain(self._runners[runner])))


def _is_of_a_shipped_family(case: Case) -> bool:
    is_shipped = type(case.kernel) is shipped_kernel_types().get(type(case.kernel).__name__)
    return is_shipped and family_of(case.kernel).is_determined_by_name


def _size(environment: Environment, cores: int, kernels: int) -> int:
    if not (device := environment.device):
        return 0
    room = cores if not device.is_gpu else _MOST_ON_A_GPU if device.is_shared_gpu else 0
    size = min(cores, room, round(kernels / _KERNELS_FOR_EACH))
    return size if size > 1 else 0


def _ending_together(groups: list[list[Case]], runners: int) -> list[list[Case]]:
    """In the last rounds the slow kernels come first, and each of their cases has a runner of its own."""
    in_turn = max(0, len(groups) - _LAST_ROUNDS * runners)
    slow = [[case] for group in groups[in_turn:] for case in group if case.kernel.is_slow_to_run]
    quick = [group for group in groups[in_turn:] if not group[0].kernel.is_slow_to_run]
    return [*groups[:in_turn], *slow, *quick]


def _drain(output: IO[bytes]) -> str:
    """The runner shares the file's position, so it writes from the start again."""
    output.seek(0)
    printed = output.read()
    output.seek(0)
    output.truncate()
    return printed.decode(errors="replace")


def _ready_environment(copy: bytes, sample: str) -> Environment:
    environment: Environment = pickle.loads(copy)()
    environment.warm_up()
    # While the child starts, one case's lookup loads the templates and reads the headers that all need.
    environment.is_built(parse_cases(sample, known=environment.issues)[0])
    environment.wait_until_warm()
    return environment


def _run_named(name: str, environment: Environment) -> Iterator[Outcome]:
    (case,) = parse_cases(name, known=environment.issues)
    yield outcome_of_test(case, environment, name)
