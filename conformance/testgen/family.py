"""What a kind of kernel must supply so that the harness can test it."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from packaging.version import Version

from conformance.kernels.kernel import Kernel
from conformance.kernels.keys import Provider
from conformance.testgen.problem import Problem
from conformance.testgen.shapes.files import UserShape
from conformance.testgen.shapes.tables import GEMM_COLUMNS
from conformance.testgen.trial import Trial
from conformance.verdict import Failure

K = TypeVar("K", bound=Kernel)
P = TypeVar("P", bound=Problem)


@dataclass(frozen=True)
class BuildFacts:
    """What is known only once a kernel has been built and a device chosen."""

    read_from_binary: Mapping[str, int]
    multiprocessors: int
    most_blocks: int = 1
    """How many of the kernel's blocks one multiprocessor can hold at once."""


@dataclass(frozen=True)
class OfferedShape(UserShape):
    """A row of `--problems`, with what a family must know of the device to take it or leave it."""

    runs_on_gpu: bool = True
    may_borrow_gpu: bool = False
    """Whether a reference may use the GPU while kernels run on it."""


class LeftOut(StrEnum):
    """Why a kernel does not run a user's shape. Each value is the JUnit property that counts those shapes."""

    MISALIGNED = "shapes_misaligned"
    TOO_LARGE = "shapes_too_large"
    UNSUPPORTED = "shapes_unsupported"
    """The kernel has no way to take it, such as a batch where it has no batches."""


class Family(ABC, Generic[K, P]):
    """How one class of kernels is tested: which problems it runs, on which data, and what is right.

    The rest of the harness knows kernels only through this class. Names are parsed, cases listed and classes
    exported for whatever the registry holds. The folder of the subclass's module may also hold a
    `known_issues.toml`, a `faults.toml` and a `suites.py`. docs/adding-a-family.md has a whole example.
    """

    kernel_type: type[K]
    """The exact class. A subclass of it needs a family of its own, because it may compute something else."""
    problem_type: type[P]
    references: ClassVar[Mapping[Provider, type]] = {}
    """The classes that compute its right answers, for the operation table."""
    is_determined_by_name: ClassVar[bool] = True
    """Whether a name says all there is. If not, a case can only run from its suite, and is never resumed."""

    @abstractmethod
    def problems(self, kernel: K, built: BuildFacts) -> Iterable[P]:
        """Each has a purpose of its own, and CUTLASS must accept all but those `outside` a limit."""

    @abstractmethod
    def trial(self, kernel: K, problem: P, random: np.random.Generator) -> Trial:
        """Draws the problem's values from `random` alone. It may be called from several threads."""

    def simpler(self, kernel: K, problem: P) -> Iterator[P]:
        """Legal problems that are one step smaller or plainer, the boldest first. Shrinking tries them."""
        yield from ()

    def from_shape(self, kernel: K, shape: OfferedShape) -> P | LeftOut:
        """A row of `--problems` as a problem. Only a family that overrides this is offered any."""
        raise NotImplementedError

    def shape_columns(self, kernel: K) -> tuple[str, ...]:
        """The columns that a file of shapes must have. One with only m, n and k is offered too."""
        return GEMM_COLUMNS

    def as_built(self, kernel: K, read_from_binary: Mapping[str, int], cutlass: Version) -> K:
        """The description that the methods above get, where the binary or CUTLASS's release adds to it."""
        return kernel

    def unsupported_classes(self, kernel: K) -> Sequence[str]:
        """The classes of problems that the kernel's author says it does not take."""
        return ()

    def why_not_offered(self, kernel: K, compiler: str, first_error: str) -> str | None:
        """If a compile error only means that the kernel is not for this compiler, the words for that."""
        return None

    def advice(self, kernel: K, failure: Failure) -> str | None:
        """A likely cause of the failure that lies in how the kernel was described."""
        return None

    def can_draw_ahead(self, kernel: K) -> bool:
        """Whether other threads may make its trials while an earlier one runs."""
        return True

    @property
    def takes_shapes(self) -> bool:
        return type(self).from_shape is not Family.from_shape

    def file(self, name: str) -> Path:
        """Where the family's file of that name lies, if it has one."""
        return Path(inspect.getfile(type(self))).with_name(name)


AnyFamily = Family[Any, Any]
