"""What a selection of cases reached, by header and by folder, and as an LCOV file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conformance.reach.outline import Kind, Outline, read_header
from conformance.reach.tracing import Reach, Trace
from conformance.running.forks import in_forks
from conformance.toolchain.headers import headers_under

_MARKS_DEVICE_CODE = re.compile(r"\b(CUTLASS_(HOST_)?DEVICE|CUTE_(HOST_)?DEVICE|__device__|__global__)\b")
_FOLDER_DEPTH = 3


@dataclass(frozen=True)
class HeaderCoverage:
    """Lines that left instructions, and lines of functions that no case instantiated."""

    name: str
    path: Path
    compiled: set[int]
    never_built: set[int]
    cases_by_line: Counter[int]
    """How many cases executed each line. If nothing ran, each compiled line has 1."""
    is_reached: bool
    """One whose functions all fold to constants is, although it leaves no instruction."""


class Coverage:
    """Adds up the traces of one selection."""

    def __init__(self, include: Path, has_run: bool) -> None:
        self._include, self._has_run, self._reach = include, has_run, Reach()
        self._cases_by_line = defaultdict[str, Counter[int]](Counter)

    def add(self, trace: Trace) -> None:
        self._reach.add(trace.own)
        self._reach.add(trace.of_its_batch)
        for header, numbers in trace.own.executed.items():
            self._cases_by_line[header].update(numbers)

    @cached_property
    def headers(self) -> list[HeaderCoverage]:
        """Those with code in a case, and all others that have device code."""
        names = {name for name, numbers in self._reach.compiled.items() if numbers}
        names.update(
            name
            for name in headers_under(self._include)
            if _MARKS_DEVICE_CODE.search(read_header(self._include / name))
        )
        by_name = dict(in_forks(self._header, list(names)))
        every = map(by_name.__getitem__, sorted(names))
        return [header for header in every if header.compiled or header.never_built]

    def _header(self, name: str) -> HeaderCoverage:
        path, reach = self._include / name, self._reach
        compiled = reach.compiled.get(name, set())
        functions = [each for each in Outline(read_header(path)).statements if each.kind is Kind.FUNCTION]
        unbuilt = [
            function
            for function in functions
            if not reach.compiled.meets(name, function.all_lines)
            and not reach.is_instantiated(name, function)
        ]
        statements = (each for function in unbuilt for outer in function.body for each in outer.walk())
        never_built = {each.own_lines.start for each in statements if each.kind is not Kind.DIRECTIVE}
        counts = self._cases_by_line[name] if self._has_run else Counter(compiled)
        is_reached = bool(compiled) or len(unbuilt) < len(functions)
        return HeaderCoverage(name, path, compiled, never_built, counts, is_reached)

    def lcov(self) -> Iterator[str]:
        for header in self.headers:
            numbers = sorted(header.compiled | header.never_built)
            yield from ("TN:executed" if self._has_run else "TN:compiled", f"SF:{header.path}")
            yield from (f"DA:{number},{header.cases_by_line[number]}" for number in numbers)
            yield from (f"LF:{len(numbers)}", f"LH:{len(header.cases_by_line)}", "end_of_record")

    def summary(self) -> Iterator[str]:
        unreached = [header for header in self.headers if not header.is_reached]
        yield f"{len(unreached):,} headers with device code that nothing reached, and their statements:"
        for header in sorted(unreached, key=lambda each: -len(each.never_built)):
            yield f"{len(header.never_built):>8,}  {header.name}"
        by_folder = defaultdict[str, list[HeaderCoverage]](list)
        for header in self.headers:
            folders = Path(header.name).parent
            by_folder[str(folders if folders.is_absolute() else Path(*folders.parts[:_FOLDER_DEPTH]))].append(
                header
            )
        width = max(map(len, ["folder", *by_folder]))
        labels = ("headers", "reached", "never built", "compiled", "executed")
        yield ""
        yield _row("folder", width, labels)
        for folder, headers in (*sorted(by_folder.items()), ("all", self.headers)):
            numbers = (
                len(headers),
                sum(header.is_reached for header in headers),
                sum(len(header.never_built) for header in headers),
                sum(len(header.compiled) for header in headers),
            )
            executed = f"{sum(len(each.cases_by_line) for each in headers):,}" if self._has_run else "not run"
            yield _row(folder, width, (*(f"{number:,}" for number in numbers), executed))


def _row(label: str, width: int, cells: Iterable[str]) -> str:
    return f"{label:<{width}}" + "".join(f"{cell:>13}" for cell in cells)
