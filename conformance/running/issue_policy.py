"""What known issues do to one case."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from conformance.kernels.kernel import Kernel
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.testgen.known_issues.files import lines_that_retire
from conformance.testgen.known_issues.issue import KnownIssue
from conformance.testgen.problem import LIMIT_CLASSES, Problem
from conformance.verdict import Failure, FailureKind, KnownFailure

_OF_THE_BUILD = {FailureKind.COMPILE, FailureKind.NAME}


class IssuePolicy:
    """Decides which problems a case sets aside, and which of its failures are expected.

    An ordinary case skips the problems of each issue that has a witness, and must pass the rest. A witness
    runs only those, and must fail. An issue with no witness sets nothing aside, and every case that it
    touches must fail. Where an expected failure does not come, the case fails, so that a fix is noticed.
    """

    def __init__(self, case: Case, environment: Environment) -> None:
        self._case, self._environment = case, environment
        self._issues = environment.issues_of(case)
        self._expected = [issue for issue in self._issues if issue == case.witnesses or not issue.witness]
        self._set_aside = set[str]()

    def learn(self, as_built: Kernel) -> None:
        """A description that the binary completed may be in the scope of further issues."""
        more = self._environment.issues_of(replace(self._case, kernel=as_built))
        self._issues += [issue for issue in more if issue.witness and issue not in self._issues]

    def set_aside(self, problems: Sequence[Problem], unsupported: Iterable[str]) -> list[tuple[str, str]]:
        """From now on `allows` refuses those classes. Returns those among `problems`, with the causes."""
        if self._witnessed:
            return []
        causes = [(issue.problems, issue.id) for issue in self._issues if issue.problems]
        causes += [(name, "declared unsupported") for name in unsupported]
        self._set_aside = {name for name, _ in causes}
        return [(name, cause) for name, cause in causes if any(name in each.classes for each in problems)]

    def allows(self, problem: Problem) -> bool:
        return not problem.classes & self._set_aside

    def selects(self, problem: Problem) -> bool:
        """Whether the case runs it. A witness may still shrink to a problem that it would not select."""
        if not (issue := self._witnessed):
            return self.allows(problem)
        # Outside a limit a kernel may fail in any way, which says nothing about an issue within the limits.
        return issue.covers(problem) and (issue.problems in LIMIT_CLASSES or not problem.may_be_refused)

    def unexpected(self, failures: Iterable[Failure]) -> list[Failure]:
        return [each for each in failures if not any(each.kind in issue.failures for issue in self._expected)]

    def excuse(self, failure: Failure) -> KnownFailure:
        """For a failure that is not `unexpected`."""
        issue = [issue for issue in self._expected if failure.kind in issue.failures][-1]
        return KnownFailure(f"{issue.id}: {issue.reason} Seen here as {failure}. {issue.link}".strip())

    def name_likely_cause(self, failure: Failure) -> None:
        """An issue that spoils ordinary problems sets nothing aside, so its kernels fail, and say why."""
        for issue in self._issues:
            if issue.witness and not issue.problems and failure.kind in issue.failures:
                failure.details["known"] = f"{issue.id}: {issue.reason}"

    def refuse_an_unexpected_pass(self, has_run: bool) -> None:
        """For a case in which nothing failed. Without a run, only issues of the build can have shown."""
        for issue in self._expected:
            if has_run or issue.failures <= _OF_THE_BUILD:
                headline = f"the known issue {issue.id} did not show, so it may have been mended"
                advice = (
                    f"If it has, put these lines in a file for --known-issues:\n{lines_that_retire(issue)}"
                )
                raise Failure(
                    FailureKind.UNEXPECTED_PASS, headline, {"issue": issue.reason, "retire": advice}
                )

    @property
    def _witnessed(self) -> KnownIssue | None:
        """The issue whose problems are all that this case runs."""
        issue = self._case.witnesses
        return issue if issue and issue.problems else None
