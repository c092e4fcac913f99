"""Chooses the few cases that are likeliest to show a fault in some changed lines."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice

from conformance.changes.edits import Line
from conformance.changes.includes import Includes
from conformance.changes.sites import sites
from conformance.kernels.kernel import Kernel
from conformance.reach.atlas import Atlas, subject_of
from conformance.reach.outline import Kind, Statement
from conformance.running.build_checks import other_gpu_needed
from conformance.running.environment import Environment
from conformance.testgen.cases import Case

Subjects = frozenset[str]
"""As the atlas names them: kernels, and for some their build for the host."""

_MOST_SITES, _MOST_GUESSES = 200, 6
_WORTH_OF_A_FAMILY = 8
"""In words of a name that no picked kernel has."""


def effort(kernel: Kernel) -> int:
    """What a kernel counts for in a quota."""
    return 1 if kernel.api == 2 else 3


class Picker:
    """Picks cases round after round, and no kernel twice.

    For each line it has a ladder of sets of kernels, from those that are known to run the line down to
    guesses. It takes from the highest rung, and prefers kernels that are cheap and unlike those it has: a
    fault often shows in only one layout, type or alignment.
    """

    def __init__(self, cases: Iterable[Case], environment: Environment, atlas: Atlas) -> None:
        self._environment, self._atlas = environment, atlas
        self._cases = defaultdict[str, list[Case]](list)
        for case in cases:
            # A witness is there to fail.
            if not case.witnesses:
                self._cases[subject_of(case)].append(case)
        self._picked: dict[str, Case] = {}
        self._rounds = 0
        self._includes = cache(Includes)
        self._offered = cache(self._offered_cases)
        self._subjects = cache(lambda bits: frozenset(filter(self._offered, atlas.names(bits))))

    def pick(self, lines: Iterable[Line], quota: int, most: int, goes_on: bool = False) -> list[Case]:
        """Adds cases until each line has `quota`, or this round has `most`. Both are in `effort`.

        With `goes_on` the cases so far have not reached the lines, so they count for nothing, and a line
        whose highest rung is used up goes down to the next.
        """
        spent = self._picked.keys() if goes_on else set[str]()
        rungs = {
            next(filter(None, (rung - spent for rung in self._ladder(line))), Subjects()) for line in lines
        }
        has = {rung: sum(effort(self._kernel(name)) for name in self._picked.keys() & rung) for rung in rungs}
        picks = list[Case]()
        while sum(effort(case.kernel) for case in picks) < most:
            # Every line gets its first case before any gets a second.
            is_bare = any(not count and rung for rung, count in has.items())
            wanting = (rung for rung, count in has.items() if count < (1 if is_bare else quota))
            if not (helped := Counter(name for rung in wanting for name in rung - self._picked.keys())):
                break
            worth = self._worth(picks)
            name = max(sorted(helped), key=lambda name: helped[name] * worth(name))
            # Rounds take the compilers in turn. A second one within a round would be a second build.
            offered = self._offered(name)
            picks.append(self._picked.setdefault(name, offered[self._rounds % len(offered)]))
            has = {rung: count + effort(picks[-1].kernel) * (name in rung) for rung, count in has.items()}
        self._rounds += bool(picks)
        return picks

    def least_seconds(self, line: Line) -> float:
        """A rough cost of testing it with one case."""
        return min(map(self._lone_seconds, next(filter(None, self._ladder(line)), ())), default=0)

    def _worth(self, round_so_far: Sequence[Case]) -> Callable[[str], float]:
        seen = {word for name in self._picked for word in _words(name)}
        families = {type(case.kernel) for case in self._picked.values()}
        batches = {_batch_of(case.kernel) for case in round_so_far}

        def worth(name: str) -> float:
            kernel = self._kernel(name)
            novelty = 2 + len(_words(name) - seen) + _WORTH_OF_A_FAMILY * (type(kernel) not in families)
            return novelty / _seconds(kernel, _batch_of(kernel) in batches)

        return worth

    def _ladder(self, line: Line) -> Iterator[Subjects]:
        atlas = self._atlas
        found = (
            site for each in line.statements for site in sites(line.include, line.header, each, atlas.used)
        )
        places = list(islice(found, _MOST_SITES))
        for depth in range(max((len(list(site.scopes())) + 1 for _, site in places), default=0)):
            around = [(header, scope) for header, site in places if (scope := _scope_at(site, depth))]
            for table in (atlas.executing, atlas.using):
                bits = 0
                for header, scope in around:
                    bits |= table(header, scope.walk())
                yield self._subjects(bits)
        yield self._guess(line)
        for table in (atlas.executing, atlas.using):
            yield self._subjects(table(line.header, line.outline.statements))
        # Any that includes the header at least compiles it.
        yield frozenset(islice(self._including(line, sorted(self._cases, key=self._lone_seconds)), 1))

    def _guess(self, line: Line) -> Subjects:
        """Of the kernels that the atlas lacks, those whose names have most in common with the code's."""
        heads = (word for each in line.statements for scope in (each, *each.scopes()) for word in scope.words)
        words = {word.lower() for word in re.findall(r"[A-Za-z][a-z]+\d*", " ".join([line.header, *heads]))}
        unknown = self._cases.keys() - set(self._atlas.subjects)
        shared = {name: sum(word in name.lower() for word in words if len(word) > 2) for name in unknown}
        ranked = sorted(unknown, key=lambda name: (-shared[name], self._lone_seconds(name), name))
        return frozenset(islice(self._including(line, ranked), _MOST_GUESSES))

    def _including(self, line: Line, names: Iterable[str]) -> Iterator[str]:
        includes = self._includes(line.include)
        return (
            name for name in names if includes.has(self._kernel(name), line.header) and self._offered(name)
        )

    def _offered_cases(self, name: str) -> list[Case]:
        """Those that can pass here."""
        environment = self._environment
        device = environment.device
        assert device
        return [
            case
            for case in self._cases.get(name, [])
            if not environment.obstacle(case)
            and (
                environment.falls_back_on_cpu
                or not other_gpu_needed(device, case.kernel, environment.units(case)[0].target)
            )
        ]

    def _kernel(self, name: str) -> Kernel:
        return self._cases[name][0].kernel

    def _lone_seconds(self, name: str) -> float:
        return _seconds(self._kernel(name), shares_a_batch=False)


def _scope_at(statement: Statement, depth: int) -> Statement | None:
    """A namespace holds too much that is unrelated."""
    scopes = [statement, *(each for each in statement.scopes() if each.kind is not Kind.NAMESPACE)]
    return scopes[depth] if depth < len(scopes) else None


@cache
def _words(name: str) -> frozenset[str]:
    """Each with its place, since f16 as A is not f16 as D."""
    return frozenset(f"{place} {word}" for place, word in enumerate(name.split("_")))


def _batch_of(kernel: Kernel) -> object:
    return type(kernel), kernel.api, kernel.arch


def _seconds(kernel: Kernel, shares_a_batch: bool) -> float:
    """A rough cost of building and running it. Only the ratios count."""
    start, each = (20, 4 + 2 * kernel.build_effort) if kernel.api == 2 else (50, 5 * kernel.build_effort)
    return each + start * (not shares_a_batch)
