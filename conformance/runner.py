"""One case, from its build to its verdict."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import filterfalse

from conformance.arch import REGISTERS_PER_BLOCK, Target
from conformance.attempts import BuiltKernel
from conformance.environment import Environment
from conformance.execution.plan import Device
from conformance.kernels.kernel import Kernel
from conformance.reporting.failure_text import describe_other_failures
from conformance.reporting.reproducer import Evidence
from conformance.reporting.summary import NO_ROOM
from conformance.testgen.cases import Case
from conformance.testgen.families import family_of
from conformance.testgen.issue_files import lines_that_retire
from conformance.testgen.known_issues import KnownIssue
from conformance.testgen.problem import GemmProblem
from conformance.testgen.shape_problems import SHAPES, TOO_LARGE, shape_problems
from conformance.testgen.trial import Problem
from conformance.toolchain.cache import Entry
from conformance.verdict import (
    CannotRun,
    DoesNotFit,
    Failure,
    FailureKind,
    KnownFailure,
    MachineTrouble,
    NotOffered,
    TooLarge,
)

NOT_KNOWN = "none"
_OF_THE_BUILD = {FailureKind.COMPILE, FailureKind.NAME}


class CaseRun:
    def __init__(self, case: Case, environment: Environment) -> None:
        self._case, self._environment = case, environment
        self._binary, self._shim = environment.units(case)
        self._device = environment.device_for(self._binary)
        self._issues = environment.issues_of(case)
        self._expected = [issue for issue in self._issues if issue == case.witnesses or not issue.witness]
        self._digest = hashlib.sha256()
        self._digested = False
        self._problems_run = self._shapes_run = 0
        self._left_out = Counter[str]()
        self._set_aside = set[str | None]()
        self._evidence = dict[FailureKind, Evidence]()
        self.properties: dict[str, object] = {
            "compiler": case.compiler,
            "compiler_version": self._binary.compiler.version,
            "cutlass_version": environment.tools.cutlass.version,
            "cutlass_headers": environment.tools.headers_digest,
            "cutlass_commit": environment.tools.cutlass.commit or NOT_KNOWN,
            "cuda_version": environment.tools.toolkit.nvcc_version,
            "device": environment.device.name if environment.device else NOT_KNOWN,
            "target": str(self._binary.target or "host"),
            "data_seed": environment.settings.data_seed,
            "ran_on": NOT_KNOWN,
            "problems": 0,
            **dict.fromkeys(("registers", "spill_bytes", "shared_bytes", "output_digest"), NOT_KNOWN),
            **({SHAPES: 0} if environment.shapes and case.takes_shapes else {}),
        }
        """For JUnit. They fill in as the run goes on."""

    def run(self) -> None:
        """Returns only if the kernel ran and every problem matched."""
        if obstacle := self._environment.obstacle(self._case):
            raise NotOffered(obstacle)
        try:
            failures = self._build_and_run()
        except Failure as failure:
            failures = [failure]
        except CannotRun:
            # A build that was expected to fail has passed, with or without a run.
            self._fail_if_any([issue for issue in self._expected if issue.failures <= _OF_THE_BUILD])
            raise
        listed = {kind: issue for issue in self._expected for kind in issue.failures}
        if unexpected := [failure for failure in failures if failure.kind not in listed]:
            raise self._with_context(*unexpected)
        if failures:
            issue = listed[failures[0].kind]
            raise KnownFailure(f"{issue.id}: {issue.reason} Seen here as {failures[0]}. {issue.link}".strip())
        if not self._problems_run:
            raise Failure(FailureKind.VACUOUS, "no problem ran")
        self._fail_if_any(self._expected)
        if self._digested:
            self.properties["output_digest"] = self._digest.hexdigest()[:32]

    def smallest_evidence(self, failure: Failure) -> Evidence | None:
        """For a failure that `run` raised, if it belongs to one problem."""
        evidence = self._evidence.get(failure.kind)
        if not evidence or failure.kind is FailureKind.VACUOUS:
            return None
        if self._environment.sanitizer_on(self._device):
            return evidence
        return self._built.shrink(evidence, self._is_allowed)

    def _build_and_run(self) -> list[Failure]:
        binary = self._build_binary()
        self.properties |= {name: value for name, value in binary.facts.items() if name in self.properties}
        self._check_name(binary.facts)
        self.properties |= self._case.kernel.choices(binary.facts)
        shim = self._environment.builder.get(self._shim)
        _check_layouts(shim.facts, binary.facts)
        kernel = self._case.kernel.described(binary.facts).in_cutlass(self._environment.tools.cutlass.release)
        if (target := self._binary.target) and (lacking := kernel.lacks_on(target)):
            raise NotOffered(f"{target} has no {lacking}")
        # A user's kernel has CUTLASS's faults too, which go by the name of what it turned out to be.
        of_its_type = self._environment.issues_of(replace(self._case, kernel=kernel))
        self._issues += [issue for issue in of_its_type if issue.witness and issue not in self._issues]
        problems = self._problems(kernel, binary.facts)
        assert self._device
        self._built = BuiltKernel(
            kernel, self._case.kernel.symbol, binary.files | shim.files, self._device, self._environment
        )
        try:
            failures = self._run_problems(problems)
        finally:
            findings = self._environment.sandbox(self._device).end_case()
        if tool := self._environment.sanitizer_on(self._device):
            self.properties["sanitizer"] = tool
        return _with_findings(failures, findings)

    def _build_binary(self) -> Entry:
        builder = self._environment.builder
        try:
            return builder.get(self._binary)
        except Failure as failure:
            if self._case.compiler != "nvrtc" or not self._case.kernel.is_host_only(failure.headline):
                raise
            # A header that nvcc rejects too is simply wrong.
            builder.get(self._shim)
            raise NotOffered(f"its header needs nvcc: {failure.headline}") from None

    @staticmethod
    def _fail_if_any(unseen: Sequence[KnownIssue]) -> None:
        for issue in unseen:
            headline = f"the known issue {issue.id} did not show, so it may have been mended"
            advice = f"If it has, put these lines in a file for --known-issues:\n{lines_that_retire(issue)}"
            raise Failure(FailureKind.UNEXPECTED_PASS, headline, {"issue": issue.reason, "retire": advice})

    def _with_context(self, first: Failure, *others: Failure) -> Failure:
        if others:
            first.details["also"] = describe_other_failures(others, self._problems_run)
        for issue in self._issues:
            if issue.witness and not issue.problems and first.kind in issue.failures:
                first.details["known"] = f"{issue.id}: {issue.reason}"
        return first

    def _check_name(self, facts: dict[str, int]) -> None:
        target = self._binary.target
        claims = self._case.kernel.claims() | {
            "nvrtc": self._case.compiler == "nvrtc",
            "capability": target.capability if target else 0,
        }
        differences = [
            f"{label} is {facts.get(label, 'missing')}, not {int(claimed)}"
            for label, claimed in claims.items()
            if facts.get(label) != claimed
        ]
        if differences:
            raise Failure(FailureKind.NAME, f"the binary is not what its name says: {'; '.join(differences)}")

    def _check_device(self, facts: dict[str, int]) -> Device:
        device, kernel, target = self._device, self._case.kernel, self._binary.target
        if device is None:
            raise CannotRun("--run-on gpu or cpu")
        if device.capability and target and not target.runs_on(device.capability):
            later = " or later" * kernel.builds_for(Target.native(kernel.arch + 10))
            raise CannotRun(f"an SM{kernel.arch} GPU{later}")
        if device.shared_bytes and facts["shared_bytes"] > device.shared_bytes:
            raise CannotRun(f"a GPU with {facts['shared_bytes']:,} bytes of shared memory for each block")
        if device.capability and facts["registers"] * facts["threads"] > REGISTERS_PER_BLOCK:
            raise CannotRun(f"{facts['registers']} registers for each of {facts['threads']} threads")
        return device

    def _problems(self, kernel: Kernel, facts: dict[str, int]) -> list[Problem]:
        device = self._check_device(facts)
        facts = facts | {"most_blocks": device.most_blocks(facts)}
        problems: list[Problem] = family_of(kernel).problems(kernel, device.multiprocessors, facts)
        if (witnessed := self._case.witnesses) and witnessed.problems:
            return list(filter(witnessed.covers, problems))
        shapes, self._left_out = shape_problems(kernel, self._environment.shapes, bool(device.capability))
        self.properties |= self._left_out
        problems += shapes
        causes = [(issue.problems, issue.id) for issue in self._issues]
        causes += [(name, "declared unsupported") for name in self._case.kernel.unsupported]
        met = [(name, cause) for name, cause in causes if any(name in each.classes for each in problems)]
        if met:
            self.properties["set_aside"] = ", ".join(f"{name} ({cause})" for name, cause in met)
        self._set_aside = {name for name, _ in causes}
        return list(filter(self._is_allowed, problems))

    def _is_allowed(self, problem: Problem) -> bool:
        return not problem.classes & self._set_aside

    def _run_problems(self, problems: Sequence[Problem]) -> list[Failure]:
        """Goes on after a mismatch, since which problems fail says much about the cause."""
        # A user's shapes can be large and many.
        self._built.expect(filterfalse(_is_users, problems))
        failures = list[Failure]()
        for problem in problems:
            try:
                self._run_problem(problem)
            except Failure as failure:
                failures.append(failure)
                # A sanitizer ends the threads that it objects to, and split-K would wait for them forever.
                if failure.kind is not FailureKind.MISMATCH or self._environment.sanitizer_on(self._device):
                    break
            except (CannotRun, MachineTrouble) as cause:
                if self._leaves_out(problem, cause):
                    continue
                # What has failed already is a verdict, whatever becomes of the rest.
                if failures:
                    break
                if isinstance(cause, DoesNotFit):
                    raise MachineTrouble(f"an ordinary problem cannot get {cause}") from None
                raise
        return failures

    def _leaves_out(self, problem: Problem, cause: Exception) -> bool:
        """Whether the case goes on without a problem that is too much for the device. JUnit then says so."""
        if isinstance(cause, TooLarge | DoesNotFit) and _is_users(problem):
            self._left_out[TOO_LARGE] += 1
            self.properties |= self._left_out
            return True
        if isinstance(cause, DoesNotFit) and "far" in problem.classes:
            labels = [
                *filter(None, str(self.properties.get("set_aside", "")).split(", ")),
                f"far ({NO_ROOM})",
            ]
            self.properties["set_aside"] = ", ".join(dict.fromkeys(labels))
            return True
        return False

    def _run_problem(self, problem: Problem) -> None:
        context = {"purpose": problem.purpose}
        try:
            outcome = self._built.attempt(problem)
        except Failure as failure:
            failure.details = context | failure.details
            raise
        self._problems_run += 1
        self.properties |= {"ran_on": self._built.device.name, "problems": self._problems_run}
        is_users = _is_users(problem)
        if is_users:
            self._shapes_run += 1
            self.properties[SHAPES] = self._shapes_run
        if isinstance(outcome, Evidence):
            failure_seen = outcome.failure
            failure_seen.details = {"problem": outcome.trial.description} | context | failure_seen.details
            # The first of each kind is enough for a report, and operands can be large.
            self._evidence.setdefault(failure_seen.kind, outcome)
            raise failure_seen
        for values in () if problem.fits_the_device or is_users else outcome:
            self._digest.update(values.tobytes())
            self._digested = True


def _is_users(problem: Problem) -> bool:
    return isinstance(problem, GemmProblem) and problem.is_users


def _with_findings(failures: list[Failure], findings: list[Failure]) -> list[Failure]:
    """A sanitizer that stops a kernel knows why. One that was stopped with the kernel adds nothing."""
    if not (findings and failures) or failures[-1].kind is FailureKind.MISMATCH:
        return findings + failures
    if findings[0].kind is FailureKind.VACUOUS:
        failures[-1].details |= findings[0].details
        return failures
    findings[0].details = failures[-1].details | findings[0].details
    return findings + failures[:-1]


def _check_layouts(shim: dict[str, int], binary: dict[str, int]) -> None:
    if not shim:
        raise Failure(FailureKind.VACUOUS, "the host shim does not say how it lays out Params")
    differences = [
        f"{label} is {value} on the host and {binary.get(label, 'missing')} in the kernel"
        for label, value in shim.items()
        if binary.get(label) != value
    ]
    if differences:
        headline = "host and kernel lay out Params or shared memory differently, so nothing was launched"
        raise Failure(FailureKind.FAULT, headline, {"layout": "\n".join(differences)})
