"""Which batches a build has, in which order they start, and how far it has come."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from conformance.toolchain.batching import Group, divide
from conformance.toolchain.compilation import Batch, Unit

# In the compilers' rough seconds, which are those of a slow host.
_LONGEST_WAIT_FOR_A_FIRST_CASE = 40


def plan_batches(units: Iterable[Unit], cores: int) -> list[Batch]:
    """The longest come first, so that the cores end together."""
    alike: dict[object, Batch] = defaultdict(list)
    for unit in units:
        alike[unit.recipe, unit.kernel.build_weight].append(unit)
    members = list(alike.values())
    return [members[index][span] for index, span in divide(list(map(_group, members)), cores)]


def plan_for_early_results(units: Sequence[Unit], cores: int) -> list[Batch]:
    """For cases that run during the build, and need `units` in that order.

    Batches start as they are needed, but for the last few, which start longest first. If the first kernel
    would wait long for its batches it is built alone, which soon shows a fault of the tools or the headers.
    """
    batches, first = plan_batches(units, cores), [unit for unit in units if unit.kernel == units[0].kernel]
    its_seconds = [seconds_for(batch) for batch in batches if batch[0] in first]
    is_late = max(*its_seconds, sum(its_seconds) / cores) > _LONGEST_WAIT_FOR_A_FIRST_CASE
    alone = [[unit] for unit in first] if is_late else []
    if alone:
        batches = plan_batches([unit for unit in units if unit.kernel != units[0].kernel], cores)
    place = {unit.key: index for index, unit in enumerate(units)}
    batches.sort(key=lambda batch: place[batch[0].key])
    in_order = max(0 if alone else len(first), len(batches) - 2 * cores)
    return [*alone, *batches[:in_order], *sorted(batches[in_order:], key=seconds_for, reverse=True)]


def seconds_for(batch: Batch) -> float:
    return _group(batch).seconds(slice(None))


def _group(units: Batch) -> Group:
    compiler, weight = units[0].compiler, units[0].kernel.build_weight
    seconds = [unit.kernel.build_effort * compiler.seconds_for_each for unit in units]
    return Group(compiler.largest_batch // weight, compiler.seconds_to_start, seconds)


class BuildProgress(NamedTuple):
    built: int
    total: int
    seconds_left: float | None
    """None until a batch has ended, and has shown how fast the host is."""


class Pace:
    """Estimates the rest of a build, by how long its finished batches took against their rough seconds."""

    def __init__(self, cores: int) -> None:
        self._cores, self._starts = cores, dict[int, float]()
        self._rough = self._real = 0.0

    def begin(self, batch: Batch) -> None:
        self._starts[id(batch)] = time.monotonic()

    def end(self, batch: Batch) -> None:
        self._rough += seconds_for(batch)
        self._real += time.monotonic() - self._starts.pop(id(batch))

    def seconds_left(self, unfinished: Iterable[Batch]) -> float | None:
        if not self._rough:
            return None
        now, scale = time.monotonic(), self._real / self._rough
        each = [max(0, scale * seconds_for(b) - now + self._starts.get(id(b), now)) for b in unfinished]
        return max([sum(each) / self._cores, *each])
