"""Into how many batches to divide each group of kernels, so that the last core ends soonest."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise


@dataclass(frozen=True)
class Group:
    """Kernels that can share a compile. Its costs are rough, and only their ratios count."""

    largest_batch: int
    seconds_to_start: float
    seconds_for_each: Sequence[float]

    @property
    def size(self) -> int:
        return len(self.seconds_for_each)

    def spans(self, batches: int) -> list[slice]:
        """Neighbours stay together: they are alike, and a compiler instantiates what they share once."""
        bounds = [0]
        for later in reversed(range(batches)):
            start = bounds[-1]
            # It leaves each later batch at least one kernel, and no more than fit.
            first = max(start + 1, self.size - later * self.largest_batch)
            last = min(start + self.largest_batch, self.size - later)
            fair = self._sums[start] + (self._sums[-1] - self._sums[start]) / (later + 1)
            bounds.append(min(range(first, last + 1), key=lambda stop: abs(self._sums[stop] - fair)))
        return [slice(*span) for span in pairwise(bounds)]

    def seconds(self, span: slice) -> float:
        return self.seconds_to_start + sum(self.seconds_for_each[span])

    @cached_property
    def _sums(self) -> list[float]:
        return list(accumulate(self.seconds_for_each, initial=0))


def divide(groups: Sequence[Group], cores: int) -> list[tuple[int, slice]]:
    """Each batch as its group's index and its part of that group, in the order in which to start them."""
    counts = [math.ceil(group.size / group.largest_batch) for group in groups]
    best, best_seconds = [], math.inf
    while True:
        batches = [(index, span) for index, group in enumerate(groups) for span in group.spans(counts[index])]
        batches.sort(key=lambda batch: groups[batch[0]].seconds(batch[1]), reverse=True)
        seconds = [groups[index].seconds(span) for index, span in batches]
        # The work that a further batch adds is certain, and the balance that it brings is not.
        perfect = sum(seconds) / cores
        if (expected := (2 * _ending(seconds, cores) + perfect) / 3) < best_seconds:
            best, best_seconds = batches, expected
        longest = next((index for index, span in batches if span.stop - span.start > 1), None)
        # Each further batch adds work, so from here on no plan can do better.
        if longest is None or perfect >= best_seconds:
            return best
        counts[longest] += 1


def _ending(seconds: Sequence[float], cores: int) -> float:
    busy_until = [0.0] * cores
    for duration in seconds:
        heapq.heapreplace(busy_until, busy_until[0] + duration)
    return max(busy_until)
