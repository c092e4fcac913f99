"""The ways in which a case can end without passing."""

import signal
from enum import StrEnum

SENT_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGXCPU, signal.SIGXFSZ}
"""They come from a user, a scheduler or a lack of memory, so a process that dies of one gives no verdict.

A compiler or a kernel that crashes by itself, as on SIGSEGV, is a finding.
"""


class FailureKind(StrEnum):
    """The values of the JUnit property `failure`."""

    COMPILE = "compile"
    NAME = "name"
    REFUSED = "refused"
    MISMATCH = "mismatch"
    OUT_OF_BOUNDS = "out_of_bounds"
    RACE = "race"
    FAULT = "fault"
    TIMEOUT = "timeout"
    VACUOUS = "vacuous"
    UNEXPECTED_PASS = "unexpected_pass"


class Failure(Exception):
    """A finding about the kernel: a headline, and labelled details for the report."""

    def __init__(self, kind: FailureKind, headline: str, details: dict[str, str] | None = None) -> None:
        super().__init__(kind, headline, details)
        self.kind = kind
        self.headline = headline
        self.details = details or {}
        self.picture = ""
        """Where the wrong elements of a mismatch lie, as the JUnit property `mismatch_map`."""
        self.is_slight = False
        """Whether it is a mismatch so small that a narrow type could explain it."""

    def __str__(self) -> str:
        return f"{self.kind}: {self.headline}"


class MachineTrouble(Exception):
    """The machine kept a case from getting a verdict: a full disk, a killed compiler, a GPU that is taken."""


class CannotRun(Exception):
    """The kernel compiled, but running it needs what the message names."""


class TooLargeForTheCpu(CannotRun):
    """The CPU executor can run the kernel, but not on this problem."""


class DoesNotFit(CannotRun):
    """The device can run the kernel, but lacks the addresses that this problem spans."""


class NotOffered(Exception):
    """The headers or the toolkit in use do not have this kernel for this compiler."""


class KnownFailure(Exception):
    """The dedicated case of a known issue failed in the way that is listed."""
