"""The description of a CUTLASS 3.x GEMM, whose mainloop and epilogue come from the collective builders."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import ClassVar, Literal

from conformance.arch import Target
from conformance.elements import FP8, Element
from conformance.kernels import collective_rules
from conformance.kernels.fields import normalise_fields
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.kernel import Rules, Shape, first_broken, labelled
from conformance.kernels.multipliers import COLLECTIVE_MULTIPLIERS, Multiplier
from conformance.kernels.nearest import require
from conformance.kernels.schedules import DENSE_TAGS, EpilogueSchedule, Schedule, Tags
from conformance.layouts import Layout

# CUTLASS's default: it moves FP8 sums to f32 after every four instructions.
_PROMOTION_SPAN = 128
_TMA_BITS = 128


@dataclass(frozen=True, kw_only=True)
class CollectiveGemm(GemmKernel):
    """D = activation(alpha*A*B + beta*C) on Hopper's and Blackwell's tensor cores."""

    family: ClassVar[str] = "Gemm"
    template: ClassVar[str] = "collective.cu.j2"
    api: ClassVar[int] = 3
    multipliers: ClassVar[tuple[Multiplier, ...]] = COLLECTIVE_MULTIPLIERS
    schedule_tags: ClassVar[Tags] = DENSE_TAGS

    stages: int | Literal["auto"] = "auto"
    cluster: Shape = (1, 1, 1)
    schedule: Schedule = Schedule.AUTO
    epilogue: EpilogueSchedule = EpilogueSchedule.AUTO
    source: Element | Literal["void"] | None = field(default=None, compare=False)
    """C's type. Left out, it is D's."""

    settled_source: Element | Literal["void"] = field(init=False, repr=False)

    alternatives = staticmethod(collective_rules.alternatives)

    def __post_init__(self) -> None:
        normalise_fields(self)
        object.__setattr__(self, "compute_type", self.compute or self.default_compute)
        object.__setattr__(self, "settled_source", self.source or self.output)
        require(self, first_broken(self._rules()))

    def _rules(self) -> Rules:
        return collective_rules.rules(self)

    @classmethod
    def describes(cls, name: str) -> bool:
        """As in CUTLASS's Python, SM90's SIMT and f64 kernels stay with the 2.x API."""
        is_recent = re.match(r"sm(9\d|\d{3})_", name, re.IGNORECASE)
        return bool(is_recent) and not re.search(r"_simt_|_tensorop_f64_", name, re.IGNORECASE)

    @property
    def extras(self) -> dict[str, bool]:
        return {
            self.schedule.value: self.schedule is not Schedule.AUTO,
            f"epi_{self.epilogue}": self.epilogue is not EpilogueSchedule.AUTO,
            **dict.fromkeys(self._scale_extras(), True),
            f"c_{self.settled_source}": self.settled_source != self.output,
            f"compute_{self.compute_type}": self.compute_type != self.default_compute,
        }

    def _scale_extras(self) -> Iterator[str]:
        yield from ()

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
        if any(operand.alignment * operand.element.bits < _TMA_BITS for operand in self.operands):
            return Schedule.CP_ASYNC
        return Schedule.PINGPONG if self.tile[0] == 64 else Schedule.COOPERATIVE

    @property
    def build_weight(self) -> int:
        # Each of these takes about 3 GB alone.
        has_large_tma_epilogue = self.stores_by_tma and self.tile[0] * self.tile[1] > 64 * 64
        if self.scaling or self.arch >= 100 or has_large_tma_epilogue:
            return super().build_weight
        return 12 if self.a.bits == 32 else 6 if self.stores_by_tma else 4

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

    def claims(self) -> dict[str, int]:
        claims: dict[str, int] = {
            **labelled("tile", self.tile),
            **labelled("cluster", self.cluster),
            "stream_k": self.stream_k,
        }
        if self.stages != "auto":
            claims["stages"] = self.stages
        if self.schedule is not Schedule.AUTO:
            claims |= self.schedule.traits
        if self.epilogue is not EpilogueSchedule.AUTO:
            claims["epi_tma"] = self.epilogue is EpilogueSchedule.TMA
        return claims

    def choices(self, facts: Mapping[str, int]) -> dict[str, str | int]:
        built = (s for s in self._schedules_for_its_types() if s.traits.items() <= facts.items())
        return {
            "stages": facts["stages"],
            "schedule": str(next(built, "unknown")),
            "epilogue_schedule": str(EpilogueSchedule.TMA if facts["epi_tma"] else EpilogueSchedule.NO_SMEM),
        }

    def _schedules_for_its_types(self) -> list[Schedule]:
        return [schedule for schedule in self.schedule_tags[self.arch] if schedule is not Schedule.AUTO]

    def builds_for(self, target: Target) -> bool:
        """Its instructions belong to one generation, and later ones lack them."""
        return bool(target.suffix) and target.capability // 10 == self.arch // 10

    def lacks_on(self, target: Target) -> str | None:
        is_whole_sm100 = target.suffix == "a" and target.capability in (100, 101)
        needs_it = self.arch == 100 and self.a.is_integer
        return "tensor cores for 8-bit integers" if needs_it and not is_whole_sm100 else None

    @property
    def first_cutlass(self) -> tuple[str, str] | None:
        return ("3.9", "kernels for SM120") if self.arch == 120 else None

    @property
    def builder_header(self) -> tuple[str, str] | None:
        builder = "sm90_gmma_builder.inl" if self.arch == 90 else "sm100_umma_builder.inl"
        return "cutlass/gemm/collective/collective_builder.hpp", builder

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {
            "schedule": self.schedule.value,
            "epilogue": self.epilogue.value,
            "source": str(self.settled_source),
        }
