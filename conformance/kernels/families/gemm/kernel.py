"""The descriptions of CUTLASS's 2.x GEMM kernels."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from conformance.kernels import gemm_names
from conformance.kernels.families.gemm import rules
from conformance.kernels.families.gemm.fields import GemmFields
from conformance.kernels.fields import normalise_fields
from conformance.kernels.kernel import Shape, labelled, spell
from conformance.kernels.multipliers import Math, OpClass
from conformance.kernels.nearest import require


@dataclass(frozen=True, kw_only=True)
class ThreadblockGemm(GemmFields):
    """A mainloop and an epilogue of the 2.x API that can be built, whichever kernel is wrapped around them.

    `warps`, `instruction` and `compute` follow from the other fields when left out, also in a sweep.
    """

    alternatives = staticmethod(rules.alternatives)

    def __post_init__(self) -> None:
        normalise_fields(self)
        require(self, rules.broken_type_rule(self))
        object.__setattr__(self, "compute_type", self.compute or self.default_compute)
        object.__setattr__(self, "instruction_shape", self.instruction or self.default_instruction)
        require(self, rules.broken_option_rule(self))
        object.__setattr__(self, "warp_count", self.warps or self.default_warps)
        require(self, rules.broken_shape_rule(self, self.warp_count))

    @property
    def extras(self) -> dict[str, bool]:
        return {
            f"warps{spell(self.warp_count)}": self.warp_count != self.default_warps,
            f"inst{spell(self.instruction_shape)}": self.instruction_shape != self.default_instruction,
            self.math.value: self.math is not Math.DEFAULT,
            f"compute_{self.compute_type}": self.compute_type != self.default_compute,
            f"swizzle{self.swizzle}": self.swizzle != 1,
        }

    @cached_property
    def default_warps(self) -> Shape:
        return rules.choose_warps(self)

    def promised_by_name(self) -> dict[str, int]:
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

    @property
    def build_effort(self) -> int:
        return 2 if self.opclass is OpClass.SIMT else 1


@dataclass(frozen=True, kw_only=True)
class Gemm(ThreadblockGemm):
    """`device::GemmUniversal`: D = activation(alpha*A*B + beta*C), where C has D's type and layout.

    One binary serves plain and batched problems, and both kinds of split-K. docs/suites.md has the fields.
    """

    family_name: ClassVar[str] = "Gemm"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")

    conjugate: tuple[bool, bool] = (False, False)
    stream_k: bool = False

    @classmethod
    def reads_name(cls, name: str) -> bool:
        return not gemm_names.is_for_3x(name)
