"""The description of a CUTLASS 3.x convolution."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar, Literal, Self

from conformance.activations import Activation
from conformance.arch import Target
from conformance.elements import Element
from conformance.kernels import grammar
from conformance.kernels.families.collective import rules as collective_rules
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.conv.kernel import Conv2dKey, Conv3dKey, ConvKey, ConvPreference
from conformance.kernels.families.conv.names import is_for_3x, one_of, tensor_parts
from conformance.kernels.fields import normalise_fields
from conformance.kernels.grammar import NUMBER, SHAPE, TYPE, Grammar
from conformance.kernels.kernel import Kernel, Rules, Shape, first_broken, labelled, spell
from conformance.kernels.nearest import Fields, require, required_part
from conformance.kernels.schedules import EpilogueSchedule, Schedule
from conformance.reference.families.conv import Operator

SHARED_WITH_GEMM = (
    "arch",
    "a",
    "b",
    "output",
    "accumulator",
    "compute",
    "activation",
    "tile",
    "cluster",
    "stages",
)


@dataclass(frozen=True, kw_only=True)
class CollectiveConv(Kernel):
    """D = activation(alpha*operator(A, B) + beta*C) on Hopper, where every tensor's channels are contiguous.

    It is the warp-specialized GEMM with another mainloop, so the rules of `CollectiveGemm` hold too.
    docs/convolution.md has the fields.
    """

    api: ClassVar[int] = 3
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    key_type: ClassVar[type[ConvKey]]
    # CuTe marks a function that shapes the kernel's parameters as the host's, which NVRTC refuses.
    compilers: ClassVar[tuple[str, ...]] = ("nvcc",)
    rank: ClassVar[int]
    layout: ClassVar[str]

    arch: int
    operator: Operator
    a: Element
    b: Element
    output: Element
    accumulator: Element
    tile: Shape
    cluster: Shape = (1, 1, 1)
    stages: int | Literal["auto"] = "auto"
    activation: Activation = Activation.IDENTITY
    compute: Element | None = field(default=None, compare=False)

    gemm: CollectiveGemm = field(init=False, repr=False)

    def __post_init__(self) -> None:
        normalise_fields(self)
        require(self, first_broken(self._rules()))
        gemm = partial(
            CollectiveGemm,
            layouts=self.operator.layouts,
            alignment=(128 // self.a.bits, 128 // self.b.bits, 128 // self.output.bits),
            schedule=Schedule.WARP_SPECIALIZED,
            # TMA cannot store a filter's tile, whose columns run through channels and taps.
            epilogue=EpilogueSchedule.NO_SMEM if self.operator is Operator.WGRAD else EpilogueSchedule.TMA,
            **{name: getattr(self, name) for name in SHARED_WITH_GEMM},
        )
        object.__setattr__(self, "gemm", required_part(self, gemm))

    def _rules(self) -> Rules:
        yield self.arch == 90, "the convolutions of the 3.x API are built for SM90"
        yield min(self.a.bits, self.b.bits, self.output.bits) >= 8, "a convolution's tensors have whole bytes"
        yield (
            self.a.bits == 16 or self.operator is Operator.FPROP,
            "on SM90 dgrad and wgrad take 16-bit operands",
        )
        yield self.tile[1] in (32, 64, 128, 256), "a convolution's tile has an N of 32, 64, 128 or 256"

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield from ({"arch": 90}, {"operator": Operator.FPROP})
        yield from collective_rules.alternatives(
            given | {"alignment": (1, 1, 1), "layouts": Operator.FPROP.layouts}
        )

    @cached_property
    def name(self) -> str:
        parts = [
            f"SM{self.arch}_Device_{self.family_name}_{self.operator}_ImplicitGemm",
            *(f"{element}{self.layout}" for element in (self.a, self.b, self.output)),
            f"tensor_op_{self.accumulator}_{spell(self.tile)}_{spell(self.cluster)}_{self.stages}",
        ]
        extras = {
            f"compute_{self.gemm.compute_type}": self.gemm.compute_type != self.gemm.default_compute,
            self.activation.value: self.activation is not Activation.IDENTITY,
        }
        return grammar.join(parts, extras)

    @classmethod
    def reads_name(cls, name: str) -> bool:
        return is_for_3x(name)

    @classmethod
    def from_name(cls, name: str) -> Self:
        parts = {
            **grammar.head("SM90_Device_Conv2d"),
            **one_of("operator", Operator),
            **tensor_parts(cls.layout),
            "tensor_op": r"_tensor_?op",
            "the accumulator's type, like f32": rf"_(?P<accumulator>{TYPE})",
            "the tile, like 64x64x64": rf"_(?P<tile>{SHAPE})",
            "the cluster, like 1x1x1": rf"_(?P<cluster>{SHAPE})",
            "the number of stages, or auto": rf"_(?P<stages>{NUMBER}|auto)",
        }
        extras = {"compute_TYPE": rf"_compute_(?P<compute>{TYPE})", **one_of("activation", Activation)}
        return cls(**Grammar(parts, extras).read(name))

    @property
    def key(self) -> ConvKey:
        return self.key_type(operator=self.operator, **self.gemm.product_key_fields)

    @property
    def preference(self) -> ConvPreference:
        return ConvPreference(self.arch, 0)

    def promised_by_name(self) -> dict[str, int]:
        stages = {} if self.stages == "auto" else {"stages": self.stages}
        own = {"rank": self.rank, "operator": [*Operator].index(self.operator)}
        return labelled("tile", self.tile) | labelled("cluster", self.cluster) | stages | own

    def chosen_by_cutlass(self, read_from_binary: Mapping[str, int]) -> dict[str, str | int]:
        return {"stages": read_from_binary["stages"]}

    def keywords(self) -> dict[str, str | int | bool]:
        kept = {
            word: value for word, value in self.gemm.keywords().items() if word not in ("layouts", "stream_k")
        }
        return kept | {"family": self.family_name, "operator": self.operator.value}

    @property
    def build_weight(self) -> int:
        return self.gemm.build_weight

    def builds_for(self, target: Target) -> bool:
        return self.gemm.builds_for(target)

    @property
    def header_of_tools(self) -> str:
        return "cutlass/util/packed_stride.hpp"


class CollectiveConv2d(CollectiveConv):
    family_name = "Conv2d"
    rank = 2
    layout = "nhwc"
    key_type = Conv2dKey


class CollectiveConv3d(CollectiveConv):
    family_name = "Conv3d"
    rank = 3
    layout = "ndhwc"
    key_type = Conv3dKey
