"""Tells failures apart by their likely cause."""

import re
from collections.abc import Sequence
from dataclasses import fields

from conformance.kernels.kernel import Kernel
from conformance.running.attempts import Evidence
from conformance.testgen.cases import Case
from conformance.testgen.registry import family_of
from conformance.toolchain.diagnostics import PLACE
from conformance.verdict import Failure, FailureKind

_TOLD_BY_THE_PROBLEM = (FailureKind.MISMATCH, FailureKind.OUT_OF_BOUNDS, FailureKind.RACE)


def cause_of(failure: Failure, kernel: Kernel, smallest: Evidence | None) -> str:
    """A compile error's place, which families can share. Else the family, and what its problem must have."""
    if failure.kind is FailureKind.COMPILE:
        place = PLACE.match(failure.headline)
        message = failure.headline[place.end() if place else 0 :]
        # Quotes hold types with all their arguments, but for an assertion's own words.
        message = message if "static assert" in message else re.sub(r'".*', "...", message)
        return f"{failure.kind}: {place[0] if place else ''}{message}"
    words = f"{failure.kind} in a {kernel.api}.x {kernel.family_name}"
    if failure.kind not in _TOLD_BY_THE_PROBLEM:
        words += ": " + re.sub(r"\b(0x[0-9a-f]+|\d[\d,.]*)\b", "N", failure.headline)
    if smallest and smallest.problem.outside:
        # Whatever else it has, the cause is that CUTLASS accepted it.
        return f"{words}, which does not refuse {smallest.problem.outside}"
    if smallest and (kept := _kept(kernel, smallest)):
        words += f", where shrinking kept {', '.join(kept)}"
    return words


def _kept(kernel: Kernel, smallest: Evidence) -> list[str]:
    """The fields that a simpler problem would change. Extents differ from tile to tile, and are left out."""
    problem = smallest.problem
    simpler = list(family_of(kernel).simpler(kernel, problem))
    names = (field.name for field in fields(problem) if field.name not in ("m", "n", "k"))
    kept = [name for name in names if any(getattr(each, name) != getattr(problem, name) for each in simpler)]
    return kept + (["K of 0"] if "k_zero" in problem.classes else [])


def shared_by(cases: Sequence[Case]) -> dict[str, object]:
    """The keywords that have one value in all the cases."""
    first, *others = ({**case.kernel.keywords(), "compiler": case.compiler} for case in cases)
    return {word: value for word, value in first.items() if all(each.get(word) == value for each in others)}
