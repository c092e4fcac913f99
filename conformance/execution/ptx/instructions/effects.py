"""What an instruction decodes to. Most are a plain `Step`; the scheduler must know these."""

from collections.abc import Callable
from dataclasses import dataclass

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Reader
from conformance.execution.ptx.types import Mask


@dataclass(frozen=True)
class Branch:
    target: int


@dataclass(frozen=True)
class Switch:
    """Each thread goes to the target that its index picks."""

    index: Reader
    targets: tuple[int, ...]


@dataclass(frozen=True)
class Exit:
    pass


@dataclass(frozen=True)
class Wait:
    """An instruction at which threads stand until something has happened."""

    may_pass: Callable[[Machine], Mask]
    """Of all threads of the grid, those that can go on. Only the selected ones count."""
    describe: Callable[[Machine, int], tuple[str, str]]
    """For a deadlock: the cause in general, and what this thread waits for."""
    arrive: Step | None = None
    leave: Step | None = None


@dataclass(frozen=True)
class Collective:
    """A step that the lanes of a warp, or of a warpgroup, take together."""

    step: Step
    members: Reader | None = None
    """The lanes that each thread waits for, which may take the same instruction in another arm of a branch.

    With none, all `lanes` must come to this very instruction, as `.aligned` demands.
    """
    offer: Reader | None = None
    """The value that each lane gives to the others."""
    lanes: int = WARP_SIZE


@dataclass(frozen=True)
class Poll:
    """A step with which a thread may wait for another's write."""

    step: Step
    until_true: Wait | None = None
    """It takes the step's place in a loop that does nothing else until the step's predicate holds."""


Effect = Step | Branch | Switch | Exit | Wait | Collective | Poll
