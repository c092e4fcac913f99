"""The description of a CUTLASS 2.x threadblock epilogue, with no mainloop before it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar, Self

from conformance.elements import Element, f16, f32, f64, s8, s32
from conformance.kernels import grammar
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.fields import normalise_fields
from conformance.kernels.grammar import NUMBER, SHAPE, TYPE, Grammar
from conformance.kernels.kernel import POWERS_OF_TWO, Kernel, Rules, Shape, first_broken, labelled, spell
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.multipliers import OpClass
from conformance.kernels.nearest import Fields, one_axis_changed, require, required_part
from conformance.layouts import NTT, TNT

_OPERANDS = {f16: f16, f32: f16, f64: f64, s32: s8}

_GRAMMAR = Grammar(
    {
        **grammar.head("SM80_Device_Epilogue"),
        "D's type and layout, like f16t": rf"_(?P<output>{TYPE})t",
        "simt or tensorop": r"_(?P<opclass>simt|tensorop)",
        "the accumulator's type, like f32": rf"_(?P<accumulator>{TYPE})",
        "the tile, like 128x128x32": rf"_(?P<tile>{SHAPE})",
        "the warp's tile, like 64x64x32": rf"_(?P<warp_tile>{SHAPE})",
        "the alignment, like align8": rf"_align(?P<alignment>{NUMBER})",
    },
    {"compute_TYPE": rf"_compute_(?P<compute>{TYPE})"},
)


@dataclass(frozen=True, kw_only=True)
class EpilogueKey(FunctionalKey):
    output: Element
    accumulator: Element
    compute: Element


@dataclass(frozen=True, kw_only=True)
class Epilogue(Kernel):
    """D = alpha*accumulators + beta*C, row-major: the last step of a 2.x GEMM, tested alone.

    A small wrapper loads the accumulators from memory, where a GEMM would run its mainloop. Warps that divide
    K each bring a partial sum.
    """

    family_name: ClassVar[str] = "Epilogue"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[FunctionalKey]] = EpilogueKey
    api: ClassVar[int] = 2

    arch: int
    output: Element
    accumulator: Element
    tile: Shape
    alignment: int
    opclass: OpClass = OpClass.TENSOR_OP
    warps: Shape | None = field(default=None, compare=False)
    compute: Element | None = field(default=None, compare=False)

    gemm: Gemm = field(init=False, repr=False)
    """A GEMM that ends in this epilogue. Its warps say how the accumulators lie in registers."""

    def __post_init__(self) -> None:
        normalise_fields(self)
        require(self, first_broken(self._rules()))
        is_simt = self.opclass is OpClass.SIMT
        operand = f32 if is_simt and self.accumulator == f32 else _OPERANDS[self.accumulator]
        vector = 1 if is_simt or operand == f64 else 128 // operand.bits
        shared = ("arch", "output", "accumulator", "tile", "opclass", "warps", "compute")
        gemm = partial(
            Gemm,
            a=operand,
            b=operand,
            layouts=NTT if is_simt else TNT,
            alignment=(vector, vector, self.alignment),
            stages=3 if operand == f64 and not is_simt else 2,
            **{name: getattr(self, name) for name in shared},
        )
        object.__setattr__(self, "gemm", required_part(self, gemm))

    def _rules(self) -> Rules:
        yield self.arch <= 80, "threadblock epilogues have the architecture tags up to SM80"
        yield self.accumulator in _OPERANDS, "an epilogue's accumulators are f16, f32, f64 or s32"

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield from ({"warps": None}, {"compute": None})
        yield from ({"alignment": count} for count in (16, 8, 4, 2, 1))
        yield from one_axis_changed("tile", given["tile"], POWERS_OF_TWO[3:9])
        yield from ({"output": given["accumulator"]}, {"accumulator": f32}, {"arch": 80})
        yield from ({"opclass": opclass} for opclass in OpClass)

    @cached_property
    def name(self) -> str:
        gemm = self.gemm
        parts = [
            f"SM{self.arch}_Device_{self.family_name}_{self.output}t_{self.opclass}_{self.accumulator}",
            f"{spell(self.tile)}_{spell(gemm.warp_shape)}_align{self.alignment}",
        ]
        return grammar.join(
            parts, {f"compute_{gemm.compute_type}": gemm.compute_type != gemm.default_compute}
        )

    @classmethod
    def from_name(cls, name: str) -> Self:
        found = _GRAMMAR.read(name)
        found["warps"] = grammar.warps_of(found["tile"], found.pop("warp_tile"))
        return cls(**found)

    @property
    def key(self) -> EpilogueKey:
        return EpilogueKey(output=self.output, accumulator=self.accumulator, compute=self.gemm.compute_type)

    def promised_by_name(self) -> dict[str, int]:
        warps = labelled("warps", self.gemm.warp_count)
        return labelled("tile", self.tile) | warps | {"alignment": self.alignment}

    def keywords(self) -> dict[str, str | int | bool]:
        of_gemm = self.gemm.keywords()
        shared = {word: of_gemm[word] for word in ("output", "accumulator", "tile", "opclass", "warps")}
        return super().keywords() | shared | {"alignment": str(self.alignment)}
