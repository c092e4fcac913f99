"""Reads one JUnit file that a run wrote."""

import re
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from conformance.errors import UsageError
from conformance.running.record import GPU_PROBLEMS

FORMAT = 1
RUN_PROPERTY_PREFIX = "conformance_"
UNFINISHED = "run_finished"
"""The name of the test that is an error in the file of a run that did not reach its end."""
MACHINE_ERROR, RESUMED = "machine_error", "resumed"
LABEL_WIDTH = 12
"""In a failure's text, the column at which each detail starts."""
_OF_EVERY_CASE = {"device", "cuda_version", "cutlass_version", "data_seed", "compiler", "ran_on"}


class Status(StrEnum):
    """How a case ended, from the worst to the best."""

    FAILED = "failed"
    NOT_BUILT = "not built"
    COMPILED = "compiled only"
    KNOWN = "known issue"
    CPU = "passed on a CPU"
    GPU = "passed on a GPU"

    @property
    def rank(self) -> int:
        return [*Status].index(self)

    @property
    def is_pass(self) -> bool:
        return self in (Status.CPU, Status.GPU)


@dataclass(frozen=True, order=True)
class Setup:
    """What one run has for all its cases."""

    device: str
    cuda_version: str
    cutlass_version: str
    data_seed: str
    cutlass_headers: str = ""
    """Their digest. Older files have none."""
    cutlass_commit: str = field(default="", compare=False)

    def __str__(self) -> str:
        device = "no device" if self.device == "none" else self.device
        seed = f", seed {self.data_seed}" if self.data_seed != "0" else ""
        tree = f", headers {self.cutlass_headers[:8]}" if self.cutlass_headers else ""
        if self.cutlass_commit not in ("", "none"):
            commit, *dirty = self.cutlass_commit.partition("-")
            tree += f", commit {commit[:10]}{''.join(dirty)}"
        return f"{device}, CUDA {self.cuda_version}, CUTLASS {self.cutlass_version}{tree}{seed}"


_OF_A_SETUP = [each.name for each in fields(Setup)]
# A night has hundreds of thousands of results, and a handful of setups.
_shared_setup = cache(Setup)


@dataclass(frozen=True)
class Result:
    """One case as a JUnit file has it. `text` is the message of a failure, an xfail or a skip."""

    name: str
    status: Status
    text: str
    properties: dict[str, str]

    @property
    def setup(self) -> Setup:
        return _shared_setup(*[self.properties.get(name, "") for name in _OF_A_SETUP])

    @property
    def compiler(self) -> str:
        return self.properties["compiler"]

    @property
    def kernel(self) -> str:
        return self.name.removeprefix("test_").removesuffix(f"_{self.compiler}")

    @property
    def common_problems(self) -> int | None:
        """How many of the problems that it ran are for any device, if the file says."""
        every, large = self.properties.get("problems", ""), self.properties.get(GPU_PROBLEMS, "0")
        return int(every) - int(large) if every.isdecimal() and large.isdecimal() else None

    @property
    def headline(self) -> str:
        return self.text.strip().partition("\n")[0]

    @property
    def details(self) -> dict[str, str]:
        """The labelled lines under a failure's headline."""
        details, label = dict[str, str](), ""
        for line in self.text.strip().splitlines()[1:]:
            label = line[:LABEL_WIDTH].strip() or label
            details[label] = f"{details.get(label, '')}\n{line[LABEL_WIDTH:]}".lstrip("\n")
        return details

    @property
    def set_aside(self) -> list[tuple[str, str]]:
        """Each class of problems that it did not run, and the known issue or other cause."""
        return re.findall(r"(\w+) \((.*?)\)(?:, |$)", self.properties.get("set_aside", ""))

    def count(self, name: str) -> int:
        """The value of a property that counts something, and is absent for none."""
        return int(value) if (value := self.properties.get(name, "")).isdecimal() else 0


