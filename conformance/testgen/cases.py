"""A case is a kernel and a compiler: one pytest item."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from conformance.errors import UsageError, unknown
from conformance.kernels.kernel import COMPILERS, Kernel
from conformance.testgen.known_issues.files import shipped_issues
from conformance.testgen.known_issues.issue import KnownIssue
from conformance.testgen.registry import family_of, parse_kernel
from conformance.testgen.suite import Level

_NAME = re.compile(rf"(?:.*::)?(?:test_)?(.*?)(?:_known_(\w+?))?(?:_({'|'.join(COMPILERS)}))?", re.I | re.S)
_LONGEST_NAME = 1000


@dataclass(frozen=True)
class Case:
    """One test: a kernel, built by one compiler, run on all its problems.

    A kernel has a case for each compiler. A known issue adds a case of its own for its witness kernel.
    """

    kernel: Kernel
    compiler: str
    witnesses: KnownIssue | None = None
    """If set, the case runs the problems that show that issue, and must fail on them."""

    @property
    def name(self) -> str:
        known = f"_known_{self.witnesses.id}" if self.witnesses else ""
        return f"test_{self.kernel.name}{known}_{self.compiler}"

    @property
    def takes_shapes(self) -> bool:
        """Whether it runs the shapes of `--problems`."""
        return family_of(self.kernel).takes_shapes and not (self.witnesses and self.witnesses.problems)


def cases_of(
    kernels: Iterable[Kernel], level: Level, compilers: Iterable[str], known: Sequence[KnownIssue]
) -> Iterator[Case]:
    # The smoke level stays free of expected failures.
    issues = known if level is not Level.SMOKE else ()
    by_witness = defaultdict(list)
    for known_issue in issues:
        by_witness[known_issue.witness].append(known_issue)
    for kernel in kernels:
        witnessed = by_witness[kernel]
        # A witness that runs every problem leaves none for an ordinary case.
        ordinary = [None] if all(issue.problems for issue in witnessed) else []
        for issue in (*ordinary, *witnessed):
            yield from (Case(kernel, name, issue) for name in compilers if name in kernel.compilers)


def check_length(name: str) -> None:
    if len(name) > _LONGEST_NAME:
        raise UsageError(f"a name has at most {_LONGEST_NAME} characters, and this one has {len(name):,}.")


def parse_cases(
    name: str, compilers: Iterable[str] = COMPILERS, known: Sequence[KnownIssue] = ()
) -> list[Case]:
    """The cases of a name as pytest prints it. One with no compiler stands for each of `compilers`."""
    check_length(name)
    match = _NAME.fullmatch(name.strip())
    assert match, "every part is optional"
    kernel, issue = parse_kernel(match[1]), None
    if match[2]:
        issues = {issue.id: issue for issue in known or shipped_issues()}
        if not (issue := issues.get(match[2].lower())):
            raise unknown("known issue", match[2], issues)
        if not issue.touches(kernel):
            raise UsageError(f"the known issue {issue.id} does not concern {kernel.name}.")
    wanted = [match[3].lower()] if match[3] else list(compilers)
    if not (offered := [compiler for compiler in wanted if compiler in kernel.compilers]):
        raise UsageError(
            f"a {kernel.family_name} is built by {' or '.join(kernel.compilers)}, not by {wanted[0]}."
        )
    return [Case(kernel, compiler, issue) for compiler in offered]
