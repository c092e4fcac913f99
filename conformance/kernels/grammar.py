"""Reads a name part by part, so that an error can say which one it could not read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from conformance.errors import UsageError

NUMBER = r"[0-9]{1,4}"
PAIR = "x".join([NUMBER] * 2)
SHAPE = "x".join([NUMBER] * 3)
ALIGNMENTS = "-".join([NUMBER] * 3)
TYPE = r"[a-z]+[0-9]+(?:m[0-9])?"

_END_OF_PART = r"(?=_|\Z)"


@dataclass(frozen=True)
class Grammar:
    """The format of one family's names: `parts` in a fixed order, and then optional `extras` in any order.

    Both map the words that tell a user what was expected to a regular expression. Each named group of an
    expression becomes the kernel's field of that name.
    """

    parts: Mapping[str, str]
    extras: Mapping[str, str]

    def read(self, name: str) -> dict[str, Any]:
        """Letter case and the order of the extras are free."""
        rest, found = name.lower(), dict[str, str]()
        for expected, pattern in self.parts.items():
            if not (match := re.match(pattern + _END_OF_PART, rest)):
                raise UsageError(f"expected {expected}, but found {_next_part(rest)}.")
            found |= match.groupdict()
            rest = rest[match.end() :]
        while rest:
            matches = (re.match(extra + _END_OF_PART, rest) for extra in self.extras.values())
            if not (match := next(filter(None, matches), None)):
                extras = ", ".join(self.extras)
                raise UsageError(f"{_next_part(rest)} is not an extra. The extras are {extras}.")
            if repeated := found.keys() & match.groupdict():
                raise UsageError(f"it gives {repeated.pop()} twice.")
            found |= match.groupdict()
            rest = rest[match.end() :]
        return {field: _value(field, text) for field, text in found.items()}


def head(example: str) -> dict[str, str]:
    return {example: rf"sm(?P<arch>{NUMBER})_device_[a-z0-9]+"}


def _value(field: str, text: str) -> Any:
    """A word that spells its own field is a flag."""
    if text.replace("_", "") == field.replace("_", ""):
        return True
    if re.fullmatch(r"[0-9]+([x-][0-9]+)+", text):
        return tuple(map(int, re.split("[x-]", text)))
    return int(text) if text.isdigit() else text


def _next_part(rest: str) -> str:
    return repr(rest.removeprefix("_").split("_")[0]) if rest else "the end of the name"


def join(parts: list[str], extras: Mapping[str, bool]) -> str:
    """An extra is there only if its field differs from the default."""
    return "_".join([*parts, *(extra for extra, differs in extras.items() if differs)])


def warps_of(tile: tuple[int, ...], warp_tile: tuple[int, ...]) -> tuple[int, ...]:
    if not all(part and whole % part == 0 for whole, part in zip(tile, warp_tile, strict=True)):
        raise UsageError("the warp's tile must divide the block's.")
    return tuple(whole // part for whole, part in zip(tile, warp_tile, strict=True))
