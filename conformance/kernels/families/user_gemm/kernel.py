"""Kernels that users give as a header and a type in it. What they compute is read from the built type."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from conformance.activations import CustomEpilogue, EpilogueFunction
from conformance.arch import Target
from conformance.errors import UsageError
from conformance.kernels.families.collective.kernel import builder_of
from conformance.kernels.families.user_gemm import built
from conformance.kernels.families.user_gemm.answers import ELEMENTS, Answers
from conformance.kernels.fields import overridden
from conformance.kernels.kernel import PLACES_IN_A_BATCH, Kernel
from conformance.kernels.users_code import UsersCode, cpp_expression

_EXTRAS = ("bias", "scales", "aux", "amax")


@dataclass(frozen=True, kw_only=True)
class UsersType(UsersCode):
    """A user's type, which belongs to one of the shipped families.

    Unlike any other description, it does not say what the kernel computes. The template takes the type apart,
    and `as_built` makes an ordinary description from the facts in the binary.
    """

    elements: ClassVar = ELEMENTS
    operators: ClassVar = built.OPERATORS
    is_portable: ClassVar[bool] = False
    """Whether it is known to be of the 2.x API, whose kernels also run on later generations."""

    type: str
    reference: EpilogueFunction | None = None
    ulps: float = 0

    def __post_init__(self) -> None:
        self._settle(type=cpp_expression("type", self.type, "my::Gemm").removeprefix("::"))
        if not (self.reference is None or callable(self.reference)):
            raise UsageError("reference takes a function of product, c, alpha and beta.")
        if not (isinstance(self.ulps, int | float) and 0 <= self.ulps < 2**24) or (
            self.ulps and not self.reference
        ):
            raise UsageError("ulps takes a number from 0 up, and belongs to a reference.")
        super().__post_init__()

    @property
    def subject(self) -> str:
        return self.type

    def promised_by_name(self) -> dict[str, int]:
        return {"arch": self.arch}

    @property
    def build_weight(self) -> int:
        return 1 if self.arch < 90 else PLACES_IN_A_BATCH

    @property
    def header_that_nvrtc_may_lack(self) -> tuple[str, str] | None:
        return builder_of(120 if self.arch >= 120 else 100) if self.arch >= 100 else None

    def knowing_host_code(self, read_from_shim: Mapping[str, int], entries: Mapping[str, str]) -> Self:
        return overridden(self, is_portable=read_from_shim.get("api") == 2)

    def builds_for(self, target: Target) -> bool:
        return target.capability >= self.arch if self.is_portable else super().builds_for(target)

    @property
    def custom_epilogue(self) -> CustomEpilogue | None:
        return CustomEpilogue(self.reference, self.ulps) if self.reference else None

    def as_built(self, read_from_binary: Mapping[str, int]) -> Kernel:
        """The full description of what the type turned out to be."""
        answers = Answers(self.type, read_from_binary)
        answers.check_drivable()
        return self._read(answers)

    @abstractmethod
    def _read(self, answers: Answers) -> Kernel: ...

    def chosen_by_cutlass(self, read_from_binary: Mapping[str, int]) -> dict[str, str | int]:
        unused = ", ".join(name for name in _EXTRAS if read_from_binary.get(f"has_{name}"))
        found: dict[str, str | int] = {"kernel": self.as_built(read_from_binary).name}
        return {**found, "left_at_default": unused} if unused else found


@dataclass(frozen=True, kw_only=True)
class UserGemm(UsersType):
    """A user's own GEMM of any shipped family, in either API. docs/your-own-kernel.md has the fields."""

    family_name: ClassVar[str] = "UserGemm"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")

    def _read(self, answers: Answers) -> Kernel:
        return built.read_gemm(answers, self.custom_epilogue)


@dataclass(frozen=True, kw_only=True)
class UserCollectiveGemm(UserGemm):
    """A `UserGemm` that is declared to be of the 3.x API, for markers and files of known issues."""

    api: ClassVar[int] = 3

    def __post_init__(self) -> None:
        if self.arch not in (90, 100, 120):
            raise UsageError(f"a UserCollectiveGemm takes arch=90 or arch=100, or 120, not {self.arch!r}.")
        super().__post_init__()
