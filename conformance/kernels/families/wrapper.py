"""The base class of families that put a GEMM's mainloop into a kernel of another kind, in either API."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar, Literal, Self

from conformance.activations import Activation
from conformance.arch import Target
from conformance.elements import Element
from conformance.errors import UsageError
from conformance.kernels import gemm_names
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.gemm.kernel import Gemm, ThreadblockGemm
from conformance.kernels.fields import normalise_fields
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.grammar import Grammar, join
from conformance.kernels.kernel import Kernel, Rules, Shape, first_broken
from conformance.kernels.keys import FunctionalKey, Preference
from conformance.kernels.multipliers import Math, OpClass
from conformance.kernels.nearest import Fields, require, required_part
from conformance.kernels.schedules import EpilogueSchedule, Schedule
from conformance.layouts import Layouts

PASSED_ON = {"passed_on": True}
"""Marks a subclass's field that is one of the wrapped GEMM's. Left out, it takes that GEMM's default."""


@dataclass(frozen=True, kw_only=True)
class WrapperKey(FunctionalKey):
    """A subclass adds what its kernel does besides the GEMM."""

    gemm: FunctionalKey


@dataclass(frozen=True, kw_only=True)
class GemmWrapper(Kernel):
    """A kernel that is built around `gemm`, a plain GEMM of the 2.x or the 3.x API.

    It takes the fields of both APIs, and the architecture decides which one it uses. The plain GEMM checks
    its own rules, gives most of the name, and tells the common problems which extents are legal. A subclass
    adds fields, rules and extras of its own, and has a template for each API beside its module.
    """

    grammar: ClassVar[Grammar]
    folder: ClassVar[Path]
    """It holds `threadblock.cu.j2` for the 2.x API, and `collective.cu.j2` for the 3.x API."""

    arch: int
    a: Element
    b: Element
    output: Element
    accumulator: Element
    layouts: Layouts
    alignment: Shape
    tile: Shape
    stages: int | Literal["auto"] = "auto"
    activation: Activation = Activation.IDENTITY
    stream_k: bool = False
    cluster: Shape = (1, 1, 1)
    opclass: OpClass = OpClass.TENSOR_OP
    math: Math = Math.DEFAULT
    compute: Element | None = field(default=None, compare=False)
    swizzle: int | None = field(default=None, compare=False)
    warps: Shape | None = field(default=None, compare=False)
    instruction: Shape | None = field(default=None, compare=False)
    schedule: Schedule | None = field(default=None, compare=False)
    epilogue: EpilogueSchedule | None = field(default=None, compare=False)
    source: Element | Literal["void"] | None = field(default=None, compare=False)

    gemm: GemmKernel = field(init=False, repr=False)

    def __post_init__(self) -> None:
        normalise_fields(self)
        require(self, first_broken(self._early_rules()))
        kind, given = self._gemm_type(), self._gemm_fields()
        foreign = sorted(given.keys() - {each.name for each in fields(kind)})
        require(
            self, first_broken(_api_rules(kind, self.stages, {name: given.pop(name) for name in foreign}))
        )
        object.__setattr__(self, "gemm", required_part(self, partial(kind, **given)))
        require(self, first_broken(self._rules()))

    def _gemm_type(self) -> type[GemmKernel]:
        return CollectiveGemm if self.arch >= 90 else Gemm

    def _gemm_fields(self) -> Fields:
        shared = {each.name for each in fields(GemmWrapper) if each.init}
        names = (each.name for each in fields(self) if each.name in shared or each.metadata.get("passed_on"))
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _early_rules(self) -> Rules:
        """Those that do not read `gemm`, and that explain more than its own rules would."""
        yield from ()

    @abstractmethod
    def _rules(self) -> Rules: ...

    @property
    @abstractmethod
    def extras(self) -> dict[str, bool]:
        """The words that follow those of the plain GEMM in its name, and whether each is there."""

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield from ({name: None} for name in ("swizzle", "schedule", "epilogue", "source"))
        yield from ({"stream_k": False}, {"cluster": (1, 1, 1)}, {"activation": "identity"})
        if given["arch"] >= 90:
            yield from CollectiveGemm.alternatives(given)
        else:
            yield from ThreadblockGemm.alternatives(given | {"stages": 3})

    @property
    def api(self) -> int:  # type: ignore[override]
        return self.gemm.api

    @property
    def template(self) -> Path:  # type: ignore[override]
        return self.folder / ("threadblock.cu.j2" if self.api == 2 else "collective.cu.j2")

    @cached_property
    def name(self) -> str:
        return join([self.gemm.name.replace(self.gemm.family_name, self.family_name, 1)], self.extras)

    @classmethod
    def from_name(cls, name: str) -> Self:
        given = gemm_names.parse_fields(name, cls.grammar)
        if any(given.pop("conjugate")):
            raise UsageError(f"a {cls.__name__} does not conjugate its operands.")
        return cls(**given)

    def promised_by_name(self) -> dict[str, int]:
        return self.gemm.promised_by_name()

    def chosen_by_cutlass(self, read_from_binary: Mapping[str, int]) -> dict[str, str | int]:
        return self.gemm.chosen_by_cutlass(read_from_binary)

    def keywords(self) -> dict[str, str | int | bool]:
        return self.gemm.keywords() | {"family": self.family_name}

    @property
    def preference(self) -> Preference:
        return self.gemm.preference

    @property
    def build_weight(self) -> int:
        return self.gemm.build_weight

    @property
    def build_effort(self) -> int:
        return self.gemm.build_effort

    def builds_for(self, target: Target) -> bool:
        return self.gemm.builds_for(target)

    def missing_from(self, target: Target) -> str | None:
        return self.gemm.missing_from(target)

    @property
    def oldest_cutlass(self) -> tuple[str, str] | None:
        return self.gemm.oldest_cutlass

    @property
    def header_that_nvrtc_may_lack(self) -> tuple[str, str] | None:
        return self.gemm.header_that_nvrtc_may_lack


def _api_rules(kind: type[GemmKernel], stages: int | str, foreign: Fields) -> Rules:
    """`foreign` holds the fields that `kind` lacks. A name spells some of them even so."""
    for name, value in foreign.items():
        yield value == getattr(kind, name, None), f"this GEMM of the {kind.api}.x API has no choice of {name}"
    yield stages != "auto" or kind.api == 3, "the 2.x API needs a number of stages"
