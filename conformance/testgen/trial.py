"""What a family gives the runner: problems, and for each one a trial with its buffers and its answer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from conformance.buffers import Buffer, Bytes
from conformance.layouts import Layout
from conformance.reference.casts import Values
from conformance.reference.expectation import Expectation


class Problem(Protocol):
    @property
    def purpose(self) -> str:
        """A few words that tell it from the kernel's other problems."""

    @property
    def classes(self) -> frozenset[str]:
        """The labels by which a known issue can set it aside."""

    @property
    def fits_the_device(self) -> bool:
        """Whether its size depends on the device, which keeps it out of the output digest."""

    @property
    def multiply_adds(self) -> int:
        """How much work its reference is."""


@dataclass(frozen=True)
class Output:
    """A buffer that the kernel writes. Its values have the axes batch, row and column."""

    name: str
    expectation: Expectation
    decode: Callable[[Bytes], Values]
    tile: tuple[int, int]
    revise: Callable[[Mapping[str, Values]], Expectation] | None = None
    """Where it depends on the outputs before it: the expectation, given what those turned out to be."""
    layout: Layout = Layout.ROW_MAJOR


@dataclass(frozen=True)
class Trial:
    description: str
    arguments: dict[str, float]
    """What the host shim asks for by name."""
    buffers: dict[str, Buffer]
    """By the shim's names. Two names can share a buffer."""
    outputs: tuple[Output, ...]
    launches: int = 1
    grid_depth: int | None = None
    """How many batches or slices of K the first launch must have for the problem to serve its purpose."""
    refills: bool = False
    """Whether the API has the host clear the workspace before every launch."""
    operands: Mapping[str, Values] = field(default_factory=dict)
    """The inputs as numbers, for a bug report."""


@dataclass(frozen=True)
class Family:
    problems: Callable[[Any, int, Mapping[str, int]], list[Any]]
    """From a kernel, the device's number of multiprocessors, and the binary's facts with `most_blocks`."""
    prepare: Callable[[Any, Any, np.random.Generator, Any], Trial]
    """From a kernel, one of its problems, and the class of its reference."""
    classes: frozenset[str]
    simpler: Callable[[Any, Any], Iterator[Any]] = lambda kernel, problem: iter(())
    """From a kernel and a problem: legal problems that are one step smaller or plainer, the boldest first."""


def describe(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())
