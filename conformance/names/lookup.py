"""Turns whatever names a user gives into cases, and says what became of each."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from difflib import get_close_matches
from heapq import nlargest

from conformance.errors import UsageError
from conformance.kernels.kernel import COMPILERS, Kernel
from conformance.names.generate import matches
from conformance.names.instance import Instance
from conformance.names.manifest import Manifest
from conformance.names.pasted import is_for_the_profiler, names_in
from conformance.names.profiler import Match, reasons, translate
from conformance.names.python_tests import is_python_test, nearest_to_python_test
from conformance.names.unit_tests import is_unit_test, nearest_to
from conformance.running.settings import Settings
from conformance.testgen.cases import Case, parse_cases
from conformance.testgen.known_issues.issue import KnownIssue

MOST_MATCHES = 10_000
_MOST_FOR_ONE_KERNEL = 200
_MOST_LISTED, _MOST_REASONS = 12, 8

# Names that are near one of the manifest's: what to take out of each, and where it comes from.
_RELATIVES = (
    (
        r"(?<=^cutlass_)\d+_|(?<=gemm_)relu_",
        "is a kernel of cuBLAS or cuDNN, which build CUTLASS their own way",
    ),
    (r"(?<=tensorop_)[a-z]\d+x\d+x\d+", "is the name of a release before 4.0"),
)


@dataclass
class Lookup:
    """The cases that some names stand for. A case has our own name, so it claims no more than it is."""

    cases: list[Case] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What each name of another kind led to."""
    caveats: list[str] = field(default_factory=list)
    """What was asked for and is not tested. A run repeats these at its end."""


def look_up(
    texts: Iterable[str], settings: Settings, known: Sequence[KnownIssue] = (), most: int = MOST_MATCHES
) -> Lookup:
    """Each text is a name of any kind or a list of them. A pattern may match `most` kernels."""
    names = list(dict.fromkeys(name for text in texts for name in names_in(text)))
    finder = _Finder(settings, known, most)
    finder.search([_without_compiler(name)[0] for name in names if is_for_the_profiler(name)])
    for name in names:
        finder.add(name)
    return finder.lookup


def look_up_one(text: str, settings: Settings, known: Sequence[KnownIssue] = ()) -> Lookup:
    """For the commands that take one kernel."""
    lookup = look_up([text], settings, known, _MOST_FOR_ONE_KERNEL)
    if len(kernels := {case.kernel for case in lookup.cases}) > 1:
        raise UsageError("\n".join([f"this takes one kernel, and was given {len(kernels)}.", *lookup.notes]))
    return lookup


def _without_compiler(name: str) -> tuple[str, str]:
    """A profiler's name may end in a compiler, as ours do."""
    stem, _, last = name.lower().rpartition("_")
    return (stem, last) if last in COMPILERS else (name.lower(), "")


