"""What a family's `hunting.py` holds, and how it is found."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from random import Random
from typing import Any, Protocol, cast

from conformance.kernels.kernel import Kernel
from conformance.kernels.nearest import Fields
from conformance.testgen.family import AnyFamily
from conformance.testgen.hunting.choices import Choices


@dataclass(frozen=True)
class Space:
    """The kernels of one class and one API. The constructor's rules reject the fields that do not exist."""

    kernel_type: type[Kernel]
    api: int
    choose: Callable[[Choices], Fields]
    """Arguments for the constructor. The architecture goes by the label `arch`, which a batch shares."""
    weight: float = 1
    """How often it is drawn from, beside the other spaces of its API."""


class Hunting(Protocol):
    """A family's `hunting.py`."""

    SPACES: Sequence[Space]

    def random_problem(self, kernel: Any, pattern: Any, random: Random) -> Any:
        """A legal variation of `pattern`, which is one of the kernel's own problems. None asks for another
        pattern.
        """


@cache
def hunting_of(family: AnyFamily) -> Hunting | None:
    if not family.file("hunting.py").is_file():
        return None
    package = sys.modules[type(family).__module__].__package__
    return cast(Hunting, import_module(f"{package}.hunting" if package else "hunting"))


def spaces_of(families: Iterable[AnyFamily]) -> list[Space]:
    """Of those that have a `hunting.py`."""
    return [
        space
        for family in families
        if (hunting := hunting_of(family))
        for space in hunting.SPACES
        if space.kernel_type is family.kernel_type
    ]
