"""The base class of every kernel description, and the helpers with which families state their rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from conformance.arch import SHARED_BYTES, Target
from conformance.errors import UsageError
from conformance.kernels.keys import FunctionalKey, Preference

Shape = tuple[int, int, int]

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
    """A shape as names write it, such as 128x128x32."""
    return separator.join(map(str, shape))


def labelled(label: str, values: tuple[int, ...], suffixes: str = "mnk") -> dict[str, int]:
    """One entry for each axis, such as tile_m, tile_n and tile_k."""
    return {f"{label}_{suffix}": value for suffix, value in zip(suffixes, values, strict=False)}


class Kernel(ABC):
    """The description of one kernel: which CUTLASS template it instantiates, and with which arguments.

    A subclass is a frozen dataclass. Its fields give the test's name, the CUDA source and the cache key, so
    the three cannot disagree. A description knows nothing of problems or answers. Those belong to the
    `Family` that is registered for its class.

    The template compiles a table of labelled integers, the *facts*, into each binary. They are read from the
    C++ type that was really built, and come back to Python as `read_from_binary`.
    """

    family_name: ClassVar[str]
    """The word after `Device_` in a name."""
    template: ClassVar[Path]
    """A Jinja template that extends `templates/base.cu.j2`."""
    api: ClassVar[int]
    """2 or 3, for CUTLASS's 2.x and 3.x APIs."""
    key_type: ClassVar[type[FunctionalKey]]
    compilers: ClassVar[tuple[str, ...]] = ("nvcc", "nvrtc")
    learns_from_host_code: ClassVar[bool] = False
    """Whether its binary can be built only once its shim is, from what `knowing_host_code` makes of it."""
    has_one_source: ClassVar[bool] = False
    """Whether its host code chooses its kernels. One run of nvcc then builds both the shim and the binary."""

    arch: int

    @property
    @abstractmethod
    def name(self) -> str:
        """The test's name without `test_` and the compiler."""

    @classmethod
    @abstractmethod
    def from_name(cls, name: str) -> Self:
        """The inverse of `name`. Raises a UsageError that says which part it could not read."""

    @classmethod
    def reads_name(cls, name: str) -> bool:
        """Decides between classes that have the same `family_name`."""
        return True

    @property
    def symbol(self) -> str:
        """The name as a C identifier."""
        return self.name.replace("-", "_")

    @abstractmethod
    def promised_by_name(self) -> dict[str, int]:
        """The facts that the binary must have, or the case fails because its name would be untrue."""

    def chosen_by_cutlass(self, read_from_binary: Mapping[str, int]) -> dict[str, str | int]:
        """JUnit properties that say what became of each field which a name can leave open, such as `auto`."""
        return {}

    @staticmethod
    def alternatives(given: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Changes of fields that may turn an impossible kernel into one that exists, the mildest first."""
        yield from ()

    @property
    @abstractmethod
    def key(self) -> FunctionalKey:
        """What it computes. The operation table files it under this."""

    @property
    def preference(self) -> Preference:
        """Its rank among the kernels with the same key. The greatest is best."""
        return Preference()

    def keywords(self) -> dict[str, str | int | bool]:
        """The arguments of the `kernel` marker, for `-m 'kernel(a="f16")'`."""
        return {"family": self.family_name, "api": self.api, "arch": self.arch}

    @property
    def build_weight(self) -> int:
        """How many of a batch's places it takes. One that needs much memory to compile takes them all."""
        return 1 if self.api == 2 else PLACES_IN_A_BATCH

    @property
    def build_effort(self) -> int:
        """Its share of a batch's time, where a 2.x tensor-op GEMM has 1."""
        return self.build_weight

    @property
    def is_slow_to_run(self) -> bool:
        """Whether its problems take several times as long as most kernels'. It only orders the work."""
        return False

    @property
    def include_folders(self) -> tuple[Path, ...]:
        """Where the compilers look for headers, besides CUTLASS and the toolkit."""
        return ()

    @property
    def users_folders(self) -> tuple[str, ...]:
        """Where the files of its owner lie, if it is a user's kernel."""
        return ()

    @property
    def folders_of_cutlass(self) -> tuple[str, ...]:
        """Further folders for the include path, from the top of CUTLASS's tree."""
        return ()

    def flags_for(self, compiler: str) -> tuple[str, ...]:
        """Options that follow the harness's own."""
        return ()

    def knowing_host_code(self, read_from_shim: Mapping[str, int], entries: Mapping[str, str]) -> Self:
        """The description from which to build the binary. `entries` has C++ for the shim's own kernels."""
        return self

    def builds_for(self, target: Target) -> bool:
        return target.capability >= self.arch

    def missing_from(self, target: Target) -> str | None:
        """The hardware that it needs and `target` lacks, although the target is of its generation."""
        return None

    @property
    def oldest_cutlass(self) -> tuple[str, str] | None:
        """The version that brought what it needs, and what that is. None if every supported one has it."""
        return None

    @property
    def header_of_tools(self) -> str | None:
        """A header that it needs from tools/util/include, which a vendored CUTLASS may have left out."""
        return None

    @property
    def header_that_nvrtc_may_lack(self) -> tuple[str, str] | None:
        """A header that it includes, and a header within that one which CUTLASS may leave out under NVRTC."""
        return None

    # Released programs know `family_name`, `promised_by_name` and `chosen_by_cutlass` by the names below.

    family: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.family = getattr(cls, "family_name", "")

    def claims(self) -> dict[str, int]:
        return self.promised_by_name()

    def choices(self, facts: Mapping[str, int]) -> dict[str, str | int]:
        return self.chosen_by_cutlass(facts)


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
