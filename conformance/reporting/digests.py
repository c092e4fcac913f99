"""Compares the output digests of two runs, such as one on a GPU and one on the CPU."""

from pathlib import Path

from conformance.errors import UsageError
from conformance.reporting.junit import Result, Status, read_junit


def compare_digests(first: Path, second: Path) -> tuple[bool, list[str]]:
    """Whether every case passed in both runs with the same bits, and the lines that say so."""
    runs = {path: _read(path) for path in (first, second)}
    seeds = [_values(runs[path], "data_seed") for path in (first, second)]
    if seeds[0] != seeds[1]:
        raise UsageError(
            f"{first} has the data seed {seeds[0]} and {second} has {seeds[1]}, so their outputs differ. "
            "Run both with one --data-seed."
        )
    lines, equal, without_digest = [], 0, 0
    for name in sorted(runs[first].keys() | runs[second]):
        outcomes = [_outcome(run[name]) if name in run else "missing" for run in (runs[first], runs[second])]
        if outcomes not in (["passed"] * 2, ["xfailed"] * 2):
            lines.append(f"{name}: {outcomes[0]} in {first}, {outcomes[1]} in {second}")
            continue
        digests = {run[name].properties["output_digest"] for run in runs.values()}
        if len(digests) > 1:
            has_other_problems = len({run[name].common_problems for run in runs.values()}) > 1
            lines.append(f"{name}: the {'problems' if has_other_problems else 'digests'} differ")
        equal += len(digests) == 1 and "none" not in digests
        without_digest += digests == {"none"}
    devices = (_values(runs[path], "ran_on") for path in (first, second))
    summary = (
        f"{' against '.join(devices)}: {equal} equal, "
        f"{len(lines)} different or not comparable, "
        f"{without_digest} with no exact output (smooth activations and known issues)"
    )
    return equal > 0 and not lines, [*lines, summary]


def _values(run: dict[str, Result], name: str) -> str:
    return ", ".join(sorted({result.properties[name] for result in run.values()}))


def _read(path: Path) -> dict[str, Result]:
    file = read_junit(path)
    if file.defects:
        raise UsageError(f"{file.defects[0]}.")
    if not file.results:
        raise UsageError(f"{path} has no cases, and so no digests.")
    if bare := [result.name for result in file.results if "output_digest" not in result.properties]:
        raise UsageError(f"{path} has no output_digest for {bare[0]}.")
    return {result.name: result for result in file.results}


def _outcome(result: Result) -> str:
    others = {Status.FAILED: "failed", Status.KNOWN: "xfailed"}
    return "passed" if result.status.is_pass else others.get(result.status, "skipped")
