"""Into how many batches to divide each group of kernels, so that the last core ends soonest."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Group:
    """Kernels that can share a compile. Its costs are rough, and only their ratios count."""

    size: int
    largest_batch: int
    seconds_to_start: float
    seconds_for_each: float

    def spans(self, batches: int) -> list[slice]:
        """Neighbours stay together: they are alike, and a compiler instantiates what they share once."""
        bounds = (math.ceil(self.size * index / batches) for index in range(batches + 1))
        return [slice(*span) for span in pairwise(bounds)]

    def seconds(self, span: slice) -> float:
        return self.seconds_to_start + self.seconds_for_each * float(span.stop - span.start)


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
