"""How many of the profiler's kernels can be tested, and why not the rest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from conformance.names.lookup import no_such_name
from conformance.names.manifest import Manifest
from conformance.names.profiler import Match, reasons, translate


def _matches(manifest: Manifest, patterns: Sequence[str]) -> Iterator[Match]:
    """As in the profiler, a whole name here also matches the names that contain it."""
    is_empty = True
    for instance in manifest.matching([f"{each}*" for each in patterns] or ["*"]):
        is_empty = False
        yield translate(instance)
    if is_empty:
        raise no_such_name(patterns[0].lower(), manifest)


def listing(manifest: Manifest, patterns: Sequence[str]) -> Iterator[str]:
    """A line for each kernel: the profiler's name, a tab, and our name or the reason why there is none."""
    for match in _matches(manifest, patterns):
        yield f"{match.name}\t{match.kernel.name if match.kernel else f'not testable: {match.reason}'}"


def census(manifest: Manifest, patterns: Sequence[str]) -> Iterator[str]:
    totals, refused = defaultdict[str, int](int), defaultdict[str, list[Match]](list)
    for match in _matches(manifest, patterns):
        prefix, arch, *_ = match.name.split("_")
        part = f"3.x API, {arch.upper()}" if prefix == "cutlass3x" else "2.x API"
        totals[part] += 1
        refused[part] += [] if match.kernel else [match]
    yield f"Of {manifest.title}, {_share(sum(totals.values()), sum(map(len, refused.values())))}."
    for part, total in totals.items():
        yield f"\n{part}: {_share(total, len(refused[part]))}." + " The others:" * bool(refused[part])
        yield from reasons(refused[part])


def _share(total: int, refused: int) -> str:
    return f"{total - refused:,} of {total:,} kernels can be tested ({(total - refused) * 100 // total}%)"
