"""The sequence of a hunt's cases, in lots that can share their compiles."""

from collections import Counter
from collections.abc import Generator, Iterator
from random import Random

from conformance.hunt.name_filter import NameFilter
from conformance.hunt.search import Search
from conformance.kernels.kernel import PLACES_IN_A_BATCH
from conformance.running.build_checks import other_gpu_needed
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.testgen.hunting.spaces import spaces_of
from conformance.testgen.registry import families

# By API. The first lots are smaller, so that even a short hunt has results.
_FIRST_LOT, _LARGEST_LOT = {2: 4, 3: 2}, {2: 16, 3: 4}
# Rough seconds of one core: to start a lot, and for each kernel and each place that it takes in a batch.
_LOT_SECONDS, _KERNEL_SECONDS, _PLACE_SECONDS = {2: 18, 3: 45}, 3, 40 / PLACES_IN_A_BATCH
# A space that has come nearer to `-k` than all but a few is searched for longer.
_NEAR_SPACES = 3
_MISSES, _MISSES_OF_A_NEAR_SPACE = 3, 12


class Lots:
    """Draws lots of cases. Each has one class of kernels, one architecture and one compiler.

    The sequence follows from the seed, `-k`, the tools and the device, and not from cores or time. The two
    APIs get about equal shares of the estimated work. A space that has nothing new to give several times in
    a row is left, and the sequence ends with the last space.
    """

    def __init__(self, environment: Environment, names: NameFilter) -> None:
        self._environment, settings = environment, environment.settings
        self._random = Random(settings.data_seed)
        searches = (Search(space, settings.compilers, names, self._random) for space in spaces_of(families()))
        self._misses = {search: 0 for search in searches if search.compilers}
        self._searches = list(self._misses)
        self._seen = set[str]()
        self.passed_over = Counter[str]()
        """By a known issue's id, the cases that were drawn and that it spoils as a whole."""
        self.out_of_reach = Counter[str]()
        """By the cause, those that these tools cannot build or this device cannot run."""

    def __iter__(self) -> Iterator[list[Case]]:
        """An empty lot comes after each search, so that the caller can attend to other things."""
        seconds, lots = Counter[int](), Counter[int]()
        while self._misses:
            api = min({each.space.api for each in self._misses}, key=lambda api: (seconds[api], api))
            searches = [each for each in self._misses if each.space.api == api]
            (search,) = self._random.choices(searches, list(map(self._weight, searches)))
            lot = yield from self._fill(search, min(_FIRST_LOT[api] + 2 * lots[api], _LARGEST_LOT[api]))
            self._misses[search] = 0 if lot else self._misses[search] + 1
            if self._misses[search] >= (_MISSES_OF_A_NEAR_SPACE if self._is_near(search) else _MISSES):
                del self._misses[search]
            # A miss counts too, so that an API with nothing to give does not keep the other waiting.
            work = sum(_KERNEL_SECONDS + _PLACE_SECONDS * case.kernel.build_weight for case in lot)
            seconds[api] += _LOT_SECONDS[api] + round(work)
            lots[api] += bool(lot)
            yield lot

    def _fill(self, search: Search, size: int) -> Generator[list[Case], None, list[Case]]:
        lot, pinned, has_missed = list[Case](), dict[str, object](), False
        while len(lot) < size:
            if draw := search.find(self._takes, pinned):
                lot.append(draw.case)
                pinned = {
                    label: value for label, value in draw.choices.items() if label in ("arch", "compiler")
                }
            elif has_missed or not lot:
                break
            has_missed = not draw
            yield []
        return lot

    def _weight(self, search: Search) -> float:
        return search.space.weight * pow(0.8 if self._is_near(search) else 0.05, self._misses[search])

    def _is_near(self, search: Search) -> bool:
        as_near = sum(other.nearness >= search.nearness for other in self._searches)
        return search.nearness > 0 and as_near <= _NEAR_SPACES

    def _takes(self, case: Case) -> bool:
        if case.name in self._seen:
            return False
        self._seen.add(case.name)
        environment = self._environment
        assert environment.device
        need = other_gpu_needed(environment.device, case.kernel, environment.units(case)[0].target)
        if cause := f"they need {need}" if need else environment.obstacle(case):
            self.out_of_reach[cause] += 1
            return False
        if spoiling := [issue for issue in environment.issues_of(case) if not issue.problems]:
            self.passed_over[spoiling[0].id] += 1
        return not spoiling
