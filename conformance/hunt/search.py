"""Finds, in one space of kernels, a case that exists and that the hunt wants."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

from conformance.hunt.name_filter import NameFilter
from conformance.kernels.kernel import ImpossibleKernel
from conformance.testgen.cases import Case
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.spaces import Space

_REDRAWS_OF_A_THEME = 60
_THEMES = 50
_REPAIRS = 4
_STEPS_WITHOUT_GAIN = 60
_STEPS_BETWEEN_LEAPS = 8


@dataclass(frozen=True)
class Draw:
    """A case that exists, the choices that made it, and how near its name is to matching `-k`."""

    case: Case
    choices: Mapping[str, Any]
    nearness: float


class Search:
    """Draws a kernel at random. If that one is not wanted, walks from kernel to kernel towards one that is.

    Each step forgets a few choices, and is kept unless the name gets further from `-k`. So a name that
    hardly any draw has is still found. All effort is counted in steps and never in time, so that a seed
    always gives the same cases.
    """

    def __init__(self, space: Space, compilers: tuple[str, ...], names: NameFilter, random: Random) -> None:
        self.space, self._names, self._random = space, names, random
        self.compilers = [name for name in compilers if name in space.kernel_type.compilers]
        self._nearest: Draw | None = None

    @property
    def nearness(self) -> float:
        """How near to `-k` it has ever come."""
        return self._nearest.nearness if self._nearest else 0

    def find(self, takes: Callable[[Case], bool], pinned: Mapping[str, Any]) -> Draw | None:
        """A case that matches `-k` and that `takes` accepts. `pinned` has choices that it should keep."""
        here = self._fresh(pinned)
        # A new start finds other kernels, and the best so far finds the rarest.
        goes_on = here and here.nearness < self.nearness and self._random.random() < 0.5
        if goes_on and self._nearest and pinned.items() <= self._nearest.choices.items():
            here = self._nearest
        return self._walk(here, takes, pinned) if here else None

    def _walk(self, here: Draw, takes: Callable[[Case], bool], pinned: Mapping[str, Any]) -> Draw | None:
        steps = 0
        while steps < _STEPS_WITHOUT_GAIN:
            if here.nearness >= self.nearness:
                self._nearest = here
            if here.nearness == 1 and takes(here.case):
                return here
            # The neighbours of a match that was not taken are mostly as unwelcome.
            leaps = steps % _STEPS_BETWEEN_LEAPS == 0 or (here.nearness == 1 and steps < _STEPS_BETWEEN_LEAPS)
            steps, there = steps + 1, self._fresh(pinned) if leaps else self._neighbour(here, pinned)
            if there and there.nearness >= here.nearness:
                steps, here = 0 if there.nearness > here.nearness else steps, there
        return None

    def _fresh(self, pinned: Mapping[str, Any]) -> Draw | None:
        for _ in range(_THEMES):
            kept = pinned
            for _ in range(_REDRAWS_OF_A_THEME):
                choices = Choices(self._random, kept)
                if draw := self._make(choices):
                    return draw
                kept = choices.themes
        return None

    def _neighbour(self, draw: Draw, pinned: Mapping[str, Any]) -> Draw | None:
        """One choice changes. While that breaks a rule, ever more of the others change with it."""
        labels = list(draw.choices)
        changed, kept = self._random.choice(labels), dict(draw.choices)
        del kept[changed]
        for repair in range(_REPAIRS):
            choices = Choices(self._random, {**kept, **pinned})
            if (found := self._make(choices)) and found.case != draw.case:
                return found
            stay = (label for label in labels if self._random.random() > (repair + 1) / (2 * _REPAIRS))
            kept = {label: draw.choices[label] for label in stay} | {changed: choices.made.get(changed)}
        return None

    def _make(self, choices: Choices) -> Draw | None:
        compiler = choices.theme("compiler", self.compilers)
        try:
            case = Case(self.space.kernel_type(**self.space.choose(choices)), compiler)
        except ImpossibleKernel:
            return None
        return Draw(case, choices.made, self._names.nearness(case.name))
