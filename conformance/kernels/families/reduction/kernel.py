"""The description of CUTLASS's split-K reduction kernel."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

from conformance.elements import Element, bf16, f16, f32, f64, s8, s32, u8
from conformance.kernels import grammar
from conformance.kernels.families.gemm.rules import compute_rule
from conformance.kernels.fields import normalise_fields
from conformance.kernels.grammar import NUMBER, PAIR, TYPE, Grammar
from conformance.kernels.kernel import POWERS_OF_TWO, Kernel, Rules, arch_rule, first_broken, labelled, spell
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.nearest import Fields, require

_NARROWER = {f16: (f16,), f32: (f32, f16, bf16), f64: (f64, f32), s32: (s32, s8, u8)}
_MOST_THREADS = 1024

_GRAMMAR = Grammar(
    {
        **grammar.head("SM50_Device_Reduction"),
        "the workspace's type and layout, like f32t": rf"_(?P<workspace>{TYPE})t",
        "D's type and layout, like f16t": rf"_(?P<output>{TYPE})t",
        "the accumulator's type, like f32": rf"_(?P<accumulator>{TYPE})",
        "the tile, like 4x128": rf"_(?P<tile>{PAIR})",
        "the partitions loaded at once, like partitions4": rf"_partitions(?P<partitions>{NUMBER})",
        "the alignment, like align4": rf"_align(?P<alignment>{NUMBER})",
    },
    {"compute_TYPE": rf"_compute_(?P<compute>{TYPE})"},
)


@dataclass(frozen=True, kw_only=True)
class ReductionKey(FunctionalKey):
    workspace: Element
    output: Element
    accumulator: Element
    compute: Element


@dataclass(frozen=True, kw_only=True)
class Reduction(Kernel):
    """D = alpha*(the sum of the workspace's partitions) + beta*C. Every matrix is row-major.

    It is the second launch of a parallel split-K, tested alone and with any number of partitions.
    """

    family_name: ClassVar[str] = "Reduction"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[FunctionalKey]] = ReductionKey
    api: ClassVar[int] = 2

    arch: int
    workspace: Element
    output: Element
    accumulator: Element
    alignment: int
    tile: tuple[int, int] = (4, 128)
    partitions: int = 4
    """How many a thread loads before it adds them. A problem has any number."""
    compute: Element | None = field(default=None, compare=False)

    compute_type: Element = field(init=False, repr=False)

    def __post_init__(self) -> None:
        normalise_fields(self)
        object.__setattr__(self, "compute_type", self.compute or self.accumulator)
        require(self, first_broken(self._rules()))

    def _rules(self) -> Rules:
        yield arch_rule(self.arch)
        yield self.accumulator in _NARROWER, "a reduction accumulates in f16, f32, f64 or s32"
        yield (
            {self.workspace, self.output} <= {*_NARROWER[self.accumulator]},
            "the workspace and D have the accumulator's type or a narrower one of the same kind",
        )
        yield compute_rule(self.compute_type, self.accumulator, self.accumulator, self.output)
        yield (
            self.alignment in POWERS_OF_TWO[:5] and self.alignment * self.accumulator.bits <= 512,
            "an access holds 1, 2, 4, 8 or 16 elements, and at most 64 bytes of accumulators",
        )
        rows, columns = self.tile
        yield rows > 0 < columns and columns % self.alignment == 0, "a tile's rows hold whole accesses"
        yield rows * columns <= _MOST_THREADS * self.alignment, f"a tile has at most {_MOST_THREADS} accesses"
        yield 1 <= self.partitions <= 16, "a thread loads 1 to 16 partitions at once"

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield from ({"compute": None}, {"partitions": 4}, {"tile": (4, 128)}, {"arch": 50})
        yield from ({"alignment": count} for count in (8, 4, 1))
        yield from ({"accumulator": element} for element in _NARROWER)
        yield from ({role: given["accumulator"]} for role in ("workspace", "output"))

    @cached_property
    def name(self) -> str:
        parts = [
            f"SM{self.arch}_Device_{self.family_name}_{self.workspace}t_{self.output}t_{self.accumulator}",
            f"{spell(self.tile)}_partitions{self.partitions}_align{self.alignment}",
        ]
        return grammar.join(parts, {f"compute_{self.compute_type}": self.compute_type != self.accumulator})

    @classmethod
    def from_name(cls, name: str) -> Self:
        return cls(**_GRAMMAR.read(name))

    @property
    def key(self) -> ReductionKey:
        return ReductionKey(
            workspace=self.workspace,
            output=self.output,
            accumulator=self.accumulator,
            compute=self.compute_type,
        )

    def promised_by_name(self) -> dict[str, int]:
        return labelled("tile", self.tile) | {"partitions": self.partitions, "alignment": self.alignment}

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {
            **{role: getattr(self, role).name for role in ("workspace", "output", "accumulator")},
            "tile": spell(self.tile),
            "partitions": self.partitions,
            "alignment": str(self.alignment),
        }
