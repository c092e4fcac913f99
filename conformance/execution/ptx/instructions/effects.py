"""What an instruction decodes to. Most are a plain `Step`; the scheduler must know these."""

from dataclasses import dataclass

import numpy as np

from conformance.execution.ptx.machine import Step
from conformance.execution.ptx.operands import Reader
from conformance.execution.ptx.types import Array


@dataclass(frozen=True)
class Branch:
    target: int


@dataclass(frozen=True)
class Exit:
    pass


@dataclass(frozen=True)
class Barrier:
    number: int
    reduction: str | None = None
    vote: Reader | None = None
    result: int = 0

    def reduce(self, votes: Array, arrived: Array) -> Array:
        """The value that a reducing barrier returns, from each block's counts."""
        results: dict[str | None, Array] = {
            "and": votes == arrived,
            "or": votes > 0,
            "popc": votes.astype(np.uint32),
        }
        return results[self.reduction]


@dataclass(frozen=True)
class Collective:
    """A step that the lanes of a warp take together."""

    step: Step
    members: Reader | None = None
    """The lanes that each thread waits for. None is the whole warp, as `.aligned` demands."""


@dataclass(frozen=True)
class Poll:
    """A step with which a thread may wait for another's write."""

    step: Step


Effect = Step | Branch | Exit | Barrier | Collective | Poll
