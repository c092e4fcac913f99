"""One case, from its build to its verdict."""

import textwrap
from collections.abc import Mapping, Sequence
from math import prod

from conformance.execution.device import CPU, Device, cpu_for
from conformance.running.attempts import BuiltKernel, Evidence
from conformance.running.build_checks import (
    check_layouts,
    check_name,
    check_parameters,
    check_registers,
    other_gpu_needed,
)
from conformance.running.environment import Environment
from conformance.running.issue_policy import IssuePolicy
from conformance.running.problem_sources import FamilyProblems, ProblemSource, RandomProblems, ShapeProblems
from conformance.running.record import NEEDS, REFUSED, RIGHT_OUTSIDE_LIMITS, CaseRecord
from conformance.testgen.cases import Case
from conformance.testgen.family import BuildFacts
from conformance.testgen.problem import Problem
from conformance.testgen.registry import family_of
from conformance.toolchain.cache import Entry
from conformance.verdict import CannotRun, DoesNotFit, Failure, FailureKind, MachineTrouble, NotOffered

_TEXT_WIDTH = 96
_LARGEST_PORTABLE_CLUSTER = 8


class CaseRun:
    """Builds one case, checks the binary, runs its problems and gives the verdict.

    `run` returns only for a pass. Every other ending is one of the exceptions in `conformance.verdict`.
    `properties` is for JUnit, and holds whatever was learnt before that ending.
    """

    def __init__(self, case: Case, environment: Environment) -> None:
        self.case, self._environment, self._family = case, environment, family_of(case.kernel)
        self._binary, self._shim = environment.units(case)
        self._policy = IssuePolicy(case, environment)
        self._record = CaseRecord(case, self._binary, environment)
        self._evidence = dict[FailureKind, Evidence]()
        self.properties = self._record.properties
        self.device: Device | None = None
        """Where it runs, once it is built."""

    def run(self) -> None:
        if obstacle := self._environment.obstacle(self.case):
            raise NotOffered(obstacle)
        try:
            failures = self._run_all(self._problem_sources(self._build()))
        except Failure as failure:
            failures = [failure]
        except CannotRun:
            self._policy.refuse_an_unexpected_pass(has_run=False)
            raise
        if unexpected := self._policy.unexpected(failures):
            first, *others = unexpected
            if others:
                first.details["also"] = _describe_other_failures(others, self._record.problems_run)
            self._policy.name_likely_cause(first)
            if self._evidence and (advice := self._family.advice(self._built.kernel, first)):
                first.details["advice"] = textwrap.fill(advice, _TEXT_WIDTH)
            raise first
        if failures:
            raise self._policy.excuse(failures[0])
        # A witness whose problems are all refused has shown that its issue is mended.
        if not (self._record.problems_run or (self.case.witnesses and self._record.has_tried_limits)):
            raise Failure(FailureKind.VACUOUS, "no problem ran")
        self._policy.refuse_an_unexpected_pass(has_run=True)
        self._record.note_pass()

    def run_alone(self, problem: Problem) -> None:
        """In place of `run`: builds the case, and raises the failure of that one problem."""
        self._build()
        if isinstance(outcome := self._built.attempt(problem), Evidence):
            raise outcome.failure

    def first_evidence(self, failure: Failure) -> Evidence | None:
        """For a failure that `run` raised, if it belongs to one problem."""
        return self._evidence.get(failure.kind)

    def smallest_evidence(self, failure: Failure) -> Evidence | None:
        evidence = self.first_evidence(failure)
        if not evidence or failure.kind is FailureKind.VACUOUS:
            return None
        return evidence if self._sanitizer else self._built.shrink(evidence, self._policy.allows)

    @property
    def _sanitizer(self) -> str | None:
        return self._environment.sanitizer_on(self._built.device)

    def _build(self) -> BuildFacts:
        """Makes `_built`, a kernel that is what its name says and that the device can run."""
        case, environment = self.case, self._environment
        self._binary = environment.binary_of(case)
        self.properties["target"] = str(self._binary.target or "host")
        binary, target = self._build_binary(), self._binary.target
        facts = binary.read_from_binary
        self._record.note_resources(facts)
        check_name(case, target, facts)
        self.properties |= case.kernel.chosen_by_cutlass(facts)
        shim = environment.builder.get(self._shim)
        if case.kernel.has_one_source:
            check_parameters(shim.entry_points, binary.entry_points)
        else:
            check_layouts(shim.read_from_binary, facts)
        kernel = self._family.as_built(case.kernel, facts, environment.tools.cutlass.release)
        if target and (missing := kernel.missing_from(target)):
            raise NotOffered(f"{target} has no {missing}")
        if kernel is not case.kernel:
            self._policy.learn(kernel)
        device = self.device = self._choose_device(facts)
        self._built = BuiltKernel(self._family, kernel, case.kernel.symbol, binary, shim, device, environment)
        return BuildFacts(facts, device.multiprocessors, device.most_blocks(facts))

    def _choose_device(self, read_from_binary: Mapping[str, int]) -> Device:
        if not (device := self._environment.device_for(self._binary)):
            raise CannotRun("--run-on gpu or cpu")
        shared_bytes = read_from_binary.get("shared_bytes", 0)
        need = other_gpu_needed(device, self.case.kernel, self._binary.target, shared_bytes)
        if need and not self._environment.falls_back_on_cpu:
            raise CannotRun(need)
        check_registers(device, read_from_binary)
        if need:
            self.properties[NEEDS] = need
        if need or device == CPU:
            if read_from_binary.get("has_clusters"):
                return cpu_for(_LARGEST_PORTABLE_CLUSTER)
            return cpu_for(prod(read_from_binary.get(f"cluster_{axis}", 1) for axis in "mnk"))
        return device

    def _build_binary(self) -> Entry:
        builder, case = self._environment.builder, self.case
        try:
            return builder.get(self._binary)
        except Failure as failure:
            if not (cause := self._family.why_not_offered(case.kernel, case.compiler, failure.headline)):
                raise
            # nvcc builds the shim from the same headers. If that fails too, they are simply wrong.
            builder.get(self._shim)
            raise NotOffered(cause) from None

    def _problem_sources(self, facts: BuildFacts) -> list[ProblemSource]:
        sources: list[ProblemSource] = [FamilyProblems(self._built, facts, self._record)]
        # A witness must fail in a listed way, which only its own problems are known to do.
        if self._environment.settings.random_problems and not self.case.witnesses:
            sources.append(RandomProblems(self._built, sources[0].problems, self._record))
        if shapes := self._environment.shapes_of(self.case):
            sources.append(ShapeProblems(self._built, shapes, self._record))
        every = [problem for source in sources for problem in source.problems]
        for name, cause in self._policy.set_aside(every, self._family.unsupported_classes(self.case.kernel)):
            self._record.note_set_aside(name, cause)
        for source in sources:
            source.problems = list(filter(self._policy.selects, source.problems))
        return sources

    def _run_all(self, sources: Sequence[ProblemSource]) -> list[Failure]:
        try:
            failures = self._run_problems(sources)
        finally:
            findings = self._environment.sandbox(self._built.device).end_case()
        if self._sanitizer:
            self.properties["sanitizer"] = self._sanitizer
        return _with_findings(failures, findings)

    def _run_problems(self, sources: Sequence[ProblemSource]) -> list[Failure]:
        """Goes on after a mismatch, since which problems fail says much about the cause."""
        failures = list[Failure]()
        for source in sources:
            source.prepare()
        every = [(source, problem) for source in sources for problem in source.problems]
        # A fault ends a case, and one outside the limits should not hide what any legal problem shows.
        for source, problem in sorted(every, key=lambda pair: pair[1].may_be_refused):
            try:
                self._run_problem(source, problem)
            except Failure as failure:
                failures.append(failure)
                # A sanitizer ends the threads that it objects to, and split-K would wait for ever.
                if failure.kind is not FailureKind.MISMATCH or self._sanitizer:
                    return failures
            except (CannotRun, MachineTrouble) as cause:
                if source.leaves_out(problem, cause):
                    continue
                # What has failed already is a verdict, whatever becomes of the rest.
                if failures:
                    failures[0].details["stopped"] = f'at "{problem.purpose}", which could not run: {cause}'
                    return failures
                if isinstance(cause, DoesNotFit):
                    raise MachineTrouble(f"an ordinary problem cannot get {cause}") from None
                raise
        return failures

    def _run_problem(self, source: ProblemSource, problem: Problem) -> None:
        context = {"purpose": problem.purpose}
        try:
            outcome = self._built.attempt(problem)
        except Failure as failure:
            if source.leaves_out(problem, failure):
                return
            failure.details = context | failure.details
            raise
        if problem.may_be_refused and not isinstance(outcome, Evidence):
            self._record.count(REFUSED if outcome is None else RIGHT_OUTSIDE_LIMITS)
            return
        self._record.note_problem(self._built.device, problem.needs_gpu)
        source.note_run(problem, outcome if isinstance(outcome, list) else [])
        if isinstance(outcome, Evidence):
            if problem.may_be_refused:
                context["limit"] = "CUTLASS need not take this problem, but it did not refuse it"
            outcome.failure.details = (
                {"problem": outcome.trial.description} | context | outcome.failure.details
            )
            # The first of each kind is enough for a report, and operands can be large.
            self._evidence.setdefault(outcome.failure.kind, outcome)
            raise outcome.failure


def _with_findings(failures: list[Failure], findings: list[Failure]) -> list[Failure]:
    """A sanitizer that stops a kernel knows why. One that was stopped with the kernel adds nothing."""
    if not (findings and failures) or failures[-1].kind is FailureKind.MISMATCH:
        return findings + failures
    if findings[0].kind is FailureKind.VACUOUS:
        failures[-1].details |= findings[0].details
        return failures
    findings[0].details = failures[-1].details | findings[0].details
    return findings + failures[:-1]


def _describe_other_failures(others: Sequence[Failure], problems_run: int) -> str:
    """A mismatch gets only its purpose. Any other failure ended the case, and gets its cause too."""
    purposes = [
        other.details.get("purpose", "any") + ("" if other.kind is FailureKind.MISMATCH else f" ({other})")
        for other in others
    ]
    return textwrap.fill(f"{len(others)} more of {problems_run} problems: {'; '.join(purposes)}", _TEXT_WIDTH)
