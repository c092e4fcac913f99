"""The description of a walk over a matrix by CUTLASS's predicated tile iterator."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

from conformance.elements import Element, bf16, f16, f32, f64, s8, s32, u8
from conformance.kernels import grammar
from conformance.kernels.families.gemm.rules import MOST_PREDICATES
from conformance.kernels.fields import normalise_fields
from conformance.kernels.grammar import NUMBER, PAIR, TYPE, Grammar
from conformance.kernels.kernel import (
    COMPILERS,
    POWERS_OF_TWO,
    Kernel,
    Rules,
    arch_rule,
    first_broken,
    labelled,
    spell,
)
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.nearest import Fields, require
from conformance.layouts import Layout

_ELEMENTS = (f16, bf16, f32, f64, s8, u8, s32)


class Advance(StrEnum):
    """Where the next tile lies."""

    DOWN = "down"
    ACROSS = "across"


_GRAMMAR = Grammar(
    {
        **grammar.head("SM50_Device_TileIterator"),
        "the type and layout, like f32t": rf"_(?P<element>{TYPE})(?P<layout>[nt])",
        "the tile's rows and columns, like 96x16": rf"_(?P<tile>{PAIR})",
        "the threads, like threads192": rf"_threads(?P<threads>{NUMBER})",
        "the alignment, like align4": rf"_align(?P<alignment>{NUMBER})",
        "down or across": rf"_(?P<advance>{'|'.join(Advance)})",
    },
    {"vectorN": rf"_vector(?P<vector>{NUMBER})"},
)


@dataclass(frozen=True, kw_only=True)
class TileIteratorKey(FunctionalKey):
    element: Element
    layout: Layout


@dataclass(frozen=True, kw_only=True)
class TileIterator(Kernel):
    """Each block loads one strip of a matrix, tile after tile, as a GEMM's mainloop would.

    A stripmined thread map deals each tile out to the threads. Every thread writes out what it loaded and
    counts what it visited. The same code also builds as plain C++, for the `host` compiler.
    """

    family_name: ClassVar[str] = "TileIterator"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[FunctionalKey]] = TileIteratorKey
    api: ClassVar[int] = 2
    compilers: ClassVar[tuple[str, ...]] = COMPILERS

    arch: int
    element: Element
    tile: tuple[int, int]
    threads: int
    alignment: int
    """The elements of one access."""
    layout: Layout = Layout.ROW_MAJOR
    advance: Advance = Advance.DOWN
    vector: int | None = field(default=None, compare=False)
    """How many neighbouring elements go to one thread. Left out, those of one access."""

    vector_length: int = field(init=False, repr=False)

    def __post_init__(self) -> None:
        normalise_fields(self)
        object.__setattr__(self, "vector_length", self.alignment if self.vector is None else self.vector)
        require(self, first_broken(self._rules()))

    def _rules(self) -> Rules:
        yield arch_rule(self.arch)
        yield self.element in _ELEMENTS, f"a walk's type is one of {', '.join(map(str, _ELEMENTS))}"
        yield all(1 <= extent <= 256 for extent in self.tile), "a tile's extents are 1 to 256"
        yield 1 <= self.threads <= 512, "a block has 1 to 512 threads"
        vector, (lines, length) = self.vector_length, self.tile_by_line
        yield (
            {self.alignment, vector} <= {*POWERS_OF_TWO}
            and self.alignment <= vector <= 128 // self.element.bits,
            "an access is a power of two of elements, within a vector of at most 16 bytes",
        )
        yield length % vector == 0, "a tile's lines hold whole vectors"
        per_line = length // vector
        yield (
            max(per_line, self.threads) % min(per_line, self.threads) == 0,
            "the threads cover whole lines of the tile at once, or an equal share of one",
        )
        yield lines * per_line % self.threads == 0, "each thread takes as many vectors as any other"
        yield (
            lines * length <= MOST_PREDICATES * self.threads * self.alignment,
            f"a thread makes at most {MOST_PREDICATES} accesses to a tile",
        )

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield {"vector": None}
        yield from (
            {"threads": n} for n in sorted(range(32, 513, 32), key=lambda n: abs(n - given["threads"]))
        )
        yield from ({"alignment": count} for count in (8, 4, 2, 1))
        yield from ({"tile": (64, 32)}, {"element": f32}, {"arch": 50})

    @property
    def tile_by_line(self) -> tuple[int, int]:
        """How many lines of memory a tile has, and their length."""
        return self.tile if self.layout is Layout.ROW_MAJOR else (self.tile[1], self.tile[0])

    @property
    def advance_axis(self) -> int:
        return [*Advance].index(self.advance)

    @cached_property
    def name(self) -> str:
        parts = [
            f"SM{self.arch}_Device_{self.family_name}_{self.element}{self.layout}_{spell(self.tile)}",
            f"threads{self.threads}_align{self.alignment}_{self.advance}",
        ]
        return grammar.join(parts, {f"vector{self.vector_length}": self.vector_length != self.alignment})

    @classmethod
    def from_name(cls, name: str) -> Self:
        return cls(**_GRAMMAR.read(name))

    @property
    def key(self) -> TileIteratorKey:
        return TileIteratorKey(element=self.element, layout=self.layout)

    def promised_by_name(self) -> dict[str, int]:
        sizes = {"threads": self.threads, "alignment": self.alignment, "vector": self.vector_length}
        return labelled("tile", self.tile) | sizes | {"advance_axis": self.advance_axis}

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {
            "element": self.element.name,
            "layout": self.layout.value,
            "tile": spell(self.tile),
            "threads": self.threads,
            "alignment": str(self.alignment),
            "advance": self.advance.value,
        }
