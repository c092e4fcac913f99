"""Suites and sweeps: how a file declares which kernels to test."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from enum import StrEnum
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

from conformance.errors import UsageError, unknown
from conformance.kernels.fields import converted
from conformance.kernels.kernel import ImpossibleKernel, Kernel

MAX_SWEEP_COMBINATIONS = 200_000


class Level(StrEnum):
    """Each level includes the ones before it."""

    SMOKE = "smoke"
    STANDARD = "standard"
    NIGHTLY = "nightly"

    @classmethod
    def parse(cls, text: str) -> "Level":
        try:
            return cls(str(text).lower())
        except ValueError:
            raise unknown("level", text, map(str, cls)) from None

    def includes(self, other: "Level") -> bool:
        return [*Level].index(other) <= [*Level].index(self)


class Sweep:
    """Every variation of a baseline kernel along some fields, as `sweep` returns it.

    A combination that breaks a rule is dropped, and counted under that rule. The kernels are made when they
    are first asked for, so that a level that is not run costs nothing.
    """

    def __init__(self, baseline: Kernel, axes: dict[str, list[Any]]) -> None:
        self._baseline, self._axes = baseline, axes

    def __iter__(self) -> Iterator[Kernel]:
        return iter(self.kernels)

    def __len__(self) -> int:
        return len(self.kernels)

    def __bool__(self) -> bool:
        return any(isinstance(outcome, Kernel) for outcome in self._outcomes())

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return tuple(dict.fromkeys(outcome for outcome in self._all if isinstance(outcome, Kernel)))

    @property
    def dropped(self) -> Counter[str]:
        """How many combinations broke each rule."""
        return Counter(outcome for outcome in self._all if isinstance(outcome, str))

    @cached_property
    def _all(self) -> list[Kernel | str]:
        return list(self._outcomes())

    def _outcomes(self) -> Iterator[Kernel | str]:
        for values in product(*self._axes.values()):
            yield _kernel_or_rule(self._baseline, dict(zip(self._axes, values, strict=True)))


def _kernel_or_rule(baseline: Any, changes: dict[str, Any]) -> Kernel | str:
    try:
        kernel: Kernel = replace(baseline, **changes)
    except ImpossibleKernel as impossible:
        return impossible.rule
    return kernel


def sweep(baseline: Kernel, **axes: Iterable[Any]) -> Sweep:
    """`baseline` with every combination of the given field values, less those that cannot exist."""
    description: Any = baseline
    known = [field.name for field in fields(description) if field.init]
    values: dict[str, list[Any]] = {}
    for axis, given in axes.items():
        if axis not in known:
            raise unknown("axis", axis, known)
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise UsageError(f"an axis takes a list of values: write {axis}=[{given!r}].")
        values[axis] = list(given)
        if not values[axis]:
            raise UsageError(f"the axis {axis} has no values.")
    if (count := prod(map(len, values.values()))) > MAX_SWEEP_COMBINATIONS:
        raise UsageError(f"this sweep has {count:,} combinations; the limit is {MAX_SWEEP_COMBINATIONS:,}.")
    # A misspelled value is an error now, whatever the level.
    for axis, given in values.items():
        for value in given:
            converted(type(baseline), axis, value)
    return Sweep(baseline, values)


class Suite:
    """The kernels that a suite file asks to test, from `level` upwards.

    It takes kernels, sweeps and lists of either. Every `Suite` at the top of a suite file is collected, and
    each kernel becomes one case for each compiler. A suite with no kernels is an error, because it would pass
    while testing nothing.
    """

    def __init__(self, *members: Kernel | Iterable[Any], level: str = "standard") -> None:
        self.level = Level.parse(level)
        self._members = list(_flatten(members))
        if not any(self._members):
            reasons = "".join(f"\n  {count} dropped: {rule}" for rule, count in self.dropped.most_common())
            raise UsageError(f"this suite has no kernels, so it would test nothing.{reasons}")

    @cached_property
    def kernels(self) -> tuple[Kernel, ...]:
        groups = (member if isinstance(member, Sweep) else [member] for member in self._members)
        return tuple(dict.fromkeys(kernel for group in groups for kernel in group))

    @property
    def dropped(self) -> Counter[str]:
        return sum((each.dropped for each in self.sweeps), Counter())

    @property
    def sweeps(self) -> list[Sweep]:
        return [member for member in self._members if isinstance(member, Sweep)]


def _flatten(member: Any) -> Iterator[Kernel | Sweep]:
    if isinstance(member, Kernel | Sweep):
        yield member
    elif isinstance(member, Iterable) and not isinstance(member, str):
        for inner in member:
            yield from _flatten(inner)
    else:
        raise UsageError(f"a suite holds kernels and sweeps, not {member!r}.")
