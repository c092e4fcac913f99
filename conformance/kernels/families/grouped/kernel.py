"""The description of a grouped or pointer-array GEMM."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import ClassVar

from conformance.elements import Element
from conformance.kernels import gemm_names
from conformance.kernels.families.block_scaled.kernel import SCALES_EXTRA, BlockScaledGemm
from conformance.kernels.families.blockwise.kernel import BLOCKWISE_EXTRAS, BlockwiseGemm
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.collective.rules import plain_gemm_rule
from conformance.kernels.families.wrapper import PASSED_ON, GemmWrapper, WrapperKey
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.grammar import Grammar
from conformance.kernels.kernel import Rules, Shape
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.nearest import Fields
from conformance.kernels.schedules import EpilogueSchedule, Schedule

_PERSISTENT = ("pingpong", "cooperative", "1sm", "2sm")


class Grouping(StrEnum):
    """How a kernel learns of its groups. The order is that of the numbers which the templates give them."""

    ON_DEVICE = "on_device"
    """Each group has its own shape and strides, and the blocks find their tiles themselves."""
    PRECOMPUTED = "precomputed"
    """The same, but the host lists each block's tiles beforehand."""
    ARRAY = "array"
    """All groups have one shape and one set of strides."""


@dataclass(frozen=True, kw_only=True)
class GroupedGemmKey(WrapperKey):
    has_one_shape: bool = False


@dataclass(frozen=True, kw_only=True)
class GroupedGemm(GemmWrapper):
    """D[g] = activation(alpha*A[g]*B[g] + beta*C[g]) for every group g, in one launch.

    With `granularity` each group is a `BlockwiseGemm`, and with `scales` a `BlockScaledGemm`.
    docs/grouped-gemm.md has the fields.
    """

    family_name: ClassVar[str] = "GroupedGemm"
    folder: ClassVar[Path] = Path(__file__).parent
    key_type: ClassVar[type[FunctionalKey]] = GroupedGemmKey
    grammar: ClassVar[Grammar] = gemm_names.grammar_with(
        {**BLOCKWISE_EXTRAS, **SCALES_EXTRA, "precomputed, array": rf"_(?P<grouping>{'|'.join(Grouping)})"}
    )

    grouping: Grouping = Grouping.ON_DEVICE
    granularity: Shape | None = field(default=None, compare=False, metadata=PASSED_ON)
    scales_along_k: bool | None = field(default=None, compare=False, metadata=PASSED_ON)
    scales: tuple[Element, int] | None = field(default=None, compare=False, metadata=PASSED_ON)

    def _gemm_type(self) -> type[GemmKernel]:
        if self.scales:
            return BlockScaledGemm
        return BlockwiseGemm if self.granularity else super()._gemm_type()

    def _early_rules(self) -> Rules:
        yield not self.stream_k, "a group's K is never divided among blocks"
        yield self.swizzle in (None, 1), "the grouped kernel orders its tiles itself, and ignores a swizzle"
        yield not self.a.is_complex, "a GroupedGemm is real"
        if self.arch > 90 and (self.granularity or self.arch == 120):
            yield (
                self.grouping is Grouping.ON_DEVICE,
                "on SM120, and with blockwise scales on SM100, groups are on_device",
            )

    def _rules(self) -> Rules:
        gemm = self.gemm
        if not isinstance(gemm, CollectiveGemm):
            yield self.grouping is not Grouping.ARRAY, "the 2.x API's arrays of pointers are a ClassicGemm"
            yield gemm.a == gemm.b, "the 2.x API's grouped kernel takes A and B of one type"
            return
        yield plain_gemm_rule(gemm)
        yield self.grouping is not Grouping.PRECOMPUTED, "only the 2.x API precomputes a schedule on the host"
        yield (
            any(map(gemm.schedule.has, _PERSISTENT)) and not gemm.schedule.has("cpasync"),
            "groups need a TMA schedule that is named: pingpong or cooperative, or for one or two SMs",
        )
        yield (
            gemm.epilogue is not EpilogueSchedule.AUTO,
            "groups need an epilogue that is named: tma or nosmem",
        )
        if self.arch == 120:
            yield (
                bool(self.granularity) or gemm.schedule.has("vs16"),
                "on SM120 groups have blockwise scales, or are NVFP4",
            )
        if self.arch == 90:
            yield (
                gemm.a.bits == 16 or all(operand.k_is_contiguous for operand in gemm.operands),
                "no grouped mainloop takes A through registers, so only 16-bit operands can be transposed",
            )

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield {"grouping": Grouping.ON_DEVICE}
        yield from ({"schedule": each, "epilogue": "tma"} for each in (Schedule.PINGPONG, Schedule.ONE_SM))
        yield from GemmWrapper.alternatives(given)

    @property
    def extras(self) -> dict[str, bool]:
        return {self.grouping.value: self.grouping is not Grouping.ON_DEVICE}

    @property
    def oldest_cutlass(self) -> tuple[str, str] | None:
        if self.scales and self.epilogue is EpilogueSchedule.NO_SMEM:
            return "4.2", "the no-smem epilogue for block-scaled groups"
        if self.arch == 120:
            return "4.2", "groups on SM120 as they are today"
        return super().oldest_cutlass

    @property
    def key(self) -> GroupedGemmKey:
        return GroupedGemmKey(gemm=self.gemm.key, has_one_shape=self.grouping is Grouping.ARRAY)

    def promised_by_name(self) -> dict[str, int]:
        return super().promised_by_name() | {"grouping": [*Grouping].index(self.grouping)}

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {"grouping": self.grouping.value}
