"""What one case says about one commit."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from conformance.errors import UsageError
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.testgen.known_issues.issue import KnownIssue
from conformance.toolchain.history import Repository
from conformance.verdict import CannotRun, Failure, FailureKind, MachineTrouble, NotOffered


@dataclass(frozen=True)
class Verdict:
    """A commit on which the case gave none has neither a pass nor a failure."""

    text: str
    has_passed: bool = False
    failure: FailureKind | None = None
    case: Case | None = None
    """The one that failed."""


class Tester:
    """Runs cases on commits, each in a temporary copy of its headers.

    Every commit gets the same problems, or a known issue that begins with some version would be blamed on
    the commit that raised the number. So what is set aside at either end is set aside throughout, and no
    failure is excused. A witness runs its issue's problems, and passes or fails as any other case.
    """

    def __init__(
        self, repository: Repository, environment: Environment, cases: Sequence[Case], ends: Sequence[str]
    ) -> None:
        self._repository, self._environment = repository, environment
        holding = dict[str, KnownIssue]()
        for commit in ends:
            with self._checked_out(commit) as at_end:
                holding |= {issue.id: issue for case in cases for issue in at_end.issues_of(case)}
        self._issues = tuple(
            replace(issue, cutlass=SpecifierSet())
            for issue in holding.values()
            if issue.witness and not any(case.witnesses == issue for case in cases)
        )

    def test(self, commit: str, cases: Sequence[Case]) -> Verdict:
        try:
            with self._checked_out(commit) as environment:
                environment.issues = self._issues
                environment.check_versions(environment.device)
                return _verdict(cases, environment)
        except UsageError as error:
            return Verdict(str(error))

    @contextmanager
    def _checked_out(self, commit: str) -> Iterator[Environment]:
        with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
            include = self._repository.export(commit, Path(folder))
            if not (include / "cutlass" / "cutlass.h").is_file():
                raise UsageError(
                    f"the commit {commit[:12]} has no {self._repository.include}/cutlass/cutlass.h."
                )
            with closing(self._environment.variant(is_quiet=True, cutlass=include)) as environment:
                yield environment


def _verdict(cases: Sequence[Case], environment: Environment) -> Verdict:
    environment.build_ahead(cases)
    obstacles = []
    for case in cases:
        try:
            CaseRun(case, environment).run()
        except Failure as failure:
            if failure.kind is not FailureKind.COMPILE:
                return Verdict(str(failure), failure=failure.kind, case=case)
            obstacles.append(f"it does not build under {case.compiler}: {failure.headline}")
        except CannotRun as need:
            obstacles.append(f"it compiled, and running it needs {need}")
        except (NotOffered, MachineTrouble) as cause:
            obstacles.append(str(cause))
    return Verdict(obstacles[0]) if obstacles else Verdict("the case passes", has_passed=True)
