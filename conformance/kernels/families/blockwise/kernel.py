"""The description of the FP8 GEMM with f32 scales for blocks of A and B."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import lcm
from pathlib import Path
from typing import ClassVar

from conformance.arch import WARP_SIZE
from conformance.elements import Element, f32
from conformance.kernels import gemm_names
from conformance.kernels.families.collective import rules as collective_rules
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.gemm_base import Scaling
from conformance.kernels.gemm_keys import GemmKey
from conformance.kernels.grammar import SHAPE, Grammar
from conformance.kernels.kernel import Rules, Shape, labelled, spell
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.multipliers import FP8_PAIRS, Multiplier, OpClass
from conformance.kernels.nearest import Fields, one_axis_changed
from conformance.kernels.schedules import BLOCKWISE_TAGS, Schedule, Tags

# From this many scales in a tile, CUTLASS loads them by TMA, which takes them four at a time.
_TMA_SCALES = 32

BLOCKWISE_EXTRAS = {
    "scaleMxNxK": rf"_scale(?P<granularity>{SHAPE})",
    "scales_along_k": r"_(?P<scales_along_k>scales_along_k)",
}


@dataclass(frozen=True, kw_only=True)
class BlockwiseGemmKey(GemmKey):
    scale: Element
    granularity: tuple[int, int, int]
    scales_along_k: bool = False


@dataclass(frozen=True, kw_only=True)
class BlockwiseGemm(CollectiveGemm):
    """D = activation(alpha*(SFA*A)*(SFB*B) + beta*C), with A and B in FP8.

    SFA and SFB hold one f32 scale for each block of A and of B. The mainloop applies them as it moves each
    tile's sums from the tensor cores to f32.
    """

    family_name: ClassVar[str] = "BlockwiseGemm"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[FunctionalKey]] = BlockwiseGemmKey
    multipliers: ClassVar[tuple[Multiplier, ...]] = (
        Multiplier((90, 100, 120), OpClass.TENSOR_OP, FP8_PAIRS, (f32,)),
    )
    schedule_tags: ClassVar[Tags] = BLOCKWISE_TAGS
    grammar: ClassVar[Grammar] = gemm_names.grammar_with(BLOCKWISE_EXTRAS)

    schedule: Schedule = Schedule.COOPERATIVE
    granularity: Shape = (1, 128, 128)
    """How far one scale reaches along M, N and K."""
    scales_along_k: bool = False
    """Whether neighbouring scales in memory run along K, and not along M and N."""

    takes_whole_tiles_of_k: ClassVar[bool] = False
    """Before CUTLASS 4.2, `can_implement` says that K must be a multiple of the tile's."""

    def _rules(self) -> Rules:
        yield from collective_rules.type_rules(self)
        yield (
            all(operand.k_is_contiguous for operand in self.operands),
            "blockwise scales need row-major A and column-major B",
        )
        yield self.stages == "auto", "the blockwise builder chooses the stages itself"
        yield from collective_rules.output_rules(self)
        yield from collective_rules.pipeline_rules(self)
        yield collective_rules.plain_gemm_rule(self)
        yield self.granularity[2] == self.tile[2] >= 128, "a scale spans the tile's K, which is 128 or 256"
        for extent, reach in zip(self.tile[:2], self.granularity[:2], strict=True):
            yield reach > 0 and extent % reach == 0, "a scale's block divides the tile"
        if self.arch == 100:
            rows = self.tile[0] // (1 + self.schedule.has("2sm"))
            yield (
                self.granularity[0] <= rows == 128,
                "each SM takes 128 rows of a tile, and a scale spans no more",
            )
            yield not self.stream_k, "on SM100 a blockwise kernel has no stream-K"
        # A wider one nests the scales' fragment otherwise than the accumulators'.
        yield (
            self.granularity[1] in (1, 2, 4, 8, self.tile[1]),
            "along N a scale spans the tile, or at most 8",
        )

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield from one_axis_changed("granularity", given["granularity"], (1, 64, 128, 256))
        yield from collective_rules.alternatives(given)

    def _scale_extras(self) -> Iterator[str]:
        yield f"scale{spell(self.granularity)}"
        if self.scales_along_k:
            yield "scales_along_k"

    @property
    def oldest_cutlass(self) -> tuple[str, str]:
        if self.arch > 90:
            return "4.2", "blockwise scales on Blackwell as they are today"
        if self.scales_along_k:
            return "4.2", "blockwise scales that run along K"
        if self.schedule.has("pingpong"):
            return "3.9.1", "blockwise scales in a pingpong kernel"
        return "3.9", "blockwise scales with layouts of their own"

    @property
    def scaling(self) -> Scaling:
        return Scaling(f32, self.granularity)

    @property
    def fp8_span(self) -> float:
        return self.granularity[2] if self.arch == 90 else 0

    @property
    def has_several_scales_along_n(self) -> bool:
        return self.granularity[1] < self.tile[1]

    @property
    def has_scales_out_of_reach(self) -> bool:
        """On SM90, thread i loads for lines i, i + 32 and so on, and only if the tile has over i scales."""
        sides = zip(self.tile[:2], self.granularity, strict=False)
        return any(
            reach < extent and extent // reach <= WARP_SIZE - reach and reach > 1 for extent, reach in sides
        )

    @property
    def has_scales_in_a_ragged_round(self) -> bool:
        """Whether those threads load B's scales in several rounds, and the last passes the tile's end."""
        columns, has_threads_load = self.tile[1], self.scale_alignments[1] == 1
        return (
            has_threads_load
            and self.has_several_scales_along_n
            and columns % WARP_SIZE > 0 < columns // WARP_SIZE
        )

    @cached_property
    def each_along_k(self) -> tuple[bool, bool]:
        """`scales_along_k` for A and for B. They differ only in a user's type."""
        return self.scales_along_k, self.scales_along_k

    @property
    def scale_alignments(self) -> tuple[int, int]:
        """The alignments of the scales of A and of B, counted in scales."""
        if self.arch > 90:
            # SM100's 32 loading threads each take a share of a tile's scales in one access.
            in_vectors = self.arch == 100 and not self.scales_along_k
            a, b = (
                min(4, max(1, size // reach // 32))
                for size, reach in zip((128, self.tile[1]), self.granularity, strict=False)
            )
            return (a, b) if in_vectors else (1, 1)
        many_m, many_n = (self.tile[axis] // self.granularity[axis] >= _TMA_SCALES for axis in (0, 1))
        uses_tma = many_m != many_n and not self.scales_along_k
        return 4 if uses_tma and many_m else 1, 4 if uses_tma and many_n else 1

    @property
    def extent_steps(self) -> Shape:
        *steps, k = super().extent_steps
        m, n = (
            lcm(step, alignment * reach) if alignment > 1 or self.arch == 120 else step
            for step, alignment, reach in zip(steps, self.scale_alignments, self.granularity, strict=False)
        )
        return m, n, self.tile[2] if self.arch == 120 or self.takes_whole_tiles_of_k else k

    @property
    def key(self) -> BlockwiseGemmKey:
        return BlockwiseGemmKey(
            **vars(super().key), scale=f32, granularity=self.granularity, scales_along_k=self.scales_along_k
        )

    def promised_by_name(self) -> dict[str, int]:
        return (
            super().promised_by_name()
            | labelled("scale", self.granularity)
            | {"scales_along_k": self.scales_along_k}
        )

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {"granularity": spell(self.granularity)}
