"""Runs single problems on one built kernel, and shrinks one that fails."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from conformance.execution.device import Device
from conformance.execution.plan import Job, Outputs
from conformance.kernels.kernel import Kernel
from conformance.reference.casts import Values
from conformance.reference.comparison import judge
from conformance.running.environment import Environment
from conformance.testgen.family import AnyFamily
from conformance.testgen.problem import Problem
from conformance.testgen.trial import Trial
from conformance.toolchain.cache import Entry
from conformance.verdict import CannotRun, Failure, FailureKind, MachineTrouble


@dataclass(frozen=True)
class Evidence:
    """One run of a problem that failed."""

    problem: Problem
    trial: Trial
    failure: Failure
    launches: list[Outputs]
    """Empty if the kernel did not end well."""


@dataclass(frozen=True)
class BuiltKernel:
    """A binary and its shim, ready to run problems on one device."""

    family: AnyFamily
    kernel: Kernel
    """As `Family.as_built` gave it."""
    symbol: str
    binary: Entry
    shim: Entry
    device: Device
    environment: Environment

    def attempt(self, problem: Problem) -> list[Values] | Evidence | None:
        """The outputs that matched exactly, or how it failed. Raises a failure that comes before the run.

        None says that CUTLASS refused a problem outside its limits.
        """
        trial = self.environment.trials.get(self.family, self.kernel, problem)
        launches: list[Outputs] = []
        try:
            launches = self._launch(trial, problem.may_be_refused)
            return judge(trial.outputs, launches) if launches else None
        except Failure as failure:
            return Evidence(problem, trial, failure, launches)

    def shrink(self, evidence: Evidence, is_allowed: Callable[[Problem], bool]) -> Evidence:
        """The simplest problem that fails in the same way, of those that there is time to try."""
        deadline, tried = time.monotonic() + self.environment.settings.shrink_time, set[Problem]()
        # Each try of a hang would take the whole timeout.
        while evidence.failure.kind is not FailureKind.TIMEOUT:
            for problem in self.family.simpler(self.kernel, evidence.problem):
                if time.monotonic() >= deadline:
                    return evidence
                if problem not in tried and is_allowed(problem):
                    tried.add(problem)
                    if simpler := self._fails_as(problem, evidence.failure.kind):
                        evidence = simpler
                        break
            else:
                break
        return evidence

    def _fails_as(self, problem: Problem, kind: FailureKind) -> Evidence | None:
        try:
            outcome = self.attempt(problem)
        except (Failure, CannotRun, MachineTrouble):
            return None
        return outcome if isinstance(outcome, Evidence) and outcome.failure.kind is kind else None

    def _launch(self, trial: Trial, may_be_refused: bool) -> list[Outputs]:
        job = Job(
            self.shim.files | self.binary.files,
            self.symbol,
            trial.arguments,
            trial.buffers,
            trial.launches,
            trial.grid_depth,
            self.environment.settings.kernel_timeout,
            trial.refills,
            self.binary.entry_points,
            trial.function,
            may_be_refused,
            self.environment.trace,
        )
        return self.environment.sandbox(self.device).run(job)
