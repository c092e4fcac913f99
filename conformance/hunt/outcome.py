"""How one case of a hunt ended."""

from dataclasses import dataclass, field
from enum import StrEnum


class Ending(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    KNOWN = "known issue"
    SKIPPED = "not run"
    TROUBLE = "no verdict"


@dataclass(frozen=True)
class Outcome:
    """What a worker tells of a case. It is plain data, because it goes from one process to another."""

    ending: Ending
    properties: dict[str, object]
    text: str = ""
    seconds: float = 0
    cause: str = ""
    """Of a failure, the words that others with the same cause should share."""
    is_final: bool = field(default=True, kw_only=True)
    """A failure is told at once, and again when it has been shrunk. The deadline may come between."""
