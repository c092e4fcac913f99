"""The description of a CUTLASS 2.x `GemmUniversal` kernel."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import ClassVar

from conformance.elements import FP8, Element, f32
from conformance.kernels import gemm_rules
from conformance.kernels.fields import normalise_fields
from conformance.kernels.gemm_base import GemmKernel, Operand
from conformance.kernels.kernel import Shape, labelled, spell
from conformance.kernels.multipliers import DP4A, Math, Multiplier, OpClass, find_multiplier
from conformance.kernels.nearest import require
from conformance.layouts import Layout


@dataclass(frozen=True, kw_only=True)
class Gemm(GemmKernel):
    """D = activation(alpha*A*B + beta*C), where C has D's type and layout.

    `warps`, `instruction` and `compute` follow from the other fields when left out, also in a sweep.
    """

    family: ClassVar[str] = "Gemm"
    template: ClassVar[str] = "gemm.cu.j2"
    api: ClassVar[int] = 2

    stages: int
    opclass: OpClass = OpClass.TENSOR_OP
    math: Math = Math.DEFAULT
    conjugate: tuple[bool, bool] = (False, False)
    swizzle: int = 1
    warps: Shape | None = field(default=None, compare=False)
    instruction: Shape | None = field(default=None, compare=False)

    # The two above once settled.
    warp_count: Shape = field(init=False, repr=False)
    instruction_shape: Shape = field(init=False, repr=False)

    alternatives = staticmethod(gemm_rules.alternatives)

    def __post_init__(self) -> None:
        normalise_fields(self)
        require(self, gemm_rules.broken_type_rule(self))
        object.__setattr__(self, "compute_type", self.compute or self.default_compute)
        object.__setattr__(self, "instruction_shape", self.instruction or self.default_instruction)
        require(self, gemm_rules.broken_option_rule(self))
        object.__setattr__(self, "warp_count", self.warps or self.default_warps)
        require(self, gemm_rules.broken_shape_rule(self, self.warp_count))

    @property
    def extras(self) -> dict[str, bool]:
        return {
            f"warps{spell(self.warp_count)}": self.warp_count != self.default_warps,
            f"inst{spell(self.instruction_shape)}": self.instruction_shape != self.default_instruction,
            self.math.value: self.math is not Math.DEFAULT,
            f"compute_{self.compute_type}": self.compute_type != self.default_compute,
            f"swizzle{self.swizzle}": self.swizzle != 1,
        }

    @property
    def multiplier(self) -> Multiplier:
        found = find_multiplier(self.arch, self.opclass, self.a, self.b, self.math)
        assert found, "checked on construction"
        return found

    @property
    def build_effort(self) -> int:
        return 2 if self.opclass is OpClass.SIMT else 1

    @property
    def fp8_span(self) -> float:
        if self.a not in FP8 or self.opclass is OpClass.SIMT:
            return 0
        return inf if self.math is Math.FAST_ACCUMULATION else self.tile[2]

    @property
    def default_compute(self) -> Element:
        # Four bits hold next to nothing unless alpha can scale the product down.
        return f32 if self.output.bits < 8 else self.accumulator

    @property
    def default_instruction(self) -> Shape:
        choices = self.multiplier.instructions
        return DP4A if DP4A in choices and self.alignment[0] > 1 else choices[0]

    @cached_property
    def default_warps(self) -> Shape:
        return gemm_rules.choose_warps(self)

    @property
    def warp_shape(self) -> Shape:
        (m, n, k), (warps_m, warps_n, warps_k) = self.tile, self.warp_count
        return m // warps_m, n // warps_n, k // warps_k

    @property
    def partial_sums(self) -> int:
        return self.warp_count[2]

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

    def claims(self) -> dict[str, int]:
        along_m, along_n = self.mainloop_operands
        return {
            **labelled("tile", self.tile),
            **labelled("warps", self.warp_count),
            "instruction_k": self.instruction_shape[2],
            "stages": self.stages,
            "alignment_a": along_m.alignment,
            "alignment_b": along_n.alignment,
            "alignment_c": self.alignment[2],
            "stream_k": self.stream_k,
        }

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {"warps": spell(self.warp_count), "swizzle": self.swizzle}
