"""What changed between two runs, or between the two compilers of one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import Enum
from operator import attrgetter

from conformance.reporting.junit import Result, Status
from conformance.reporting.merge import Merged

_Pairs = dict[str, tuple[Result | None, Result | None]]
_PAIRED_BY = ("device", "cuda_version", "cutlass_version", "data_seed")
_RESOURCES = ("registers", "spill_bytes", "shared_bytes")


class Change(Enum):
    """Its heading, and whether it is a regression."""

    INCOMPLETE = ("incomplete results", True)
    NEW_FAILURE = ("new failures", True)
    VANISHED = ("vanished", True)
    STOPPED = ("stopped running", True)
    EXCUSED = ("no longer passing, as a known issue", True)
    FEWER = ("fewer problems", True)
    BITS = ("changed output bits", True)
    SPILLS = ("more spills", True)
    KNOWN = ("now a known issue", False)
    FIXED = ("fixed", False)
    STARTED = ("started running", False)
    ADDED = ("added", False)
    MORE = ("more problems", False)
    STILL_FAILING = ("still failing", False)
    OTHER_DATA = ("bits not compared", False)
    RESOURCES = ("changed resources", False)


def compare_runs(old: Merged, new: Merged) -> tuple[bool, list[str]]:
    """Whether there is a regression, and the lines that say what changed."""
    setups = [{setup for setup, _ in run.results} for run in (old, new)]
    # What is the same within each run, such as the version that was upgraded, takes no part in the pairing.
    varying = [
        name for name in _PAIRED_BY if any(len(set(map(attrgetter(name), each))) > 1 for each in setups)
    ]
    if any(len(set(map(attrgetter(*_PAIRED_BY), each))) < len(each) for each in setups):
        # Only their digests tell two trees of one version apart.
        varying.append("cutlass_headers")
    before, after = (
        {
            " ".join([name, *(f"[{getattr(setup, field)}]" for field in varying)]): result
            for (setup, name), result in run.results.items()
        }
        for run in (old, new)
    )
    titles = [
        f"{age}: {'; '.join(sorted(map(str, each)))}"
        for age, each in zip(("old", "new"), setups, strict=True)
    ]
    defects = [*old.defects, *new.defects, *new.unproven]
    return _describe(_paired(before, after), titles, defects, is_symmetric=False)


def compare_compilers(run: Merged) -> tuple[bool, list[str]]:
    """nvcc takes the place of the old run. Any difference in a verdict or in the bits counts."""
    setups = sorted({setup for setup, _ in run.results})
    nvcc, nvrtc = (
        {
            result.kernel + f" [{setup}]" * (len(setups) > 1): result
            for (setup, _), result in run.results.items()
            if result.compiler == compiler
        }
        for compiler in ("nvcc", "nvrtc")
    )
    # CUTLASS does not offer every kernel to both.
    pairs = _paired(nvcc, nvrtc)
    offered = {
        name: pair
        for name, pair in pairs.items()
        if all(not r or r.status is not Status.NOT_BUILT for r in pair)
    }
    title = f"nvcc against NVRTC: {'; '.join(map(str, setups))}"
    return _describe(offered, [title], [*run.defects, *run.unproven], is_symmetric=True)


def _paired(before: Mapping[str, Result], after: Mapping[str, Result]) -> _Pairs:
    return {name: (before.get(name), after.get(name)) for name in sorted({*before, *after})}


def _describe(
    pairs: _Pairs, titles: list[str], defects: list[str], is_symmetric: bool
) -> tuple[bool, list[str]]:
    compared = sum(all(pair) for pair in pairs.values())
    found: dict[Change, list[str]] = defaultdict(list)
    if incomplete := defects + ["no case is on both sides"] * (not compared):
        found[Change.INCOMPLETE] = incomplete
    for name, (before, after) in pairs.items():
        for change, detail in _changes(before, after):
            found[change].append(f"{name}: {detail}")
    worse = {change for change in Change if change.value[1]}
    if is_symmetric:
        worse = worse - {Change.SPILLS} | {Change.FIXED, Change.STARTED, Change.ADDED, Change.MORE}
    lines = list(titles)
    for change in filter(found.get, Change):
        lines += ["", f"{change.value[0]} ({len(found[change]):,})", *(f"  {line}" for line in found[change])]
    regressions = sum(len(found[change]) for change in worse)
    return regressions > 0, [
        *lines,
        "",
        f"{compared:,} compared, {regressions:,} regression{'s' * (regressions != 1)}",
    ]


def _changes(before: Result | None, after: Result | None) -> Iterator[tuple[Change, str]]:
    if before and after:
        yield from _verdict_changes(before, after)
        yield from _bit_changes(before, after)
        yield from _resource_changes(before, after)
    elif before:
        yield Change.VANISHED, f"was {before.status}"
    elif after:
        yield (
            (Change.NEW_FAILURE, after.headline)
            if after.status is Status.FAILED
            else (Change.ADDED, after.status)
        )


def _verdict_changes(before: Result, after: Result) -> Iterator[tuple[Change, str]]:
    was, now = before.status, after.status
    if now is Status.FAILED:
        is_same = was is now and before.properties.get("failure") == after.properties.get("failure")
        yield Change.STILL_FAILING if is_same else Change.NEW_FAILURE, after.headline
    elif now is Status.KNOWN and was is not now:
        yield Change.EXCUSED if was.is_pass else Change.KNOWN, after.headline
    elif was in (Status.FAILED, Status.KNOWN) and now is not was:
        # A fault that showed in a run is not mended by a kernel that no longer runs.
        is_mended = now.is_pass or (now is Status.COMPILED and before.properties["ran_on"] == "none")
        yield Change.FIXED if is_mended else Change.STOPPED, f"{was} -> {now}"
    elif now is not was:
        yield Change.STOPPED if now.rank < was.rank else Change.STARTED, f"{was} -> {now}"


def _bit_changes(before: Result, after: Result) -> Iterator[tuple[Change, str]]:
    if not (before.status.is_pass and after.status.is_pass):
        return
    old, new = before.properties, after.properties
    counts = [count for each in (before, after) if (count := each.common_problems) is not None]
    if len(set(counts)) > 1:
        cause = (
            f", with {new['set_aside']} set aside"
            if new.get("set_aside") not in (None, old.get("set_aside"))
            else ""
        )
        change = Change.FEWER if counts[1] < counts[0] else Change.MORE
        yield change, f"the problems differ, {counts[0]} -> {counts[1]}{cause}; bits not compared"
    elif old.get("output_digest") != new.get("output_digest"):
        if other := [name for name in ("data_seed", "set_aside", "stages") if old.get(name) != new.get(name)]:
            yield Change.OTHER_DATA, f"{other[0]} {old.get(other[0], 'none')} -> {new.get(other[0], 'none')}"
        else:
            yield Change.BITS, f"{old.get('output_digest')} -> {new.get('output_digest')}"


def _resource_changes(before: Result, after: Result) -> Iterator[tuple[Change, str]]:
    values = {name: [result.properties.get(name, "") for result in (before, after)] for name in _RESOURCES}
    changed = {
        name: [*map(int, pair)]
        for name, pair in values.items()
        if all(map(str.isdecimal, pair)) and pair[0] != pair[1]
    }
    if changed:
        old_spills, new_spills = changed.get("spill_bytes", (0, 0))
        detail = ", ".join(f"{name} {old} -> {new}" for name, (old, new) in changed.items())
        if before.properties.get("resources_of") != after.properties.get("resources_of"):
            yield Change.RESOURCES, f"{detail}; the two runs measured different entry points"
        else:
            yield Change.SPILLS if new_spills > old_spills else Change.RESOURCES, detail
