"""The fields of a 3.x GEMM, and what follows from them."""

from dataclasses import dataclass, field
from math import inf
from typing import ClassVar, Literal

from conformance.elements import FP8, Element, bf16, f16, f32, s8, s32, tf32, u8
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.kernel import Shape
from conformance.kernels.multipliers import FP8_PAIRS, Multiplier, OpClass, same_types
from conformance.kernels.schedules import DENSE_TAGS, EpilogueSchedule, Schedule, Tags
from conformance.layouts import Layout

# CUTLASS's default: it moves FP8 sums to f32 after every four instructions.
_PROMOTION_SPAN = 128
_TMA_BITS = 128

_MULTIPLIERS = (
    Multiplier((90, 100), OpClass.TENSOR_OP, same_types(f16), (f32, f16)),
    Multiplier((90, 100), OpClass.TENSOR_OP, same_types(bf16, tf32), (f32,)),
    Multiplier((90, 100), OpClass.TENSOR_OP, same_types(f32), (f32,), narrows_to=tf32),
    Multiplier((90, 100), OpClass.TENSOR_OP, same_types(s8, u8), (s32,)),
    Multiplier((90, 100, 120), OpClass.TENSOR_OP, FP8_PAIRS, (f32,)),
)


@dataclass(frozen=True, kw_only=True)
class CollectiveFields(GemmKernel):
    """A 3.x GEMM before its rules have been checked.

    The rules read this class, and `CollectiveGemm` applies them, so neither imports the other in turn.
    """

    api: ClassVar[int] = 3
    multipliers: ClassVar[tuple[Multiplier, ...]] = _MULTIPLIERS
    schedule_tags: ClassVar[Tags] = DENSE_TAGS

    stages: int | Literal["auto"] = "auto"
    stream_k: bool = False
    cluster: Shape = (1, 1, 1)
    schedule: Schedule = Schedule.AUTO
    epilogue: EpilogueSchedule = EpilogueSchedule.AUTO
    source: Element | Literal["void"] | None = field(default=None, compare=False)
    """C's type. Left out, it is D's."""

    settled_source: Element | Literal["void"] = field(init=False, repr=False)

    def find_multiplier(self) -> Multiplier | None:
        rows = (row for row in self.multipliers if self.arch in row.archs)
        return next((row for row in rows if (self.a, self.b) in row.operands), None)

    @property
    def multiplier(self) -> Multiplier:
        found = self.find_multiplier()
        assert found, "checked on construction"
        return found

    @property
    def source_type(self) -> Element | None:
        return self.settled_source if isinstance(self.settled_source, Element) else None

    @property
    def expected_schedule(self) -> Schedule:
        """With `auto`, what the builder is known to choose. The rules and the epilogue must suit it."""
        if self.schedule is not Schedule.AUTO:
            return self.schedule
        if self.arch == 100:
            return Schedule.TWO_SM if self.cluster[0] % 2 == 0 == self.tile[0] % 128 else Schedule.ONE_SM
        if self.arch == 120:
            return Schedule.COOPERATIVE
        if any(operand.alignment * operand.element.bits < _TMA_BITS for operand in self.operands):
            return Schedule.CP_ASYNC
        return Schedule.PINGPONG if self.tile[0] == 64 else Schedule.COOPERATIVE

    @property
    def has_fine_n(self) -> bool:
        """Whether the tile's N is finer than every family of its architecture takes."""
        return self.tile[1] % {90: 16, 100: 64}.get(self.arch, 1) != 0

    @property
    def has_block_for_each_tile(self) -> bool:
        """Whether its grid grows with the problem. Blackwell's does, though its blocks steal tiles."""
        is_persistent = any(map(self.expected_schedule.has, ("pingpong", "cooperative")))
        return not (self.stream_k or (self.arch == 90 and is_persistent))

    @property
    def stores_by_tma(self) -> bool:
        is_auto = self.epilogue is EpilogueSchedule.AUTO
        return self.arch >= 100 if is_auto else self.epilogue is EpilogueSchedule.TMA

    @property
    def tma_alignments(self) -> tuple[int, int]:
        """What TMA needs of A and B, in elements."""
        return _TMA_BITS // self.a.bits, _TMA_BITS // self.b.bits

    @property
    def fp8_span(self) -> float:
        if self.a not in FP8 or self.arch > 90:
            return 0
        promoting = (Schedule.WARP_SPECIALIZED, Schedule.PINGPONG, Schedule.COOPERATIVE)
        promotes = self.expected_schedule in promoting and self.layouts.a is Layout.ROW_MAJOR
        return _PROMOTION_SPAN if promotes else inf
