"""Merges the JUnit files of any number of runs and shards, and notices what is missing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from conformance.errors import UsageError
from conformance.reporting.junit import JunitFile, Result, Setup, read_junit
from conformance.reporting.proof import unproven
from conformance.testgen.shards import Shard


@dataclass(frozen=True)
class Merged:
    """The results of many files as one set, with every reason not to take it for green."""

    results: dict[tuple[Setup, str], Result]
    """By setup and name. Of a case that came twice, the worse."""
    files: int
    repeats: int
    defects: list[str]
    """Why results may be missing."""
    unproven: list[str]
    """Why a run that is whole, and in which nothing failed, is still not green."""
    began: dict[Setup, datetime] = field(default_factory=dict)
    """When the first shard of each setup began, where a file says."""


def merge(paths: Iterable[Path], expected_files: int | None = None) -> Merged:
    """Merges JUnit files. A folder stands for every .xml file under it."""
    found = {file.resolve(): file for path in paths for file in _files_in(path)}
    files = list(map(read_junit, found.values()))
    every = sorted((result for file in files for result in file.results), key=lambda each: -each.status.rank)
    results = {(result.setup, result.name): result for result in every}
    defects = [*(defect for file in files for defect in file.defects), *_missing_shards(files)]
    if expected_files is not None:
        defects += _missing_files(files, expected_files)
    objections = list(_unproven(files))
    repeats = len(every) - len(results)
    return Merged(dict(sorted(results.items())), len(files), repeats, defects, objections, _starts(files))


def _starts(files: list[JunitFile]) -> dict[Setup, datetime]:
    dated = [(began, {result.setup for result in file.results}) for file in files if (began := file.began)]
    dated.sort(key=lambda pair: pair[0], reverse=True)
    return {setup: began for began, setups in dated for setup in setups}


def _files_in(path: Path) -> list[Path]:
    files = sorted(path.rglob("*.[xX][mM][lL]")) if path.is_dir() else [path]
    if not files:
        raise UsageError(f"there is no .xml file under {path}.")
    return files


def _missing_files(files: list[JunitFile], expected: int) -> Iterator[str]:
    """A copy stands for no job of its own."""
    originals, copies = dict[str, JunitFile](), ""
    for file in files:
        original = originals.setdefault(repr((file.origin, file.run_properties, file.results)), file)
        copies += f". {file.path} is a copy of {original.path}" if original is not file else ""
    if len(originals) != expected:
        yield f"{expected} JUnit files were expected, and there are {len(originals)}{copies}"


def _unproven(files: list[JunitFile]) -> Iterator[str]:
    """Why a run is not green although nothing failed. All shards of one run are judged together."""
    runs: dict[tuple[Setup, str | None], list[Result]] = defaultdict(list)
    for file in files:
        for result in file.results:
            runs[result.setup, file.run_properties.get("selection")].append(result)
    for (setup, _), results in runs.items():
        yield from (f"{setup}: {objection}" for objection in unproven(results))


def _missing_shards(files: list[JunitFile]) -> Iterator[str]:
    # By selection and number of shards, then by setups, then by shard: the names of its cases.
    seen: dict[tuple[str, int], dict[frozenset[Setup], dict[int, set[str]]]] = defaultdict(dict)
    for file in files:
        if file.run_properties.keys() >= {"shard", "selection"} and (
            file.results or file.run_properties.get("cases") == "0"
        ):
            shard, setups = (
                Shard.parse(file.run_properties["shard"]),
                frozenset(each.setup for each in file.results),
            )
            names = (
                seen[file.run_properties["selection"], shard.count]
                .setdefault(setups, {})
                .setdefault(shard.number, set())
            )
            names.update(result.name for result in file.results)
    for (_, count), by_setups in seen.items():
        # A shard with no cases names no setup, and is as empty in any.
        empty = by_setups.pop(frozenset(), {})
        for setups, shards in (by_setups or {frozenset(): {}}).items():
            run = " and ".join(sorted(map(str, setups))) or "a run"
            if missing := sorted(set(range(1, count + 1)) - shards.keys() - empty.keys()):
                yield f"missing shard {', '.join(f'{number}/{count}' for number in missing)} of {run}"
            if repeated := sum(map(len, shards.values())) - len(set[str]().union(*shards.values())):
                yield f"in the shards of {run}, repeated cases stand in the place of {repeated} others"
