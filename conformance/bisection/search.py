"""Drives `git bisect` in a clone of its own, so that the user's repository and work tree stay as they are."""

import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from conformance.bisection.verdicts import Tester, Verdict
from conformance.errors import UsageError
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.toolchain.history import Repository, git, git_text

# git bisect ends so when only skipped commits are left.
_UNDECIDED = 2


class Bisection:
    """Finds the commit at which a case began to fail. Or the fix, if it failed where the two ends part."""

    def __init__(self, environment: Environment, good: str, bad: str, report: Callable[[str], None]) -> None:
        if not environment.device:
            raise UsageError("a kernel that only compiles is neither good nor bad: use --run-on gpu or cpu.")
        self._environment, self._report = environment, report
        self._repository = repository = Repository.of(environment.tools.cutlass)
        self._good, self._bad = repository.commit(good), repository.commit(bad)
        if self._good == self._bad:
            raise UsageError(f"{good} and {bad} are the same commit.")
        self._names = {self._good: good, self._bad: bad}

    def run(self, cases: Sequence[Case]) -> bool:
        """Returns whether it came down to one commit."""
        tester = Tester(self._repository, self._environment, cases, (self._good, self._bad))
        at_bad = self._check_end(self._bad, tester.test(self._bad, cases))
        assert at_bad.case
        # The other compiler would double the time, and might fail for another cause.
        cases = [at_bad.case]
        self._check_end(self._good, tester.test(self._good, cases))

        def label_of(commit: str) -> str:
            label, why = _label(tester.test(commit, cases), at_bad)
            self._report(f"{label:<5}{self._describe(commit)}\n     {why}")
            return label

        # Releases have branches of their own, so neither end need descend from the other.
        fork = git_text(self._repository.top, "merge-base", self._good, self._bad, accepts=(0, 1))
        known = {self._good: "good", self._bad: "bad", "": "skip"}
        at_fork = known.get(fork) or label_of(fork)
        sought, new = ("good", self._good) if at_fork == "bad" else ("bad", self._bad)
        old = self._good if at_fork == "skip" else fork
        with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
            clone = Path(folder)
            git(clone, "clone", "--quiet", "--bare", "--shared", "--", str(self._repository.top), ".")
            terms = ("--term-old=old", "--term-new=new")
            answer = git_text(
                clone, "bisect", "start", "--no-checkout", *terms, new, old, "--", *self._repository.folders
            )
            while "Bisecting:" in answer:
                commit = git_text(clone, "rev-parse", "BISECT_HEAD")
                label = label_of(commit)
                term = "skip" if label == "skip" else "new" if label == sought else "old"
                answer = git_text(clone, "bisect", term, commit, accepts=(0, _UNDECIDED))
        return self._conclude(answer, sought)

    def _check_end(self, commit: str, verdict: Verdict) -> Verdict:
        label = "good" if commit == self._good else "bad"
        if not (verdict.has_passed if label == "good" else verdict.failure):
            has_verdict = verdict.has_passed or verdict.failure
            what = f"is not {label}" if has_verdict else f"cannot be tested, and so is no {label} end"
            raise UsageError(f"{self._names[commit]} {what}: {verdict.text.rstrip('.')}.")
        self._report(f"{label:<5}{self._describe(commit)}\n     {verdict.text}")
        return verdict

    def _conclude(self, answer: str, which: str) -> bool:
        if found := re.match(r"([0-9a-f]{40,}) is the first", answer):
            self._report(f"first {which} commit: {self._describe(found[1], '%H')}")
            return True
        for commit in (suspects := re.findall(r"^[0-9a-f]{40,}$", answer, re.MULTILINE)):
            self._report(f"suspect {self._describe(commit)}")
        self._report(
            f"undecided: the first {which} commit is one of these {len(suspects)}, for the skips between"
        )
        return False

    def _describe(self, commit: str, form: str = "%h") -> str:
        return git_text(
            self._repository.top, "log", "-1", "--no-show-signature", f"--format={form} %cs %s", commit
        )


def _label(verdict: Verdict, at_bad: Verdict) -> tuple[str, str]:
    if verdict.has_passed or verdict.failure is at_bad.failure:
        return "good" if verdict.has_passed else "bad", verdict.text
    return (
        "skip",
        f"it fails in another way than the bad end: {verdict.text}" if verdict.failure else verdict.text,
    )
