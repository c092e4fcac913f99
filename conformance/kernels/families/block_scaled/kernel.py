"""The description of Blackwell's GEMM with scales that the tensor cores apply: NVFP4 and the MX formats."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import lcm
from pathlib import Path
from typing import ClassVar

from conformance.activations import Activation
from conformance.elements import FP8, Element, e2m1, e2m3, e3m2, f32, ue4m3, ue8m0
from conformance.kernels import gemm_names
from conformance.kernels.families.collective import rules as collective_rules
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.gemm_base import Scaling
from conformance.kernels.gemm_keys import GemmKey
from conformance.kernels.grammar import NUMBER, TYPE, Grammar
from conformance.kernels.kernel import Rules, Shape
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.multipliers import Multiplier, OpClass
from conformance.kernels.nearest import Fields
from conformance.kernels.schedules import BLOCK_SCALED_TAGS, Schedule, Tags
from conformance.layouts import Layout

_MX_TYPES = (*FP8, e2m3, e3m2, e2m1)
_SCALES = ((ue8m0, 32), (ue4m3, 16), (ue8m0, 16))
# TMA unpacks FP6 and FP4 into bytes in runs of this many.
_UNPACKED_ALIGNMENT = 128

SCALES_EXTRA = {"sf_TYPExN": rf"_sf_(?P<scales>{TYPE}x{NUMBER})"}


@dataclass(frozen=True, kw_only=True)
class BlockScaledGemmKey(GemmKey):
    scales: tuple[Element, int]
    output_scales: tuple[Element, int, Layout] | None = None


@dataclass(frozen=True, kw_only=True)
class BlockScaledGemm(CollectiveGemm):
    """D = activation(alpha*(SFA*A)*(SFB*B) + beta*C), with A and B in FP8, FP6 or FP4.

    SFA and SFB hold one 8-bit scale for each short run along K, and the tensor cores apply them. With
    `output_scales` the epilogue in turn divides D by scales, which it writes to SFD.
    """

    family_name: ClassVar[str] = "BlockScaledGemm"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[FunctionalKey]] = BlockScaledGemmKey
    multipliers: ClassVar[tuple[Multiplier, ...]] = (
        Multiplier((100, 120), OpClass.TENSOR_OP, tuple(product(_MX_TYPES, _MX_TYPES)), (f32,)),
    )
    schedule_tags: ClassVar[Tags] = BLOCK_SCALED_TAGS
    grammar: ClassVar[Grammar] = gemm_names.grammar_with(
        {
            **SCALES_EXTRA,
            "sfd_TYPExNt": rf"_sfd_(?P<output_scales>{TYPE}x{NUMBER}[nt])",
        }
    )

    scales: tuple[Element, int] = (ue8m0, 32)
    """The type of SFA and SFB, and how many elements along K share one."""
    output_scales: tuple[Element, int, Layout] | None = None
    """SFD's type, how many elements of D share one, and whether they lie in a row (`t`) or a column (`n`)."""

    def _rules(self) -> Rules:
        yield from collective_rules.type_rules(self)
        yield self.scales in _SCALES, "scales are ue8m0 for 16 or 32 elements, or ue4m3 for 16"
        if self._multiplies_packed_fp4:
            yield self._has_fp4_along_k, "the o schedules need FP4 in row-major A and column-major B"
        else:
            yield self.scales == (ue8m0, 32), "only FP4 in an o schedule has other scales than ue8m0 for 32"
        yield (
            self.schedule in (Schedule.AUTO, *self._schedules_for_its_types()),
            "the schedule must name the scales' vector size",
        )
        yield from self._output_scale_rules()
        yield from collective_rules.output_rules(self)
        yield from collective_rules.pipeline_rules(self)
        yield collective_rules.plain_gemm_rule(self)
        yield from self._tile_rules()

    def _output_scale_rules(self) -> Rules:
        if self.output_scales:
            element, vector, layout = self.output_scales
            yield (
                element.kind == "scale" and vector in (16, 32),
                "D's scales are ue8m0 or ue4m3, for 16 or 32",
            )
            yield self.output in (e2m1, *FP8), "a D with scales is FP4 or FP8"
            yield self.stores_by_tma, "D's scales need the TMA epilogue"
            yield self.activation is Activation.IDENTITY, "a D with scales is built without an activation"
            yield (
                layout is Layout.ROW_MAJOR or not self.schedule.has("pingpong"),
                "on SM120, scales for D's columns need a cooperative schedule",
            )

    def _tile_rules(self) -> Rules:
        (m, n, k), two_sms = self.tile, self.expected_schedule.has("2sm")
        yield m == (256 if two_sms else 128), "each SM takes 128 rows of a block-scaled tile"
        yield self.arch == 100 or n == 128, "on SM120 a block-scaled tile's N is 128"
        yield k >= 128, "a block-scaled tile's K is 128 or 256"
        b = self.operands[1]
        yield (
            b.k_is_contiguous or b.element.bits == 8 or n == (256 if two_sms else 128),
            "each SM takes 128 columns of a row-major B in FP6 or FP4",
        )

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield from collective_rules.alternatives(given)
        yield from ({"scales": scales} for scales in _SCALES)
        yield from ({"output_scales": None}, {"output_scales": (ue8m0, 32, "t")})

    def _scale_extras(self) -> Iterator[str]:
        yield "sf_{}x{}".format(*self.scales)
        if self.output_scales:
            yield "sfd_{}x{}{}".format(*self.output_scales)

    @property
    def _has_fp4_along_k(self) -> bool:
        return all(operand.element == e2m1 and operand.k_is_contiguous for operand in self.operands)

    @property
    def _multiplies_packed_fp4(self) -> bool:
        return self._has_fp4_along_k if self.schedule is Schedule.AUTO else self.schedule.has("o")

    def _schedules_for_its_types(self) -> list[Schedule]:
        word = f"vs{self.scales[1]}" if self._multiplies_packed_fp4 else "q"
        return [schedule for schedule in self.schedule_tags[self.arch] if schedule.has(word)]

    @property
    def expected_schedule(self) -> Schedule:
        if self.schedule is not Schedule.AUTO:
            return self.schedule
        word = "cooperative" if self.arch == 120 else "2sm" if self.tile[0] == 256 else "1sm"
        return next(schedule for schedule in self._schedules_for_its_types() if schedule.has(word))

    @property
    def tma_alignments(self) -> tuple[int, int]:
        a, b = (
            alignment if element.bits == 8 or self._multiplies_packed_fp4 else _UNPACKED_ALIGNMENT
            for element, alignment in zip((self.a, self.b), super().tma_alignments, strict=True)
        )
        return a, b

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.scales[0], (1, 1, self.scales[1]))

    @property
    def result_type(self) -> Element:
        return self.compute_type if self.output_scales else self.output

    @property
    def extent_steps(self) -> Shape:
        m, n, k = super().extent_steps
        if not self.output_scales:
            return m, n, k
        _, vector, layout = self.output_scales
        return (m, lcm(n, vector), k) if layout is Layout.ROW_MAJOR else (lcm(m, vector), n, k)

    @property
    def key(self) -> BlockScaledGemmKey:
        return BlockScaledGemmKey(**vars(super().key), scales=self.scales, output_scales=self.output_scales)

    def promised_by_name(self) -> dict[str, int]:
        promised = super().promised_by_name() | {"scale_k": self.scales[1]}
        if self.schedule is not Schedule.AUTO:
            promised["instruction_k"] = 64 if self._multiplies_packed_fp4 else 32
        return promised

    @property
    def header_that_nvrtc_may_lack(self) -> tuple[str, str]:
        builder = {100: "sm100_blockscaled_umma_builder.inl", 120: "sm120_blockscaled_mma_builder.inl"}
        return "cutlass/gemm/collective/collective_builder.hpp", builder[self.arch]

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {
            "scales": "{}x{}".format(*self.scales),
            "output_scales": bool(self.output_scales),
        }
