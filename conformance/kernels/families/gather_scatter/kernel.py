"""The description of a `device::GemmUniversal` that gathers and scatters."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from conformance.kernels import gemm_names
from conformance.kernels.families.gemm.kernel import ThreadblockGemm
from conformance.kernels.gemm_keys import GemmKey
from conformance.kernels.grammar import Grammar
from conformance.kernels.kernel import Rules, first_broken
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.nearest import Fields, require

_FLAGS = ("gather_a", "gather_b", "scatter_d")


@dataclass(frozen=True, kw_only=True)
class GatherScatterGemmKey(GemmKey):
    indexed: str


@dataclass(frozen=True, kw_only=True)
class GatherScatterGemm(ThreadblockGemm):
    """D = activation(alpha*A*B + beta*C), where some operands are lines picked out of larger matrices.

    A line is a row of a row-major matrix and a column of a column-major one. C is read at D's indices.
    docs/gather-scatter-gemm.md has the fields.
    """

    family_name: ClassVar[str] = "GatherScatterGemm"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[FunctionalKey]] = GatherScatterGemmKey
    grammar: ClassVar[Grammar] = gemm_names.grammar_with({flag: rf"_(?P<{flag}>{flag})" for flag in _FLAGS})

    gather_a: bool = False
    gather_b: bool = False
    scatter_d: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, first_broken(self._rules()))

    def _rules(self) -> Rules:
        yield bool(self.indexed), "a GatherScatterGemm gathers A or B, or scatters D"
        yield self.arch <= 80, "a GatherScatterGemm has the architecture tags up to SM80"
        yield not self.a.is_complex, "CUTLASS's complex kernels take no indices"
        yield (
            self.a == self.b and min(self.a.bits, self.output.bits) >= 8,
            "lines of A and B have one type, of whole bytes",
        )
        yield self.instruction_shape[2] == 1 or self.opclass == "tensorop", "dp4a's iterators take no indices"

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield {"gather_a": True}
        yield from ThreadblockGemm.alternatives(given)

    @property
    def indexed(self) -> str:
        """The operands that have indices, such as "AD"."""
        return "".join(flag[-1].upper() for flag in _FLAGS if getattr(self, flag))

    @property
    def extras(self) -> dict[str, bool]:
        return super().extras | {flag: getattr(self, flag) for flag in _FLAGS}

    @property
    def key(self) -> GatherScatterGemmKey:
        return GatherScatterGemmKey(**vars(super().key), indexed=self.indexed)

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {flag: getattr(self, flag) for flag in _FLAGS}
