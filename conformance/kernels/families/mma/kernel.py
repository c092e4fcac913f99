"""The description of one `arch::Mma`, and which of them exist."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import ClassVar, Self

from conformance.elements import FP8, Element, bf16, f16, f32, f64, s4, s8, s32, tf32, u4, u8
from conformance.kernels import grammar
from conformance.kernels.fields import normalise_fields
from conformance.kernels.grammar import SHAPE, TYPE, Grammar
from conformance.kernels.kernel import Kernel, Rules, Shape, first_broken, labelled, spell
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.nearest import Fields, require

# The architecture, the types that A and B can each have, the accumulators, and the shapes.
_ROWS: tuple[tuple[int, tuple[Element, ...], tuple[Element, ...], tuple[Shape, ...]], ...] = (
    (75, (f16,), (f32, f16), ((16, 8, 8),)),
    (75, (s8, u8), (s32,), ((8, 8, 16),)),
    (75, (s4, u4), (s32,), ((8, 8, 32),)),
    (80, (f16,), (f32, f16), ((16, 8, 16),)),
    (80, (bf16,), (f32,), ((16, 8, 8), (16, 8, 16))),
    (80, (tf32,), (f32,), ((16, 8, 4), (16, 8, 8))),
    (80, (f64,), (f64,), ((8, 8, 4),)),
    (80, (s8, u8), (s32,), ((16, 8, 16), (16, 8, 32))),
    (80, (s4, u4), (s32,), ((16, 8, 64),)),
    (89, tuple(FP8), (f32, f16), ((16, 8, 32),)),
    (90, (f64,), (f64,), ((16, 8, 4), (16, 8, 8), (16, 8, 16))),
)

INSTRUCTIONS: tuple[Fields, ...] = tuple(
    {"arch": arch, "a": a, "b": b, "accumulator": accumulator, "instruction": shape}
    for arch, operands, accumulators, shapes in _ROWS
    for a, b, accumulator, shape in product(operands, operands, accumulators, shapes)
)
"""The fields of every `Mma` that exists."""

_BY_WEIGHT = ("a", "b", "accumulator", "instruction", "arch")

_GRAMMAR = Grammar(
    {
        **grammar.head("SM80_Device_Mma"),
        "A's type, like f16": rf"_(?P<a>{TYPE})",
        "B's type, like f16": rf"_(?P<b>{TYPE})",
        "the accumulator's type, like f32": rf"_(?P<accumulator>{TYPE})",
        "the instruction, like inst16x8x16": rf"_inst(?P<instruction>{SHAPE})",
    },
    {},
)


@dataclass(frozen=True, kw_only=True)
class MmaKey(FunctionalKey):
    a: Element
    b: Element
    accumulator: Element
    instruction: Shape


@dataclass(frozen=True, kw_only=True)
class Mma(Kernel):
    """D = A*B + C by one instruction of one warp, through CUTLASS's wrapper of it.

    Each lane reads its fragments straight from memory. So this reaches the instructions that no mainloop can
    feed, and those that only users' own kernels call.
    """

    family_name: ClassVar[str] = "Mma"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[FunctionalKey]] = MmaKey
    api: ClassVar[int] = 2

    arch: int
    a: Element
    b: Element
    accumulator: Element
    instruction: Shape

    def __post_init__(self) -> None:
        normalise_fields(self)
        require(self, first_broken(self._rules()))

    def _rules(self) -> Rules:
        rows = list(INSTRUCTIONS)
        for names, rule in (
            (("a", "b"), "no instruction multiplies these types of A and B"),
            (("accumulator",), "these operands do not accumulate in this type"),
            (("instruction",), "these operands have no such instruction"),
            (("arch",), "an instruction has the tag of the architecture that brought it"),
        ):
            rows = [row for row in rows if all(row[name] == getattr(self, name) for name in names)]
            yield bool(rows), rule

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield from sorted(INSTRUCTIONS, key=lambda row: [row[name] != given[name] for name in _BY_WEIGHT])

    @cached_property
    def name(self) -> str:
        return f"SM{self.arch}_Device_Mma_{self.a}_{self.b}_{self.accumulator}_inst{spell(self.instruction)}"

    @classmethod
    def from_name(cls, name: str) -> Self:
        return cls(**_GRAMMAR.read(name))

    @property
    def key(self) -> MmaKey:
        return MmaKey(a=self.a, b=self.b, accumulator=self.accumulator, instruction=self.instruction)

    def promised_by_name(self) -> dict[str, int]:
        return labelled("instruction", self.instruction) | {"arch": self.arch}

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {role: getattr(self, role).name for role in ("a", "b", "accumulator")}
