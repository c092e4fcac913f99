"""GEMMs that users wrote: a header, and a type in it. What they compute is read from the built type."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from conformance.activations import CustomEpilogue, EpilogueFunction
from conformance.arch import Target
from conformance.errors import UsageError
from conformance.kernels.families.user_gemm import built
from conformance.kernels.families.user_gemm.header import beside_the_suite, check_readable
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.gemm_keys import GemmKey
from conformance.kernels.kernel import Kernel, arch_rule
from conformance.kernels.keys import FunctionalKey

_IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]{0,99}"
_Path = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class UserGemm(Kernel):
    """A user's own 2.x `device::GemmUniversal`, given as a header and the name of a type in it.

    Unlike any other description, it does not say what the kernel computes. The template takes the type apart,
    and `as_built` makes an ordinary description from the facts in the binary. docs/your-own-kernel.md has the
    fields.
    """

    family_name: ClassVar[str] = "UserGemm"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[FunctionalKey]] = GemmKey
    api: ClassVar[int] = 2
    elements: ClassVar = built.ELEMENTS
    operators: ClassVar = built.OPERATORS

    arch: int
    header: _Path
    type: str
    label: str = ""
    include: Sequence[_Path] = ()
    reference: EpilogueFunction | None = None
    ulps: float = 0
    without: Sequence[str] = ()

    def __post_init__(self) -> None:
        is_known, rule = arch_rule(self.arch)
        if not is_known:
            raise UsageError(f"arch={self.arch!r} is unknown: {rule}. Write it like arch=80.")
        if not re.fullmatch(rf"(::)?{_IDENTIFIER}(::{_IDENTIFIER}){{0,9}}", str(self.type)):
            raise UsageError(
                f"type={self.type!r} is not a name like my::Gemm. Give the type one with `using`."
            )
        if not re.fullmatch(r"[A-Za-z0-9_]{0,100}", str(self.label)):
            raise UsageError(f"label={self.label!r} may have up to 100 letters, digits and underscores.")
        if not (self.reference is None or callable(self.reference)):
            raise UsageError("reference takes a function of product, c, alpha and beta.")
        if not (isinstance(self.ulps, int | float) and 0 <= self.ulps < 2**24) or (
            self.ulps and not self.reference
        ):
            raise UsageError("ulps takes a number from 0 up, and belongs to a reference.")
        header, folders = beside_the_suite(self.header), tuple(map(beside_the_suite, _several(self.include)))
        if missing := [folder for folder in folders if not folder.is_dir()]:
            raise UsageError(f"include takes folders, and {missing[0]} is none.")
        check_readable(header)
        settled = {
            "header": header,
            "include": folders,
            "type": self.type.removeprefix("::"),
            "without": tuple(str(name).lower() for name in _several(self.without)),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    @property
    def name(self) -> str:
        return f"SM{self.arch}_Device_{self.family_name}_{self.label or self.type.replace('::', '_')}"

    @classmethod
    def from_name(cls, name: str) -> Self:
        raise UsageError("only its suite knows a user's kernel. Run pytest on that file, with -k.")

    def promised_by_name(self) -> dict[str, int]:
        return {"arch": self.arch}

    @property
    def key(self) -> FunctionalKey:
        raise UsageError(f"what {self.name} computes is known only once it is built.")

    @property
    def include_folders(self) -> tuple[Path, ...]:
        # A linked header may include a file beside its target.
        header = Path(self.header)
        return (*map(Path, self.include), *[header.resolve().parent] * header.is_symlink())

    @property
    def custom_epilogue(self) -> CustomEpilogue | None:
        return CustomEpilogue(self.reference, self.ulps) if self.reference else None

    def as_built(self, read_from_binary: Mapping[str, int]) -> GemmKernel:
        """The full description of what the type turned out to be."""
        return built.read_gemm(read_from_binary, self.custom_epilogue)

    def chosen_by_cutlass(self, read_from_binary: Mapping[str, int]) -> dict[str, str | int]:
        return {"kernel": self.as_built(read_from_binary).name}


@dataclass(frozen=True, kw_only=True)
class UserCollectiveGemm(UserGemm):
    """A 3.x `device::GemmUniversalAdapter`, for SM90 or SM100."""

    template: ClassVar[Path] = Path(__file__).with_name("collective.cu.j2")
    api: ClassVar[int] = 3

    def __post_init__(self) -> None:
        if self.arch not in (90, 100):
            raise UsageError(f"a UserCollectiveGemm takes arch=90 or arch=100, not {self.arch!r}.")
        super().__post_init__()

    def builds_for(self, target: Target) -> bool:
        return bool(target.suffix) and target.capability // 10 == self.arch // 10

    def as_built(self, read_from_binary: Mapping[str, int]) -> GemmKernel:
        return built.read_collective(read_from_binary, self.custom_epilogue)


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)
