"""The description of one of CUTLASS's numeric converters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

from conformance.arch import SHARED_BYTES, Target
from conformance.elements import Element, e2m1, f16, f32, s2, s8, u2, ue8m0
from conformance.kernels import grammar
from conformance.kernels.families.conversion import rules
from conformance.kernels.families.conversion.rules import FP6, Variant
from conformance.kernels.fields import normalise_fields
from conformance.kernels.grammar import NUMBER, TYPE, Grammar
from conformance.kernels.kernel import COMPILERS, Kernel, Rules, arch_rule, first_broken
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.nearest import Fields, require
from conformance.reference.families.conversion import FORMATS, IntegerFormat, Rounding

_OLDEST_ARCH = min(SHARED_BYTES)
_BLACKWELL = 100
_TWO_BITS = {each.name: each for each in (s2, u2)}
_NUMBERS = {element: number for number, element in enumerate(FORMATS)}

_GRAMMAR = Grammar(
    {
        **grammar.head("SM50_Device_Conversion"),
        "the source's type, like f32": rf"_(?P<source>{TYPE})",
        "the target's type, like to_f16": rf"_to_(?P<target>{TYPE})",
        f"the rounding style, one of {', '.join(Rounding)}": rf"_(?P<rounding>{'|'.join(Rounding)})",
    },
    {"arrayN": rf"_array(?P<width>{NUMBER})", "clamp, fast": "_(?P<variant>clamp|fast)"},
)


def _in_a_byte(element: Element) -> str:
    """The type of which CUTLASS makes its arrays of FP6."""
    return f"cutlass::detail::float_{element}_unpack8bits_t"


@dataclass(frozen=True, kw_only=True)
class ConversionKey(FunctionalKey):
    source: Element
    target: Element
    rounding: Rounding
    variant: Variant = Variant.PLAIN


@dataclass(frozen=True, kw_only=True)
class Conversion(Kernel):
    """Each thread passes one scalar or one array through a converter, and writes out the result's bits.

    The C++ is the same for every `arch`, but CUTLASS chooses instructions by the target that it is built for.
    """

    family_name: ClassVar[str] = "Conversion"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[FunctionalKey]] = ConversionKey
    api: ClassVar[int] = 2
    compilers: ClassVar[tuple[str, ...]] = COMPILERS
    type_numbers: ClassVar[dict[str, int]] = {
        **{element.cpp: number for element, number in _NUMBERS.items()},
        **{_in_a_byte(element): _NUMBERS[element] for element in FP6},
    }
    """How the facts tell each C++ type."""

    arch: int
    source: Element
    target: Element
    rounding: Rounding = Rounding.NEAREST
    width: int | None = None
    """The elements of an array. Left out, the converter is for scalars."""
    variant: Variant = Variant.PLAIN

    def __post_init__(self) -> None:
        for name in ("source", "target"):
            given = getattr(self, name)
            object.__setattr__(self, name, _TWO_BITS.get(str(given).lower(), given))
        normalise_fields(self)
        require(self, first_broken(self._rules()))
        # The host's code knows no architecture, so only the oldest one has a case for it.
        is_plain_cxx = rules.is_plain_cxx(self.source, self.target, self.width, self.variant)
        if not (is_plain_cxx and self.arch == _OLDEST_ARCH):
            object.__setattr__(self, "compilers", Kernel.compilers)

    def _rules(self) -> Rules:
        yield arch_rule(self.arch)
        yield from rules.type_rules(self.source, self.target)
        yield from rules.rounding_rules(self.source, self.target, self.rounding)
        yield from rules.variant_rules(self.source, self.target, self.rounding, self.width, self.variant)
        if self.width is not None:
            yield from rules.array_rules(self.source, self.target, self.width)

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield from ({"rounding": Rounding.NEAREST}, {"width": 8}, {"width": None}, {"variant": Variant.PLAIN})
        yield from ({"source": f32}, {"target": f16}, {"target": s8}, {"arch": _OLDEST_ARCH})

    def builds_for(self, target: Target) -> bool:
        # Blackwell's instructions and their emulation have different faults, so a name must say which it has.
        if self.target in (ue8m0, e2m1, *FP6) and self.arch < _BLACKWELL <= target.capability:
            return False
        return super().builds_for(target)

    @property
    def build_effort(self) -> int:
        """Nearly all of a batch's time goes into its start."""
        return 0

    @property
    def is_array(self) -> bool:
        return self.width is not None

    @property
    def lanes(self) -> int:
        return self.width or 1

    @property
    def has_odd_lanes(self) -> bool:
        """Whether the scalar converter takes an element, in a converter that packs pairs."""
        return self.lanes % 2 == 1

    def cpp_of(self, element: Element) -> str:
        return _in_a_byte(element) if self.is_array and element in FP6 else element.cpp

    @property
    def unspecified_bits(self) -> tuple[int, int, int]:
        """The target's unused bits, those of its magnitude, and the greatest magnitude that is no NaN."""
        to = FORMATS[self.target]
        if isinstance(to, IntegerFormat):
            return 0, 0, 0
        return (1 << to.unused_bits) - 1, to.magnitude_mask, to.last_number

    @cached_property
    def name(self) -> str:
        head = f"SM{self.arch}_Device_{self.family_name}_{self.source}_to_{self.target}_{self.rounding}"
        extras = {f"array{self.width}": self.is_array, self.variant.value: self.variant is not Variant.PLAIN}
        return grammar.join([head], extras)

    @classmethod
    def from_name(cls, name: str) -> Self:
        return cls(**_GRAMMAR.read(name))

    @property
    def key(self) -> ConversionKey:
        return ConversionKey(
            source=self.source, target=self.target, rounding=self.rounding, variant=self.variant
        )

    def promised_by_name(self) -> dict[str, int]:
        return {
            "source_type": _NUMBERS[self.source],
            "target_type": _NUMBERS[self.target],
            # CUTLASS's first style is the indeterminate one.
            "rounding": 1 + [*Rounding].index(self.rounding),
            "variant": [*Variant].index(self.variant),
            "width": self.width or 0,
        }

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {
            "source": self.source.name,
            "target": self.target.name,
            "rounding": self.rounding.value,
            "width": self.width or 0,
            "variant": self.variant.value,
        }
