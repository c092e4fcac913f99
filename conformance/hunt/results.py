"""A hunt's outcomes, and their JUnit file."""

import re
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from conformance.errors import UsageError
from conformance.reporting.journal import Journal
from conformance.runners.outcome import Ending, Outcome
from conformance.testgen.cases import Case
from conformance.verdict import MachineTrouble

_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Results:
    """Keeps each outcome as it comes. Until `finish`, the file reads as that of an incomplete run."""

    def __init__(self, junit: Path) -> None:
        self.path, self.outcomes = junit, dict[Case, Outcome]()
        self._has_warned = False
        path = junit.expanduser().resolve()
        if path.exists() and not path.is_file():
            raise UsageError(f"--junitxml: {junit} is no plain file.")
        try:
            self._journal = Journal(path, {}, {})
        except OSError as error:
            raise UsageError(f"cannot write the JUnit file {junit}: {error.strerror}.") from None

    @property
    def counts(self) -> Counter[Ending]:
        return Counter(outcome.ending for outcome in self.outcomes.values())

    def describe(self, run_properties: Mapping[str, str]) -> None:
        self._journal.describe({name: _legal(value) for name, value in run_properties.items()})

    def add(self, case: Case, outcome: Outcome) -> None:
        self.outcomes[case] = outcome
        try:
            self._journal.add(_testcase(case, outcome))
        except OSError as error:
            if not self._has_warned:
                print(f"conformance: cannot keep the results so far: {error.strerror}", file=sys.stderr)
            self._has_warned = True

    def finish(self) -> None:
        try:
            self._journal.finish({"cases": str(len(self.outcomes))})
        except OSError as error:
            raise MachineTrouble(f"cannot write the JUnit file {self.path}: {error.strerror}") from None


def _testcase(case: Case, outcome: Outcome) -> Element:
    """As pytest writes a case of `conformance run`."""
    element = Element("testcase", classname="hunt", name=case.name, time=f"{outcome.seconds:.3f}")
    properties, text = SubElement(element, "properties"), _legal(outcome.text)
    for name, value in (outcome.properties | ({"cause": outcome.cause} if outcome.cause else {})).items():
        SubElement(properties, "property", name=name, value=_legal(value))
    if outcome.ending in (Ending.FAILED, Ending.TROUBLE):
        tag = "failure" if outcome.ending is Ending.FAILED else "error"
        SubElement(element, tag, message=text.partition("\n")[0]).text = text
    elif outcome.ending is not Ending.PASSED:
        kind = "pytest.xfail" if outcome.ending is Ending.KNOWN else "pytest.skip"
        SubElement(element, "skipped", type=kind, message=text)
    return element


def _legal(value: object) -> str:
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", str(value))
