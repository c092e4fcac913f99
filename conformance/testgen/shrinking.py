"""Steps from which families make their `simpler` problems."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from conformance.testgen.combination_problems import CombinationProblem, Data, Scalars, Strides

_Value = TypeVar("_Value")

PLAIN_VALUES: list[dict[str, Any]] = [
    {"data": Data.SMALL},
    {"launches": 1},
    {"strides": Strides.PACKED},
    {"in_place": False},
    {"nan_in_c": False},
    {"null_c": False},
    {"scalars": Scalars.BY_VALUE},
    {"beta": 0},
    {"alpha": 1},
]
"""Changes that take one complication out of a `CombinationProblem`."""


def may_shrink(problem: CombinationProblem) -> bool:
    """Whether the problem's extents may be lowered.

    Real values are also held to a limit on their overall error. That is a statistic, which a right kernel
    could exceed if there were few elements.
    """
    return not problem.has_real_values


def changed(value: _Value, *changes: dict[str, Any]) -> Iterator[_Value]:
    """`value` with each set of fields replaced in turn, where that makes a difference."""
    original: Any = value
    return (changed for change in changes if (changed := replace(original, **change)) != original)


def smaller(value: _Value, steps: dict[str, int]) -> Iterator[_Value]:
    """`value` with one extent lowered at a time. `steps` gives the fields, and what each is a multiple of."""
    changes = (
        {name: lower} for name, step in steps.items() for lower in lower_extents(getattr(value, name), step)
    )
    return changed(value, *changes)


def lower_extents(extent: int, step: int) -> Iterator[int]:
    """Yields smaller multiples of `step`: the smallest first, and then ever nearer to `extent`."""
    cut = extent // step - 1
    while cut > 0:
        yield extent - cut * step
        cut //= 2
