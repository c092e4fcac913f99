"""What every kernel family offers to the rest of the harness."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from packaging.version import Version

from conformance.arch import SHARED_BYTES, Target
from conformance.errors import UsageError
from conformance.kernels.keys import FunctionalKey, Preference
from conformance.kernels.multipliers import Shape as Shape

COMPILERS = ("nvcc", "nvrtc", "host")
PLACES_IN_A_BATCH = 24
POWERS_OF_TWO = tuple(1 << exponent for exponent in range(10))

Rules = Iterator[tuple[bool, str]]
"""Pairs of "it holds" and the rule. Later rules may assume the earlier ones.

CUTLASS answers an impossible combination with a template error at best, and at worst with a kernel that
compiles and is wrong. Each rule is worded without the offending values, so that a sweep can count by rule.
"""


def first_broken(*groups: Rules) -> str | None:
    return next((rule for group in groups for holds, rule in group if not holds), None)


def arch_rule(arch: int) -> tuple[bool, str]:
    """For a kernel whose code is the same on every architecture."""
    return arch in SHARED_BYTES, f"the architectures are SM{', SM'.join(map(str, SHARED_BYTES))}"


def spell(shape: tuple[int, ...], separator: str = "x") -> str:
    return separator.join(map(str, shape))


def labelled(label: str, values: tuple[int, ...], suffixes: str = "mnk") -> dict[str, int]:
    return {f"{label}_{suffix}": value for suffix, value in zip(suffixes, values, strict=False)}


class Kernel(ABC):
    """One instantiation of a CUTLASS template. Subclasses are frozen dataclasses."""

    family: ClassVar[str]
    """The word after `Device_` in a name."""
    template: ClassVar[str]
    """A file in `templates/` that renders each `part`: device and host, their preludes, and standalone."""
    api: ClassVar[int]
    """2 or 3, for CUTLASS's 2.x and 3.x APIs."""
    compilers: ClassVar[tuple[str, ...]] = ("nvcc", "nvrtc")

    arch: int

    @property
    @abstractmethod
    def name(self) -> str:
        """The test's name without `test_` and the compiler. It determines the kernel."""

    @property
    def build_weight(self) -> int:
        """How many of a batch's places it takes, by the compiler's memory."""
        return 1 if self.api == 2 else PLACES_IN_A_BATCH

    @property
    def build_effort(self) -> int:
        """Its share of a batch's time, where a 2.x tensor-op GEMM has 1."""
        return self.build_weight

    @classmethod
    @abstractmethod
    def from_name(cls, name: str) -> Self: ...

    @classmethod
    def describes(cls, name: str) -> bool:
        """Whether a name is this class's to read, where its family has several."""
        return True

    @abstractmethod
    def claims(self) -> dict[str, int]:
        """What the name promises, under the labels that the template reads back from the built type."""

    @staticmethod
    @abstractmethod
    def alternatives(given: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Changes that may turn an impossible kernel into one that exists, the mildest first."""

    @property
    @abstractmethod
    def key(self) -> FunctionalKey: ...

    @property
    def preference(self) -> Preference:
        return Preference()

    def keywords(self) -> dict[str, str | int | bool]:
        """The arguments of the `kernel` marker, for `-m 'kernel(a="f16")'`."""
        return {"family": self.family, "api": self.api, "arch": self.arch}

    def choices(self, facts: Mapping[str, int]) -> dict[str, str | int]:
        """What CUTLASS made of each field that a name can leave to it."""
        return {}

    def described(self, facts: Mapping[str, int]) -> "Kernel":
        """What its problems follow from. Only a user's kernel says less than that before it is built."""
        return self

    @property
    def unsupported(self) -> Sequence[str]:
        """The classes of problems that its author says it does not take."""
        return ()

    @property
    def include_folders(self) -> tuple[Path, ...]:
        return ()

    def is_host_only(self, error: str) -> bool:
        """Whether this first error of NVRTC's is owed to a user's header that was written for nvcc."""
        return False

    def builds_for(self, target: Target) -> bool:
        return target.capability >= self.arch

    def lacks_on(self, target: Target) -> str | None:
        """What it needs and `target` does not have, although the target is of its generation."""
        return None

    @property
    def first_cutlass(self) -> tuple[str, str] | None:
        """The version that brought what it needs, and what that is. None if every supported one has it."""
        return None

    def in_cutlass(self, release: Version) -> "Kernel":
        """Itself, with any limit on its problems that this release has and later ones have not."""
        return self

    @property
    def builder_header(self) -> tuple[str, str] | None:
        """A header that it includes, and a header within that one which CUTLASS may keep from NVRTC."""
        return None

    @property
    def symbol(self) -> str:
        """The name as a C identifier."""
        return self.name.replace("-", "_")


class ImpossibleKernel(UsageError):
    """A description that breaks a rule. Sweeps count these by rule; nobody else expects them."""

    def __init__(self, rule: str, find_nearest: Callable[[], Kernel | None]) -> None:
        super().__init__(rule)
        self.rule = rule
        # The search is slow beside the check, and a sweep never wants it.
        self.find_nearest = find_nearest

    def __str__(self) -> str:
        nearest = self.find_nearest()
        advice = f"\nThe nearest one that exists is {nearest.name}" if nearest else ""
        return f"no such kernel: {self.rule}.{advice}"
