"""The description of a `device::Gemm`, `GemmBatched`, `GemmArray` or `GemmSplitKParallel`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import ClassVar

from conformance.kernels import gemm_names
from conformance.kernels.families.gemm.kernel import ThreadblockGemm
from conformance.kernels.grammar import Grammar
from conformance.kernels.kernel import Rules, first_broken
from conformance.kernels.multipliers import Math, Multiplier
from conformance.kernels.nearest import Fields, require


class Variant(StrEnum):
    """Which class runs the GEMM. The order is that of the numbers which variants.cuh gives them."""

    PLAIN = "plain"
    SERIAL_SPLIT_K = "splitk_serial"
    PARALLEL_SPLIT_K = "splitk_parallel"
    BATCHED = "batched"
    ARRAY = "array"

    @property
    def has_batches(self) -> bool:
        return self in (Variant.BATCHED, Variant.ARRAY)


@dataclass(frozen=True, kw_only=True)
class ClassicGemm(ThreadblockGemm):
    """D = activation(alpha*A*B + beta*C) through one of the classes that CUTLASS's own unit tests use most.

    It has the mainloop and the epilogue of a `Gemm`. But where `GemmUniversal` takes its mode at run time,
    each `variant` here is a kernel of its own, with its own host code. docs/classic-gemm.md has the fields.
    """

    family_name: ClassVar[str] = "ClassicGemm"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    grammar: ClassVar[Grammar] = gemm_names.grammar_with(
        {", ".join([*Variant][1:]): rf"_(?P<variant>{'|'.join(Variant)})"}
    )

    variant: Variant = Variant.PLAIN

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, first_broken(self._rules()))

    def _rules(self) -> Rules:
        yield self.arch <= 80, "a ClassicGemm has the architecture tags up to SM80"
        yield (
            not self.a.is_complex or self.arch == 50,
            "only SM50's SIMT kernels are complex here; the others are a device::GemmComplex",
        )
        yield (
            self.swizzle == 1 or self.variant in (Variant.PLAIN, Variant.SERIAL_SPLIT_K),
            "batches and parallel split-K have swizzles of their own",
        )
        yield (
            self.output.bits >= 8 or self.variant is not Variant.PARALLEL_SPLIT_K,
            "the reduction of parallel split-K writes whole bytes",
        )

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield from ThreadblockGemm.alternatives(given)
        yield from ({"arch": 50, "stages": 2}, {"variant": Variant.PLAIN})

    @property
    def multiplier(self) -> Multiplier:
        """These classes know no tag for complex products. Plain multiply-add does them on SIMT."""
        found = super().multiplier
        return replace(found, operator="OpMultiplyAdd") if self.a.is_complex else found

    @property
    def has_default_operator(self) -> bool:
        """Whether CUTLASS would choose the same math operation if the template's argument were left out."""
        return self.math is Math.DEFAULT and self.a == self.b

    @property
    def overaligns_pointers(self) -> bool:
        """`can_implement` takes an alignment in elements for one in bytes: twice too much at 4 bits."""
        checks_pointers = self.variant not in (Variant.ARRAY, Variant.PARALLEL_SPLIT_K)
        return checks_pointers and min(self.a.bits, self.b.bits, self.output.bits) < 8

    @property
    def aligns_a_and_b_alike(self) -> bool:
        return self.alignment[0] == self.alignment[1]

    @property
    def extras(self) -> dict[str, bool]:
        return {self.variant.value: self.variant is not Variant.PLAIN} | super().extras

    def promised_by_name(self) -> dict[str, int]:
        shared = {label: value for label, value in super().promised_by_name().items() if label != "stream_k"}
        return shared | {"variant": [*Variant].index(self.variant)}

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {"variant": self.variant.value}
