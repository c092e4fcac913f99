"""Finds the existing kernel that is closest to an impossible one."""

from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial
from itertools import combinations, product
from math import log2
from typing import Any, TypeVar

from conformance.kernels.kernel import ImpossibleKernel, Kernel, Shape

Fields = dict[str, Any]
_Part = TypeVar("_Part", bound=Kernel)


def require(kernel: Kernel, broken_rule: str | None) -> None:
    """Refuses a kernel under construction if it breaks a rule. The error suggests the nearest one."""
    if broken_rule:
        raise _impossible(kernel, broken_rule)


def required_part(kernel: Kernel, make: Callable[[], _Part]) -> _Part:
    """Makes a kernel that `kernel` contains. A rule that the part breaks is reported for the whole."""
    try:
        return make()
    except ImpossibleKernel as impossible:
        raise _impossible(kernel, impossible.rule) from None


def _impossible(kernel: Any, rule: str) -> ImpossibleKernel:
    given = {field.name: getattr(kernel, field.name) for field in fields(kernel) if field.init}
    return ImpossibleKernel(rule, partial(_nearest, type(kernel), given))


def _nearest(kernel_type: type[Kernel], given: Fields) -> Kernel | None:
    """Try one change, then two."""
    # Classes share lists of alternatives, and not each has every field.
    changes = [change for change in kernel_type.alternatives(given) if change.keys() <= given.keys()]
    for change in _one_or_two(changes):
        try:
            return kernel_type(**given | change)
        except ImpossibleKernel:
            continue
    return None


def _one_or_two(changes: list[Fields]) -> Iterator[Fields]:
    yield from changes
    yield from (first | second for first, second in combinations(changes, 2) if not first.keys() & second)


def one_axis_changed(name: str, shape: Shape, values: tuple[int, ...]) -> Iterator[Fields]:
    changes = sorted(product(range(3), values), key=lambda c: abs(log2(c[1] / max(1, shape[c[0]]))))
    return ({name: (*shape[:axis], value, *shape[axis + 1 :])} for axis, value in changes)
