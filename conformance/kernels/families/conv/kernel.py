"""The description of a CUTLASS 2.x implicit-GEMM convolution."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar, Self

from conformance.kernels.families.conv import names, rules
from conformance.kernels.families.conv.fields import ConvFields, IteratorAlgorithm
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.fields import normalise_fields
from conformance.kernels.gemm_keys import ProductKey
from conformance.kernels.kernel import first_broken, labelled
from conformance.kernels.keys import Preference
from conformance.kernels.nearest import require, required_part
from conformance.reference.families.conv import Operator

_SHARED_WITH_GEMM = (
    *("arch", "a", "b", "output", "accumulator", "compute", "opclass", "math", "activation"),
    *("tile", "warps", "instruction", "stages", "swizzle"),
)


@dataclass(frozen=True, kw_only=True)
class ConvKey(ProductKey):
    """The channels of every tensor are contiguous, so the kind gives the layouts."""

    operator: Operator


class Conv2dKey(ConvKey):
    pass


class Conv3dKey(ConvKey):
    pass


@dataclass(frozen=True, order=True)
class ConvPreference(Preference):
    capability: int
    iterator: int
    """CUTLASS's number for the algorithm, which grows as the algorithm specialises."""


@dataclass(frozen=True, kw_only=True)
class Conv(ConvFields):
    """D = activation(alpha*operator(A, B) + beta*C), where the channels of every tensor are contiguous.

    The operator is the forward pass or one of its two gradients. CUTLASS computes each as a GEMM whose
    iterators gather the operands, so the rules of `Gemm` hold too. `alignment`, `warps`, `instruction` and
    `compute` follow from the other fields when left out. docs/convolution.md has the fields.
    """

    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[ConvKey]]

    alternatives = staticmethod(rules.alternatives)

    def __post_init__(self) -> None:
        normalise_fields(self)
        require(self, first_broken(rules.option_rules(self)))
        gemm = partial(
            Gemm,
            layouts=self.operator.layouts,
            alignment=self.alignment or self.default_alignment,
            **{name: getattr(self, name) for name in _SHARED_WITH_GEMM},
        )
        object.__setattr__(self, "gemm", required_part(self, gemm))
        require(self, first_broken(rules.shape_rules(self)))

    @cached_property
    def name(self) -> str:
        return names.format_name(self)

    @classmethod
    def reads_name(cls, name: str) -> bool:
        return not names.is_for_3x(name)

    @classmethod
    def from_name(cls, name: str) -> Self:
        return cls(**names.parse_fields(name, cls.layout))

    @property
    def key(self) -> ConvKey:
        return self.key_type(operator=self.operator, **self.gemm.product_key_fields)

    @property
    def preference(self) -> ConvPreference:
        return ConvPreference(self.arch, self.expected_iterator.number)

    def promised_by_name(self) -> dict[str, int]:
        gemm = self.gemm
        promised = {
            **labelled("tile", gemm.tile),
            **labelled("warps", gemm.warp_count),
            **labelled("alignment", gemm.alignment, "abc"),
            "instruction_k": gemm.instruction_shape[2],
            "stages": self.stages,
            "rank": self.rank,
            "operator": [*Operator].index(self.operator),
        }
        if self.iterator is not IteratorAlgorithm.AUTO:
            promised["iterator"] = self.iterator.number
        if self.operator is Operator.DGRAD:
            promised["strided"] = self.strided
        return promised

    def chosen_by_cutlass(self, read_from_binary: Mapping[str, int]) -> dict[str, str | int]:
        return {"iterator": [*IteratorAlgorithm][read_from_binary["iterator"]].value}

    def keywords(self) -> dict[str, str | int | bool]:
        absent = ("layouts", "cluster", "stream_k")
        return {word: value for word, value in self.gemm.keywords().items() if word not in absent} | {
            "family": self.family_name,
            "operator": self.operator.value,
            "iterator": self.iterator.value,
            "strided": self.strided,
            "split_k": self.split_k.value,
            "slices": self.slices,
        }


class Conv2d(Conv):
    family_name = "Conv2d"
    rank = 2
    layout = "nhwc"
    key_type = Conv2dKey


class Conv3d(Conv):
    family_name = "Conv3d"
    rank = 3
    layout = "ndhwc"
    key_type = Conv3dKey