@dataclass
class JunitFile:
    """What could be read of one file: its results, and why they may not be all."""

    path: Path
    results: list[Result] = field(default_factory=list)
    run_properties: dict[str, str] = field(default_factory=dict)
    """The run's own properties, such as `format`, `shard`, `selection` and `cases`."""
    defects: list[str] = field(default_factory=list)
    """Why the results may not be all that was asked for."""
    origin: tuple[str, ...] = ()
    """When and where its run began."""
    xml: dict[str, bytes] = field(default_factory=dict)
    """If asked for, each result's element by its name."""

    @property
    def began(self) -> datetime | None:
        """In UTC, if the file says."""
        with suppress(IndexError, ValueError, OverflowError):
            return datetime.fromisoformat(self.origin[0]).astimezone(UTC)
        return None


def read_junit(path: Path, keeps_xml: bool = False) -> JunitFile:
    """Reads a file. A damaged one gives the cases before the damage, and a defect that says so."""
    file, troubles = JunitFile(path), Counter[str]()
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag == "testcase":
                _add_case(file, element, troubles, keeps_xml)
                element.clear()
            elif element.tag == "testsuite":
                file.origin += (element.get("timestamp", ""), element.get("hostname", ""))
            elif element.tag == "property" and (name := element.get("name", "")).startswith(
                RUN_PROPERTY_PREFIX
            ):
                file.run_properties[name.removeprefix(RUN_PROPERTY_PREFIX)] = element.get("value", "")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        file.defects.append(f"{path} is not a whole JUnit file: {error}")
        return file
    if file.run_properties.get("format", str(FORMAT)) != str(FORMAT):
        raise UsageError(
            f"{path} has format {file.run_properties['format']}, and this release reads {FORMAT}."
        )
    file.defects += [
        f"{path} has no verdict for {count:,} of its cases: {why}" for why, count in troubles.items()
    ]
    selected, found = file.run_properties.get("cases"), len({result.name for result in file.results})
    if selected is None and found:
        file.defects.append(f"{path} does not say how many cases its run had")
    elif selected is None:
        file.defects.append(f"{path} holds no conformance cases")
    elif selected != str(found):
        file.defects.append(f"{path} has results for {found} of the {selected} cases that its run selected")
    return file


def read_case(case: ElementTree.Element) -> Result | None:
    """None for a test of another kind, and for a case that the machine kept from a verdict."""
    properties, (verdict, text) = _properties(case), _verdict(case)
    if MACHINE_ERROR in properties or not properties.keys() >= _OF_EVERY_CASE:
        return None
    if verdict in ("failure", "error"):
        status = Status.FAILED
    elif verdict == "pytest.xfail":
        status = Status.KNOWN
    elif verdict or properties["ran_on"] == "none":
        status = Status.NOT_BUILT if "not_built" in properties else Status.COMPILED
    else:
        status = Status.CPU if properties["ran_on"] in ("cpu", "host") else Status.GPU
    return Result(case.get("name", ""), status, text, properties)


def _add_case(file: JunitFile, case: ElementTree.Element, troubles: Counter[str], keeps_xml: bool) -> None:
    if result := read_case(case):
        file.results.append(result)
        if keeps_xml:
            file.xml[result.name] = ElementTree.tostring(case)
        return
    name, (verdict, text) = case.get("name", ""), _verdict(case)
    if name == UNFINISHED:
        file.defects.append(f"{file.path} is from a run that did not finish")
    elif trouble := _properties(case).get(MACHINE_ERROR):
        troubles[trouble] += 1
    elif verdict in ("failure", "error"):
        cause = re.sub(r"\s+", " ", text)[-200:]
        file.defects.append(f"{file.path} has an error outside any verdict, in {name}: {cause}")


def _properties(case: ElementTree.Element) -> dict[str, str]:
    """Most names and values recur in every case, so each is kept in memory once."""
    items = case.iter("property")
    return {sys.intern(item.get("name", "")): sys.intern(item.get("value", "")) for item in items}


def _verdict(case: ElementTree.Element) -> tuple[str, str]:
    """`failure`, `error`, the type of a skip, or nothing for a pass; and its text."""
    verdict = next((child for tag in ("failure", "error", "skipped") for child in case.iter(tag)), None)
    if verdict is None:
        return "", ""
    if verdict.tag == "skipped":
        return verdict.get("type") or verdict.tag, verdict.get("message", "")
    return verdict.tag, verdict.text or verdict.get("message", "")
