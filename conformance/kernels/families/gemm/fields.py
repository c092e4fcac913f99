"""The fields of a 2.x GEMM, and what follows from them."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import ClassVar

from conformance.elements import FP8, Element, f32
from conformance.kernels.gemm_base import GemmKernel, Operand
from conformance.kernels.kernel import Shape
from conformance.kernels.multipliers import DP4A, Math, Multiplier, OpClass, find_multiplier
from conformance.layouts import Layout

ACCESS_BITS = 128
"""The widest access that one thread makes."""


@dataclass(frozen=True, kw_only=True)
class GemmFields(GemmKernel):
    """A 2.x GEMM before its rules have been checked.

    The rules read this class, and `ThreadblockGemm` applies them, so neither imports the other in turn.
    """

    api: ClassVar[int] = 2

    stages: int
    opclass: OpClass = OpClass.TENSOR_OP
    math: Math = Math.DEFAULT
    swizzle: int = 1
    warps: Shape | None = field(default=None, compare=False)
    instruction: Shape | None = field(default=None, compare=False)

    # The two above once settled.
    warp_count: Shape = field(init=False, repr=False)
    instruction_shape: Shape = field(init=False, repr=False)

    @property
    def multiplier(self) -> Multiplier:
        found = find_multiplier(self.arch, self.opclass, self.a, self.b, self.math)
        assert found, "checked on construction"
        return found

    @property
    def fp8_span(self) -> float:
        if self.a not in FP8 or self.opclass is OpClass.SIMT:
            return 0
        return inf if self.math is Math.FAST_ACCUMULATION else self.tile[2]

    @property
    def default_compute(self) -> Element:
        # Four bits hold next to nothing unless alpha can scale the product down.
        return f32 if self.output.bits < 8 else super().default_compute

    @property
    def default_instruction(self) -> Shape:
        choices = self.multiplier.instructions
        return DP4A if DP4A in choices and self.alignment[0] > 1 else choices[0]

    @property
    def warp_shape(self) -> Shape:
        (m, n, k), (warps_m, warps_n, warps_k) = self.tile, self.warp_count
        return m // warps_m, n // warps_n, k // warps_k

    @property
    def partial_sums(self) -> int:
        return self.warp_count[2]

    @property
    def workspace_alignment(self) -> int:
        """In parallel split-K, each slice writes its accumulators this many at a time."""
        return min(self.alignment[2], ACCESS_BITS // self.accumulator.bits)

    @property
    def is_transposed(self) -> bool:
        """CUTLASS writes a column-major D as the row-major D' = B'A', and does not swap the tile."""
        return self.layouts.output is Layout.COLUMN_MAJOR

    @property
    def output_tile(self) -> tuple[int, int]:
        m, n, _ = self.tile
        return (n, m) if self.is_transposed else (m, n)

    @cached_property
    def mainloop_operands(self) -> tuple[Operand, Operand]:
        """The operands along the tile's M and N, after any transposition."""
        a, b = self.operands
        if self.is_transposed:
            return b._replace(layout=b.layout.transposed), a._replace(layout=a.layout.transposed)
        return a, b

    @property
    def stage_bytes(self) -> int:
        (m, n, k), (along_m, along_n) = self.tile, self.mainloop_operands
        return (m * along_m.element.bits + n * along_n.element.bits) * k // 8
