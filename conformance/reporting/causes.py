"""Groups failures by their likely cause, from what JUnit keeps of them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from conformance.reporting.junit import Result

_LONGEST = 300
_LEAST_OVERLAP = 0.4
"""Of all the problems that either of two cases fails, the share that both must fail to have one cause."""
# These headers wrap single instructions, and which one is used depends on the kernel's alignment.
_CODE = re.compile(r"^(?:from )?(?!cutlass/arch/|cute/arch/)(\S+:\d+): ", re.MULTILINE)


@dataclass(frozen=True)
class Symptom:
    """What one failure shows, less the sizes and values that differ from kernel to kernel."""

    message: str
    problems: tuple[str, ...] = ()
    """The purposes of those that failed, in the order in which they ran."""
    clues: tuple[tuple[str, str], ...] = ()
    """Labelled places. Only some failures are traced to their code, so a missing clue contradicts nothing."""

    @classmethod
    def of(cls, result: Result) -> "Symptom":
        if of_a_hunt := result.properties.get("cause"):
            return cls(of_a_hunt)
        details = result.details
        problems = tuple(dict.fromkeys(_failed_problems(details)))
        clues = dict[str, str]()
        if code := _CODE.search(details.get("code", "")):
            clues["code"] = code[1]
        if instruction := re.match(r"(?:@\S+ )?(\w+(?:\.\w+)?)", details.get("instruction", "")):
            clues["instruction"] = instruction[1]
        if problems and "where" in details:
            edge = re.search(r": (the last .*)", details["where"])
            # Only the first problem has a `where`, and it says nothing about another.
            clues[f'on "{problems[0]}"'] = edge[1] if edge else ""
        if "known" in details:
            clues["like the known issue"] = details["known"].partition(":")[0]
        return cls(_message(result), problems, tuple(clues.items()))


@dataclass(eq=False)
class Cause:
    """Failures with one message, no clue that differs, and either one line of code or similar problems."""

    first: Symptom
    problems: list[str]
    """Those on which every one of its cases fails."""
    clues: dict[str, str] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)

    def __str__(self) -> str:
        message, headlines = self.first.message, {result.headline[:_LONGEST] for result in self.results}
        if not self.problems:
            return message
        if len(headlines) == 1 and re.search(r"\bN\b", message):
            message = headlines.pop()
        return f'{message}, on "{self.problems[0]}"'

    def takes(self, symptom: Symptom) -> bool:
        if any(self.clues.get(label, clue) != clue for label, clue in symptom.clues):
            return False
        if "code" in self.clues and "code" in dict(symptom.clues):
            return True
        ours, theirs = _kinds(self.first.problems), _kinds(symptom.problems)
        # A GPU runs more problems than the CPU, and so does a kernel with more modes.
        if self.first.problems[:1] == symptom.problems[:1] and (ours <= theirs or theirs <= ours):
            return True
        return len(ours & theirs) >= _LEAST_OVERLAP * len(ours | theirs)

    def add(self, symptom: Symptom, results: Iterable[Result]) -> None:
        self.problems = [problem for problem in self.problems if problem in symptom.problems]
        self.clues |= symptom.clues
        self.results += results

    @property
    def where(self) -> list[str]:
        return [f"{label}: {clue}" for label, clue in self.clues.items() if clue]

    @property
    def kernels(self) -> list[str]:
        return sorted({result.kernel for result in self.results})


def group_by_cause(failures: Iterable[Result]) -> list[Cause]:
    """The commonest comes first."""
    by_symptom = defaultdict[Symptom, list[Result]](list)
    for result in failures:
        by_symptom[Symptom.of(result)].append(result)
    by_message = defaultdict[str, list[Cause]](list)
    # Those with the most clues found the causes, so that one with fewer cannot join two that differ.
    for symptom in sorted(by_symptom, key=lambda each: (-len(each.clues), -len(by_symptom[each]))):
        causes = by_message[symptom.message]
        if not (cause := next((each for each in causes if each.takes(symptom)), None)):
            causes.append(cause := Cause(symptom, list(symptom.problems)))
        cause.add(symptom, by_symptom[symptom])
    every = (cause for causes in by_message.values() for cause in causes)
    return sorted(every, key=lambda cause: -len(cause.results))


def _message(result: Result) -> str:
    """Counts, offsets and a host's folders vary among cases with one cause. A line number does not."""
    headline = result.headline[:_LONGEST]
    if result.properties.get("failure") in (None, "compile"):
        return re.sub(r"(?<!\S)/\S+/", "", headline)
    headline = re.sub(r"[\d,]+ of [\d,]+ (elements of \S+ differ) \(.*", r"\1", headline)
    return re.sub(r"\b(0x[0-9a-f]+|\d[\d,.]*)", "N", headline)


def _failed_problems(details: Mapping[str, str]) -> list[str]:
    # `also` is wrapped at spaces and after hyphens. Its last problem may have a failure of its own.
    also = re.sub(r"(?<=\w-)\n", "", details.get("also", "")).replace("\n", " ").partition(": ")[2]
    purposes = [details.get("purpose", ""), *re.sub(r" \(\w+: .*", "", also).split("; ")]
    return [purpose for purpose in purposes if purpose]


def _kinds(problems: Iterable[str]) -> set[str]:
    """Which random problems and which of a user's shapes a kernel runs says nothing about a cause."""
    return {re.sub(r"^(random|the shape) \d.*", r"\1", problem) for problem in problems}
