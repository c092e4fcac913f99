"""Merged results as one HTML page, and as a Markdown summary."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import jinja2

from conformance.reporting.causes import Cause, group_by_cause
from conformance.reporting.gaps import Gap, ShapeFate, find_gaps, left_out, shape_fates
from conformance.reporting.junit import Result, Setup, Status
from conformance.reporting.merge import Merged
from conformance.reporting.traits import Traits

_Column = tuple[Setup, str]
_SHOWN_PROPERTIES = ("problems", "shapes", "target", "registers", "spill_bytes", "shared_bytes")
_MOST_PROBLEMS = 6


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
        return self.passes > 0 and not (self.totals[Status.FAILED] or self.defects)

    @property
    def verdict(self) -> str:
        counts = ", ".join(f"{self.totals[status]:,} {status}" for status in Status if self.totals[status])
        if self.merged.defects:
            word = "Incomplete"
        elif self.totals[Status.FAILED]:
            word = "Failed"
        elif not self.passes:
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
    def causes(self) -> dict[Cause, list[Result]]:
        failures = (result for result in self._results if result.status is Status.FAILED)
        return {cause: cause.results for cause in group_by_cause(failures)}

    @cached_property
    def gaps(self) -> list[Gap]:
        return find_gaps(self._results)

    @cached_property
    def shapes(self) -> dict[str, ShapeFate]:
        return shape_fates(self._results)

    @cached_property
    def partial_passes(self) -> list[Result]:
        """The passes that had problems set aside, or left out some of the user's shapes."""
        return [result for result in self._results if result.status.is_pass and left_out(result)]

    @property
    def passes(self) -> int:
        return sum(count for status, count in self.totals.items() if status.is_pass)

    @property
    def dates(self) -> str:
        """When the runs began."""
        times = sorted({_minute(began) for began in self.merged.began.values()})
        return " to ".join(dict.fromkeys(times[:1] + times[-1:]))

    def explain(self, cause: Cause) -> dict[str, str]:
        """What its failures have in common, by label."""
        columns = {(result.setup, result.compiler) for result in cause.results}
        problems = cause.problems[:_MOST_PROBLEMS]
        if rest := len(cause.problems) - len(problems):
            problems.append(f"and {rest} more")
        lines = {
            "fails on": "; ".join(problems) if len(problems) > 1 else "",
            "where": "; ".join(cause.where),
            **self._describe_kernels(cause.kernels, columns),
            "only with": ", ".join(_without(_shared_words(columns), _shared_words(self.columns))),
        }
        return {label: text for label, text in lines.items() if text}

    def html(self) -> str:
        return self._render("report.html.j2", autoescape=True, data=self._matrix())

    def markdown(self) -> str:
        return self._render("summary.md.j2", autoescape=False)

    @property
    def _results(self) -> Iterable[Result]:
        return self.merged.results.values()

    @cached_property
    def _passing(self) -> dict[_Column, set[str]]:
        passing = {column: set[str]() for column in self.columns}
        for (setup, _), result in self.merged.results.items():
            if result.status.is_pass:
                passing[setup, result.compiler].add(result.kernel)
        return passing

    @cached_property
    def _traits(self) -> Traits:
        return Traits({result.kernel for result in self._results})

    def _describe_kernels(self, kernels: list[str], columns: set[_Column]) -> dict[str, str]:
        if len(kernels) == 1:
            return {"kernel": kernels[0]}
        shared = self._traits.shared_by(kernels)
        passing = set[str]().union(*(self._passing[column] for column in columns)).difference(kernels)
        telling, alike = self._traits.telling(shared, passing)
        exceptions = f" (shared by {len(alike):,} of those too)" if telling and alike else ""
        return {
            f"{len(kernels):,} kernels share": " ".join(shared),
            "unlike the passes": " ".join(telling) + exceptions,
        }

    def _groups(self) -> Iterator[tuple[str, str, list[Result]]]:
        """The sets of cases that the page can filter by: a key for its address, a label, and the cases."""
        for number, cause in enumerate(self.causes, 1):
            yield f"cause-{number}", f"Cause {number}: {cause}", cause.results
        if self.partial_passes:
            yield "partial", "Passes that left something out", self.partial_passes
        for gap in self.gaps:
            yield (
                f"issue-{gap.name}",
                f"{'Known issue' if gap.reason else 'Set aside'}: {gap.name}",
                gap.results,
            )
        for words, fate in self.shapes.items():
            yield f"shapes-{words}", f"Shapes: {words}", fate.results

    def _matrix(self) -> dict[str, Any]:
        """For the page's script, which shows a part at a time. Each distinct text stands once."""
        groups, memberships = list(self._groups()), defaultdict[int, list[int]](list)
        for index, (_, _, results) in enumerate(groups):
            for result in results:
                memberships[id(result)].append(index)
        values: dict[object, int] = {"": 0}
        columns = {column: index for index, column in enumerate(self.columns)}
        rows: dict[str, list[list[int] | None]] = defaultdict(lambda: [None] * len(columns))
        for (setup, _), result in self.merged.results.items():
            properties = result.properties
            facts = ", ".join(
                f"{name} {properties[name]}" for name in _SHOWN_PROPERTIES if name in properties
            )
            shown = (
                tuple(memberships.get(id(result), ())),
                "\n".join(left_out(result)),
                *(facts, result.text, properties.get("mismatch_map", "")),
            )
            cell = [result.status.rank, *(values.setdefault(value, len(values)) for value in shown)]
            rows[result.kernel][columns[setup, result.compiler]] = cell
        return {
            "statuses": [*Status],
            "groups": [{"key": key, "label": label} for key, label, _ in groups],
            "columns": [
                {"label": f"{setup}, {compiler}", "heading": self._heading(setup), "compiler": compiler}
                for setup, compiler in columns
            ],
            "rows": sorted(rows.items()),
            "values": [*values],
        }

    def _heading(self, setup: Setup) -> list[str]:
        """The device, and as little else as tells a setup from the others."""
        setups = {each for each, _ in self.columns}
        device, *words = _words(setup)
        words = _without(words, _shared_words(self.columns))
        if sum(_words(each)[:3] == _words(setup)[:3] for each in setups) == 1:
            words = [word for word in words if word in _words(setup)[:3]]
        return [device.removeprefix("NVIDIA "), *words]

    def _render(self, template: str, autoescape: bool, **variables: object) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("conformance.reporting"),
            autoescape=autoescape,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"plain": _plain, "number": "{:,}".format, "minute": _minute}
        environment.tests["address"] = re.compile(r"https?://[^\s<>]+").fullmatch
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        return environment.get_template(template).render(report=self, statuses=[*Status], **variables)


def _words(setup: Setup) -> list[str]:
    """Its device, toolkit and CUTLASS, and then any digest, commit and seed."""
    return str(setup).split(", ")


def _shared_words(columns: Iterable[_Column]) -> list[str]:
    first, *others = ([*_words(setup), compiler] for setup, compiler in columns)
    return [word for word in first if all(word in each for each in others)]


def _without(words: list[str], unwanted: list[str]) -> list[str]:
    return [word for word in words if word not in unwanted]


def _minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _plain(text: object) -> str:
    """Markdown shows any ASCII punctuation as itself after a backslash."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(str(text).split()))