class _Finder:
    def __init__(self, settings: Settings, known: Sequence[KnownIssue], most: int) -> None:
        self._settings, self._known, self._most = settings, known, most
        self._found = dict[str, list[Instance]]()
        self.lookup = Lookup()

    @property
    def _manifest(self) -> Manifest:
        return Manifest.of(self._settings.cutlass)

    def search(self, patterns: list[str]) -> None:
        """Runs the generator once for all of them."""
        if not patterns:
            return
        self._found |= {pattern: [] for pattern in patterns}
        with closing(self._manifest.matching(patterns)) as instances:
            for instance in instances:
                lowered = instance.name.lower()
                for pattern in {each for each in patterns if matches(each, lowered)}:
                    self._found[pattern].append(instance)
                    if len(self._found[pattern]) > self._most:
                        raise UsageError(
                            f"{pattern} matches over {self._most:,} of the profiler's kernels, which is too "
                            f"many here. `conformance manifest --list '{pattern}'` lists them."
                        )

    def add(self, name: str) -> None:
        if is_for_the_profiler(name):
            self._add_pattern(*_without_compiler(name))
        elif is_unit_test(name):
            nearest = nearest_to(name)
            self._add_nearest(name, "is a C++ test, whose name does not say all", nearest.kernel)
            self.lookup.caveats += [f"  {each}" for each in nearest.differences]
        elif is_python_test(name):
            stem, compiler = _without_compiler(name)
            why = "is a Python test, whose name does not say all"
            self._add_nearest(name, why, nearest_to_python_test(stem), compiler)
        elif "*" in name:
            raise UsageError(
                f"bad name {name!r}: only the profiler's names take a *. To select among ours, use -k."
            )
        else:
            self.lookup.cases += parse_cases(name, self._settings.compilers, self._known)

    def _add_kernel(self, kernel: Kernel, compiler: str = "") -> None:
        name = f"{kernel.name}_{compiler}" if compiler else kernel.name
        self.lookup.cases += parse_cases(name, self._settings.compilers)

    def _add_nearest(self, name: str, why: str, kernel: Kernel, compiler: str = "") -> None:
        self._add_kernel(kernel, compiler)
        self.lookup.caveats += [
            f"{name} itself is NOT tested: it {why}.",
            f"  our nearest kernel stands in for it: {kernel.name}",
        ]

    def _add_pattern(self, pattern: str, compiler: str) -> None:
        if whole := self._whole(pattern):
            self._add_kernel(kernel := self._kernel_of(whole), compiler)
            self.lookup.notes.append(f"{whole.name} is {kernel.name}")
        elif self._found[pattern]:
            self._add_matches(pattern, compiler)
        else:
            self._add_relative(pattern, compiler)

    def _whole(self, pattern: str) -> Instance | None:
        """A whole name means that kernel alone, although it may also be the start of others."""
        return next((each for each in self._found[pattern] if each.name.lower() == pattern), None)

    @staticmethod
    def _kernel_of(instance: Instance) -> Kernel:
        match = translate(instance)
        if not match.kernel:
            raise UsageError(f"the profiler's {match.name} cannot be tested: {match.reason}.")
        return match.kernel

    def _add_matches(self, pattern: str, compiler: str) -> None:
        compilers = [compiler] if compiler else self._settings.compilers
        every = [_built_by(compilers, translate(each)) for each in self._found[pattern]]
        kernels = {match.name: match.kernel for match in every if match.kernel}
        why_not = list(reasons(every, _MOST_REASONS))
        count = f"{pattern} matches {len(every):,} of the profiler's kernels"
        if not kernels:
            raise UsageError("\n".join([f"{count}, and none can be tested:", *why_not]))
        self.lookup.cases += [
            Case(kernel, each)
            for kernel in kernels.values()
            for each in compilers
            if each in kernel.compilers
        ]
        notes = [f"  {name} is {kernel.name}" for name, kernel in kernels.items()]
        if len(notes) > _MOST_LISTED:
            rest = len(notes) - _MOST_LISTED
            notes[_MOST_LISTED:] = [
                f"  and {rest:,} more, which `conformance manifest --list '{pattern}'` names"
            ]
        self.lookup.notes += [f"{count}:", *notes]
        if why_not:
            self.lookup.caveats += [f"{count}, and {len(every) - len(kernels):,} are NOT tested:", *why_not]

    def _add_relative(self, name: str, compiler: str) -> None:
        for foreign, origin in _RELATIVES:
            if "*" not in name and (relative := re.sub(foreign, "", name)) != name:
                self.search([relative])
                if whole := self._whole(relative):
                    self._add_nearest(name, origin, self._kernel_of(whole), compiler)
                    self.lookup.caveats.append(f"  that is the profiler's {whole.name}")
                    return
        raise no_such_name(name, self._manifest)


def _built_by(compilers: Sequence[str], match: Match) -> Match:
    if match.kernel and not {*compilers} & {*match.kernel.compilers}:
        return Match(match.name, reason=f"it is built only by {' or '.join(match.kernel.compilers)}")
    return match


def no_such_name(pattern: str, manifest: Manifest) -> UsageError:
    """With the names that are most like it."""
    generation = re.search(r"sm(90|100|103|120)_", pattern)
    scope = generation[0] if generation else "sm90_" if "3x" in pattern else "cutlass_"
    words = set(re.split(r"[_*]", pattern))
    names = (each.name for each in manifest.matching([scope], emits=False))
    # Comparing letters is too slow for all of them.
    likely = nlargest(300, names, key=lambda name: -len(words ^ set(name.lower().split("_"))))
    closest = get_close_matches(pattern, likely, n=3, cutoff=0.5)
    guesses = "\nDid you mean one of these?" + "".join(f"\n  {name}" for name in closest) if closest else ""
    return UsageError(f"nothing in {manifest.title} matches {pattern}.{guesses}")
