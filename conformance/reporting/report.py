"""Merged results as one HTML page, and as a Markdown summary."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jinja2

from conformance.reporting.junit import Result, Setup, Status
from conformance.reporting.merge import Merged

_Column = tuple[Setup, str]
_SHOWN_PROPERTIES = ("problems", "set_aside", "target", "registers", "spill_bytes", "shared_bytes")


@dataclass(frozen=True)
class Report:
    """Merged results, counted and grouped for the page and for the summary.

    A column is one setup and one compiler. The verdict is green only if something passed, nothing failed, and
    no result is missing.
    """

    merged: Merged

    @cached_property
    def totals(self) -> Counter[Status]:
        return Counter(result.status for result in self.merged.results.values())

    @property
    def defects(self) -> list[str]:
        return [*self.merged.defects, *self.merged.unproven]

    @property
    def is_green(self) -> bool:
        return self._passes > 0 and not (self.totals[Status.FAILED] or self.defects)

    @property
    def verdict(self) -> str:
        counts = ", ".join(f"{self.totals[status]:,} {status}" for status in Status if self.totals[status])
        if self.merged.defects:
            word = "Incomplete"
        elif self.totals[Status.FAILED]:
            word = "Failed"
        elif not self._passes:
            word = "Nothing ran"
        else:
            word = "Incomplete" if self.merged.unproven else "Passed"
        return f"{word}: {counts or 'no results'}"

    @cached_property
    def columns(self) -> dict[_Column, Counter[Status]]:
        columns: dict[_Column, Counter[Status]] = defaultdict(Counter)
        for (setup, _), result in self.merged.results.items():
            columns[setup, result.compiler][result.status] += 1
        return dict(sorted(columns.items()))

    @cached_property
    def causes(self) -> dict[str, list[Result]]:
        """The failures, grouped by their message without its numbers. The commonest comes first."""
        causes: dict[str, list[Result]] = defaultdict(list)
        for result in self.merged.results.values():
            if result.status is Status.FAILED:
                causes[_cause(result)].append(result)
        return dict(sorted(causes.items(), key=lambda item: -len(item[1])))

    def html(self) -> str:
        return self._render("report.html.j2", autoescape=True, data=self._matrix())

    def markdown(self) -> str:
        return self._render("summary.md.j2", autoescape=False)

    @property
    def _passes(self) -> int:
        return sum(count for status, count in self.totals.items() if status.is_pass)

    def _matrix(self) -> dict[str, Any]:
        """For the page's script, which shows a part at a time. Each distinct text stands once."""
        texts: dict[str, int] = {"": 0}
        columns = {column: index for index, column in enumerate(self.columns)}
        causes = {cause: index for index, cause in enumerate(self.causes)}
        rows: dict[str, list[list[int] | None]] = defaultdict(lambda: [None] * len(columns))
        for (setup, _), result in self.merged.results.items():
            properties = result.properties
            run_properties = ", ".join(
                f"{name} {properties[name]}" for name in _SHOWN_PROPERTIES if name in properties
            )
            shown = (run_properties, result.text, properties.get("mismatch_map", ""))
            cause = causes[_cause(result)] if result.status is Status.FAILED else -1
            cell = [result.status.rank, cause, *(texts.setdefault(text, len(texts)) for text in shown)]
            rows[result.kernel][columns[setup, result.compiler]] = cell
        return {
            "statuses": [*Status],
            "columns": [f"{setup}, {compiler}" for setup, compiler in columns],
            "rows": sorted(rows.items()),
            "texts": [*texts],
        }

    def _render(self, template: str, autoescape: bool, **variables: object) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("conformance.reporting"),
            autoescape=autoescape,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["plain"] = _plain
        return environment.get_template(template).render(report=self, statuses=[*Status], **variables)


def _cause(result: Result) -> str:
    """Counts, offsets and a host's folders vary among cases with one cause. A line number does not."""
    if result.properties.get("failure") in (None, "compile"):
        return re.sub(r"(?<!\S)/\S+/", "", result.headline[:300])
    return re.sub(r"\b\d[\d,.]*", "N", result.headline[:300])


def _plain(text: object) -> str:
    """Markdown shows any ASCII punctuation as itself after a backslash."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(str(text).split()))
