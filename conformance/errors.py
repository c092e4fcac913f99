"""Mistakes that the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """A mistake of the user's. It is shown as a short message with exit code 4, never as a traceback."""


def unknown(kind: str, given: object, choices: Iterable[str]) -> UsageError:
    """The error for a value that is not one of a few, with the likeliest of them."""
    names = list(choices)
    closest = get_close_matches(str(given), names, n=1)
    guess = f" Did you mean {closest[0]!r}?" if closest else ""
    return UsageError(f"unknown {kind} {given!r}.{guess} Choose from: {', '.join(names)}.")
