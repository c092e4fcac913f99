"""What a run did not check although no case failed: known issues, problems set aside, shapes left out."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from conformance.reporting.junit import Result, Status
from conformance.running.record import LINK_OF, REASON_OF, SHAPES
from conformance.testgen.family import LeftOut
from conformance.testgen.known_issues.files import shipped_issues

SHAPE_FATES = {
    SHAPES: "ran",
    LeftOut.MISALIGNED: "excluded by the kernel's alignment",
    LeftOut.TOO_LARGE: "too large for the device",
    LeftOut.UNSUPPORTED: "of a kind that the kernel cannot take",
}
"""By the property that counts them."""

_XFAIL = re.compile(r"(?P<id>[^:]*):? ?(?P<reason>.*?)(?: Seen here as .*?(?P<link>https?://\S+)?)?", re.S)


@dataclass
class Gap:
    """A known issue, or another cause for which problems were set aside."""

    name: str
    reason: str = ""
    link: str = ""
    classes: set[str] = field(default_factory=set)
    """Of the problems that it took out."""
    passes: int = 0
    xfails: int = 0
    results: list[Result] = field(default_factory=list)


@dataclass
class ShapeFate:
    """One thing that can become of a shape of `--problems`. A shape counts once for each case."""

    shapes: int = 0
    results: list[Result] = field(default_factory=list)


def find_gaps(results: Iterable[Result]) -> list[Gap]:
    """The widest comes first. The files' words count before those of this release's own issues."""
    gaps = dict[str, Gap]()
    for result in results:
        touched = set[str]()
        for problem_class, name in result.set_aside if result.status.is_pass else ():
            (gaps.get(name) or gaps.setdefault(name, Gap(name))).classes.add(problem_class)
            touched.add(name)
        if result.status is Status.KNOWN and (told := _XFAIL.fullmatch(result.text)):
            gap = gaps.setdefault(told["id"], Gap(told["id"]))
            gap.reason, gap.link = gap.reason or told["reason"], gap.link or told["link"] or ""
            touched.add(gap.name)
        for gap in map(gaps.__getitem__, touched):
            gap.passes += result.status.is_pass
            gap.xfails += result.status is Status.KNOWN
            gap.results.append(result)
            gap.reason = result.properties.get(REASON_OF + gap.name, gap.reason)
            gap.link = result.properties.get(LINK_OF + gap.name, gap.link)
    for issue in shipped_issues() if gaps else ():
        if found := gaps.get(issue.id):
            found.reason, found.link = found.reason or issue.reason, found.link or issue.link
    return sorted(gaps.values(), key=lambda gap: (-len(gap.results), gap.name))


def shape_fates(results: Iterable[Result]) -> dict[str, ShapeFate]:
    """By their words. Empty unless the run had `--problems`."""
    given = [result for result in results if SHAPES in result.properties]
    fates = dict[str, ShapeFate]()
    for name, words in SHAPE_FATES.items():
        if cases := [result for result in given if result.count(name)]:
            fates[words] = ShapeFate(sum(result.count(name) for result in cases), cases)
    return fates


def left_out(result: Result) -> list[str]:
    """What one case did not run, in words."""
    shapes = Counter({words: result.count(name) for name, words in SHAPE_FATES.items() if name != SHAPES})
    return [
        *(f"the problems of class {problem_class} ({cause})" for problem_class, cause in result.set_aside),
        *(f"{count:,} of your shapes: {words}" for words, count in (+shapes).items()),
    ]
