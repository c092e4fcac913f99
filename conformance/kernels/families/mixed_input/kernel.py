"""The description of Hopper's GEMM of narrow weights and wider activations."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, lcm
from pathlib import Path
from typing import ClassVar

from conformance.elements import FP8, Element, bf16, f16, f32, s4, s8, u4, u8
from conformance.kernels import gemm_names
from conformance.kernels.families.collective import rules as collective_rules
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.gemm_keys import GemmKey
from conformance.kernels.grammar import TYPE, Grammar
from conformance.kernels.kernel import PLACES_IN_A_BATCH, Rules, Shape
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.multipliers import Multiplier, OpClass, both_orders
from conformance.kernels.nearest import Fields
from conformance.kernels.schedules import MIXED_INPUT_TAGS, Schedule, Tags

_PAIRS = (
    *(pair for wide in (f16, bf16) for pair in both_orders(wide, s4, u4, s8, u8, *FP8)),
    *(pair for wide in FP8 for pair in both_orders(wide, s4, u4)),
)
SCALE_ALIGNMENT = 8
"""TMA loads the scales, 16 bytes at a time."""


@dataclass(frozen=True, kw_only=True)
class MixedInputGemmKey(GemmKey):
    scale: Element | None = None
    zeros: bool = False


@dataclass(frozen=True, kw_only=True)
class MixedInputGemm(CollectiveGemm):
    """D = activation(alpha*A*B + beta*C), where the narrower of A and B holds quantised weights.

    The mainloop turns each weight w into w*scale + zero in the other operand's type. One scale and one zero
    serve a group of weights along K, whose size is an argument. docs/mixed-input-gemm.md has the fields.
    """

    family_name: ClassVar[str] = "MixedInputGemm"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[FunctionalKey]] = MixedInputGemmKey
    multipliers: ClassVar[tuple[Multiplier, ...]] = (Multiplier((90,), OpClass.TENSOR_OP, _PAIRS, (f32,)),)
    schedule_tags: ClassVar[Tags] = MIXED_INPUT_TAGS
    grammar: ClassVar[Grammar] = gemm_names.grammar_with(
        {"scale_TYPE": rf"_scale_(?P<scale>{TYPE})", "zeros": r"_(?P<zeros>zeros)"}
    )

    schedule: Schedule = Schedule.COOPERATIVE
    scale: Element | None = None
    """The type of the scales and zeros. With none, the weights are only converted."""
    zeros: bool = False

    def _rules(self) -> Rules:
        yield from collective_rules.type_rules(self)
        yield self.scale in (None, f16, bf16), "scales are f16 or bf16"
        yield bool(self.scale) or not self.zeros, "zeros need scales"
        yield (
            self.scale in (None, f16 if self.wide_type in FP8 else self.wide_type),
            "scales have the type of the activations, or are f16 beside FP8",
        )
        yield (
            all(each.k_is_contiguous for each in self.operands),
            "mixed operands need row-major A and column-major B",
        )
        yield (
            self.weights == "A" or not self.stores_by_tma,
            "with weights in B the kernel computes the transpose, which the TMA epilogue is not told of",
        )
        yield self.weights == "A" or not self.stream_k, "with weights in B the kernel has no stream-K"
        yield from collective_rules.output_rules(self)
        yield from collective_rules.pipeline_rules(self)
        yield collective_rules.plain_gemm_rule(self)
        yield self.tile[2] * self.wide_type.bits >= 1024, "the mainloop needs a tile's K of four instructions"

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield from ({"scale": f16}, {"scale": bf16})
        yield from collective_rules.alternatives(given)

    def _scale_extras(self) -> Iterator[str]:
        if self.scale:
            yield f"scale_{self.scale}"
        if self.zeros:
            yield "zeros"

    @property
    def weights(self) -> str:
        """The operand that holds them."""
        return "A" if self.a.bits < self.b.bits else "B"

    @property
    def wide_type(self) -> Element:
        return self.b if self.weights == "A" else self.a

    @property
    def output_tile(self) -> tuple[int, int]:
        """Only A can come from registers, so with weights in B the kernel computes D' = B'A'."""
        m, n, _ = self.tile
        return (m, n) if self.weights == "A" else (n, m)

    @property
    def fp8_span(self) -> float:
        return inf if self.wide_type in FP8 else 0

    @property
    def extent_steps(self) -> Shape:
        m, n, k = super().extent_steps
        if not self.scale:
            return m, n, k
        return (lcm(m, SCALE_ALIGNMENT), n, k) if self.weights == "A" else (m, lcm(n, SCALE_ALIGNMENT), k)

    @property
    def build_weight(self) -> int:
        return max(super().build_weight, PLACES_IN_A_BATCH // 4)

    @property
    def key(self) -> MixedInputGemmKey:
        return MixedInputGemmKey(**vars(super().key), scale=self.scale, zeros=self.zeros)

    def promised_by_name(self) -> dict[str, int]:
        own = {"scales": bool(self.scale), "zeros": self.zeros, "weights_in_b": self.weights == "B"}
        return super().promised_by_name() | own

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {
            "weights": self.weights,
            "scale": str(self.scale).lower(),
            "zeros": self.zeros,
        }
