"""The description of a GEMM with 2:4 sparsity."""

from dataclasses import dataclass, replace
from math import lcm
from pathlib import Path
from typing import ClassVar, Self

from conformance.elements import FP8, bf16, f16, s8, u8
from conformance.errors import UsageError
from conformance.kernels import gemm_names
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.collective.rules import plain_gemm_rule
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.families.wrapper import GemmWrapper, WrapperKey
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.grammar import Grammar
from conformance.kernels.kernel import PLACES_IN_A_BATCH, Rules, Shape
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.multipliers import Multiplier, OpClass
from conformance.layouts import Layout

GROUP = 4
"""Of this many neighbours along K, A keeps half."""
_INSTRUCTION_BITS = 512
"""Along K of B, and of A before it is compressed."""


class SparseThreadblock(Gemm):
    """`device::SparseGemm` has instructions twice as deep, and takes whole tiles of K."""

    @property
    def multiplier(self) -> Multiplier:
        return replace(super().multiplier, instructions=((16, 8, _INSTRUCTION_BITS // self.a.bits),))

    @property
    def extent_steps(self) -> Shape:
        # Its metadata are interleaved among this many rows.
        rows = 2 * self.a.bits
        return lcm(rows, self.alignment[0], self.alignment[2]), lcm(*self.alignment[1:]), self.tile[2]


class SparseCollective(CollectiveGemm):
    """TMA loads the compressed A, whose rows are half as long."""

    @property
    def tma_alignments(self) -> tuple[int, int]:
        a, b = super().tma_alignments
        return 2 * a, b

    @property
    def extent_steps(self) -> Shape:
        m, n, k = super().extent_steps
        return m, n, lcm(k, GROUP)

    @property
    def fp8_span(self) -> float:
        """It promotes its sums after as many instructions as a dense kernel, and each is twice as deep."""
        return 2 * super().fp8_span


class SparseGemmKey(WrapperKey):
    pass


@dataclass(frozen=True, kw_only=True)
class SparseGemm(GemmWrapper):
    """D = activation(alpha*A*B + beta*C), where the tensor cores take half of A and the places of that half.

    The tile and the alignments count A's elements as they are before compression, except that on SM80 the
    alignment is that of the compressed A. docs/sparse-gemm.md has the fields.
    """

    family_name: ClassVar[str] = "SparseGemm"
    folder: ClassVar[Path] = Path(__file__).parent
    key_type: ClassVar[type[FunctionalKey]] = SparseGemmKey
    grammar: ClassVar[Grammar] = gemm_names.grammar_with({"unsplit": "_(?P<unsplit>unsplit)"})

    splits_k: bool = True
    """Whether a 2.x kernel is built for serial split-K. The profiler's are not."""

    @classmethod
    def from_name(cls, name: str) -> Self:
        given = gemm_names.parse_fields(name, cls.grammar)
        if any(given.pop("conjugate")):
            raise UsageError("a SparseGemm does not conjugate its operands.")
        return cls(splits_k=not given.pop("unsplit", False), **given)

    def _gemm_type(self) -> type[GemmKernel]:
        return SparseCollective if self.arch == 90 else SparseThreadblock

    def _early_rules(self) -> Rules:
        yield (
            self.arch in (80, 90) and self.opclass is OpClass.TENSOR_OP,
            "a SparseGemm is for the tensor cores of SM80 and SM90",
        )
        types = (f16, bf16, s8, u8, *(FP8 if self.arch == 90 else ()))
        yield (
            self.a in types and self.a.bits == self.b.bits,
            "sparse operands are f16, bf16, s8 or u8, or FP8 on SM90",
        )
        yield (
            self.tile[2] * self.a.bits >= 2 * _INSTRUCTION_BITS,
            "a sparse tile's K spans at least two instructions: 128 bytes",
        )

    def _rules(self) -> Rules:
        gemm = self.gemm
        if isinstance(gemm, CollectiveGemm):
            yield plain_gemm_rule(gemm)
            yield self.splits_k, "only the 2.x API has a sparse kernel without split-K"
            yield (
                gemm.schedule.has("warpspecialized") and not gemm.schedule.has("cpasync"),
                "a sparse kernel needs a warp-specialized TMA schedule that is named",
            )
            yield self.a.bits == 16 or gemm.operands[0].k_is_contiguous, "a sparse A of 8 bits runs along K"
            return
        assert isinstance(gemm, Gemm)
        yield not self.stream_k, "device::SparseGemm has no stream-K"
        yield self.layouts.output is Layout.ROW_MAJOR, "device::SparseGemm writes a row-major D"
        yield gemm.stages > 2, "the sparse mainloop has at least 3 stages"
        yield (
            all(each.alignment * self.a.bits == 128 for each in gemm.operands),
            "the sparse mainloop loads A and B 16 bytes at a time",
        )
        yield (
            gemm.warp_count[2] == 1 and gemm.warp_shape[0] >= 32,
            "a sparse warp takes all of K, and at least 32 rows",
        )
        yield (
            self.tile[0] >= 16 * gemm.warp_count[0] * gemm.warp_count[1],
            "each thread must load a whole access of the compressed A",
        )

    @property
    def extras(self) -> dict[str, bool]:
        return {"unsplit": not self.splits_k}

    @property
    def build_weight(self) -> int:
        return 1 if self.api == 2 else max(super().build_weight, PLACES_IN_A_BATCH // 4)

    @property
    def key(self) -> SparseGemmKey:
        return SparseGemmKey(gemm=self.gemm.key)

    def promised_by_name(self) -> dict[str, int]:
        return super().promised_by_name() | {"instruction_k": _INSTRUCTION_BITS // self.a.bits}
