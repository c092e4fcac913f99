"""The facts that reading.cuh.j2 compiles into a binary, as Python's values."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from functools import cache
from string import ascii_lowercase
from typing import Any, TypeVar

from conformance import elements
from conformance.elements import Element
from conformance.kernels.kernel import Kernel, Shape
from conformance.verdict import Failure, FailureKind

ELEMENTS = tuple(elements.ELEMENTS.values())
"""The templates report a type by its place in this."""

_Choice = TypeVar("_Choice")
_Kernel = TypeVar("_Kernel", bound=Kernel)


class Answers(dict[str, int]):
    """What a user's type said about itself. A question that does not apply to it has the answer 0."""

    def __init__(self, subject: str, read_from_binary: Mapping[str, int]) -> None:
        super().__init__(read_from_binary)
        self._subject = subject

    def __missing__(self, label: str) -> int:
        return 0

    def text(self, label: str) -> str:
        pieces = (self[f"{label}_{letter}"].to_bytes(8, "little") for letter in ascii_lowercase)
        return b"".join(pieces).rstrip(b"\0 ").decode()

    def shape(self, label: str) -> Shape:
        return self[f"{label}_m"], self[f"{label}_n"], self[f"{label}_k"]

    def among(self, label: str, choices: Sequence[_Choice]) -> _Choice:
        if not 0 < self[label] <= len(choices):
            raise self.cannot_drive(f"has a choice of {label} that the harness does not know")
        return choices[self[label] - 1]

    def element(self, label: str) -> Element:
        return self.among(label, ELEMENTS)

    def optional_element(self, label: str) -> Element | None:
        """None stands for void."""
        return self.among(label, (*ELEMENTS, None))

    def check_drivable(self) -> None:
        if obstacle := self.text("obstacle"):
            comma = "," * obstacle.startswith("which")
            raise self.cannot_drive(f"is a {self.text('type') or 'type'}{comma} {obstacle}")

    def cannot_drive(self, predicate: str) -> Failure:
        advice = (
            "A UserKernel can test it. That takes a function that launches it, and a reference in NumPy.\n"
            "docs/launch-functions.md shows how."
        )
        subject = self._subject if len(self._subject) <= 100 else "the type"
        return Failure(FailureKind.VACUOUS, f"{subject} {predicate}", {"instead": advice})


def as_it_is(kind: type[_Kernel], **values: Any) -> _Kernel:
    """A description of a shipped class for a kernel that exists already, so that no rule is checked.

    `values` must have the fields that the class would settle itself.
    """
    described: Any = kind
    kernel: _Kernel = object.__new__(_compared_by_identity(described))
    vars(kernel).update(
        {each.name: each.default for each in fields(described) if each.default is not MISSING}
    )
    vars(kernel).update(values)
    return kernel


@cache
def _compared_by_identity(kind: Any) -> Any:
    """Two users' kernels with equal fields may have different references, and must not share trials."""
    return type(kind.__name__, (kind,), {"__eq__": object.__eq__, "__hash__": object.__hash__})
