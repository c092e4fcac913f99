"""One problem made concrete: its buffers, the numbers that the host code gets, and the right answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from conformance.buffers import Buffer
from conformance.reference.casts import Values
from conformance.reference.comparison import Output


@dataclass(frozen=True)
class Trial:
    """All that an executor needs to run one problem, and all that the comparison needs to judge it.

    The family's template asks for `arguments` and `buffers` by name, so no C++ struct is mirrored in Python.
    """

    description: str
    """The problem in one line, for a failure's text."""
    arguments: dict[str, float]
    """What the host shim asks for by name."""
    buffers: dict[str, Buffer]
    """By the shim's names. Two names can share a buffer."""
    outputs: tuple[Output, ...]
    launches: int = 1
    """How often it runs on one workspace. Every launch must give the same bits."""
    grid_depth: int | None = None
    """How many batches or slices of K the first launch must have for the problem to serve its purpose."""
    refills: bool = False
    """Whether the API has the host clear the workspace before every launch."""
    operands: Mapping[str, Values] = field(default_factory=dict)
    """The inputs as numbers, for a bug report."""
    function: str = ""
    """The name of the user's launch function, if the plan calls one."""


def describe(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())
