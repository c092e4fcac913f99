"""The description of a CUTLASS 3.x GEMM, whose mainloop and epilogue come from the collective builders."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from conformance.arch import Target
from conformance.kernels import gemm_names
from conformance.kernels.families.collective import rules
from conformance.kernels.families.collective.fields import CollectiveFields
from conformance.kernels.fields import normalise_fields
from conformance.kernels.kernel import Rules, first_broken, labelled
from conformance.kernels.nearest import require
from conformance.kernels.schedules import EpilogueSchedule, Schedule


def builder_of(arch: int) -> tuple[str, str]:
    """The header of the mainloops' builders, and its part for that architecture."""
    builder = {90: "sm90_gmma_builder.inl", 100: "sm100_umma_builder.inl", 120: "sm120_mma_builder.inl"}
    return "cutlass/gemm/collective/collective_builder.hpp", builder[arch]


@dataclass(frozen=True, kw_only=True)
class CollectiveGemm(CollectiveFields):
    """D = activation(alpha*A*B + beta*C) on Hopper's and Blackwell's tensor cores.

    The stages and both schedules may be `auto`. CUTLASS's builders then choose, and JUnit records their
    choice. docs/hopper-and-blackwell.md has the fields.
    """

    family_name: ClassVar[str] = "Gemm"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")

    alternatives = staticmethod(rules.alternatives)

    def __post_init__(self) -> None:
        normalise_fields(self)
        object.__setattr__(self, "compute_type", self.compute or self.default_compute)
        object.__setattr__(self, "settled_source", self.source or self.output)
        require(self, first_broken(self._rules()))

    def _rules(self) -> Rules:
        return rules.dense_rules(self)

    @classmethod
    def reads_name(cls, name: str) -> bool:
        return gemm_names.is_for_3x(name)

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

    @property
    def build_weight(self) -> int:
        # Each of these takes about 3 GB alone.
        has_large_tma_epilogue = self.stores_by_tma and self.tile[0] * self.tile[1] > 64 * 64
        if self.scaling or self.arch >= 100 or has_large_tma_epilogue:
            return super().build_weight
        return 12 if self.a.bits == 32 else 6 if self.stores_by_tma else 4

    def promised_by_name(self) -> dict[str, int]:
        promised: dict[str, int] = {
            **labelled("tile", self.tile),
            **labelled("cluster", self.cluster),
            "stream_k": self.stream_k,
        }
        if self.stages != "auto":
            promised["stages"] = self.stages
        if self.schedule is not Schedule.AUTO:
            promised |= self.schedule.traits
        if self.epilogue is not EpilogueSchedule.AUTO:
            promised["epi_tma"] = self.epilogue is EpilogueSchedule.TMA
        return promised

    def chosen_by_cutlass(self, read_from_binary: Mapping[str, int]) -> dict[str, str | int]:
        built = (s for s in self._schedules_for_its_types() if s.traits.items() <= read_from_binary.items())
        return {
            "stages": read_from_binary["stages"],
            "schedule": str(next(built, "unknown")),
            "epilogue_schedule": str(
                EpilogueSchedule.TMA if read_from_binary["epi_tma"] else EpilogueSchedule.NO_SMEM
            ),
        }

    def _schedules_for_its_types(self) -> list[Schedule]:
        return [schedule for schedule in self.schedule_tags[self.arch] if schedule is not Schedule.AUTO]

    def builds_for(self, target: Target) -> bool:
        """Whether it can be built for a target. Its instructions belong to one generation alone."""
        return bool(target.suffix) and target.capability // 10 == self.arch // 10

    def missing_from(self, target: Target) -> str | None:
        is_whole_sm100 = target.suffix == "a" and target.capability in (100, 101)
        needs_it = self.arch == 100 and self.a.is_integer
        return "tensor cores for 8-bit integers" if needs_it and not is_whole_sm100 else None

    @property
    def oldest_cutlass(self) -> tuple[str, str] | None:
        if self.arch == 90 and self.has_fine_n and self.stores_by_tma:
            return "4.0", "the TMA epilogue for a tile's N that is no multiple of 16"
        return ("3.9", "kernels for SM120") if self.arch == 120 else None

    @property
    def header_that_nvrtc_may_lack(self) -> tuple[str, str] | None:
        return builder_of(self.arch)

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {
            "schedule": self.schedule.value,
            "epilogue": self.epilogue.value,
            "source": str(self.settled_source),
        }
