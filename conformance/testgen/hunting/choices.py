"""The random choices from which one kernel is made."""

from collections.abc import Iterable, Mapping
from random import Random
from typing import Any, TypeVar

_Value = TypeVar("_Value")
Options = Iterable[_Value] | Mapping[_Value, float]
"""Values that are equally likely, or each with its weight."""


class Choices:
    """Picks values at random, and remembers each under a label.

    A pick repeats what `kept` has under its label, if that is still among the options. So a search changes a
    kernel by forgetting a few labels, and the choices that depend on those mend themselves.
    """

    def __init__(self, random: Random, kept: Mapping[str, Any]) -> None:
        self._random, self._kept = random, kept
        self.made: dict[str, Any] = {}
        self.themes: dict[str, Any] = {}

    def pick(self, label: str, options: Options[_Value]) -> _Value:
        values = list(options)
        if label in self._kept and self._kept[label] in values:
            value: _Value = self._kept[label]
        else:
            weights = list(options.values()) if isinstance(options, Mapping) else None
            (value,) = self._random.choices(values, weights)
        self.made[label] = value
        return value

    def theme(self, label: str, options: Options[_Value]) -> _Value:
        """A pick that stays while the others are redrawn, so that a value with many rules is not rare."""
        self.themes[label] = value = self.pick(label, options)
        return value

    def flag(self, label: str, chance: float = 0.5) -> bool:
        return self.pick(label, {True: chance, False: 1 - chance})
