"""The fields of a convolution, and what follows from them."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar

from conformance.activations import Activation
from conformance.elements import Element
from conformance.kernels.families.gemm.fields import ACCESS_BITS
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.kernel import Kernel, Shape
from conformance.kernels.multipliers import Math, OpClass
from conformance.reference.families.conv import Operator


class IteratorAlgorithm(StrEnum):
    """How the mainloop finds its pixels, in the order of CUTLASS's enumeration. `auto` is its default."""

    ANALYTIC = "analytic"
    OPTIMIZED = "optimized"
    FIXED_CHANNELS = "fixed_channels"
    FEW_CHANNELS = "few_channels"
    AUTO = "auto"

    @property
    def number(self) -> int:
        return [*IteratorAlgorithm].index(self)

    @property
    def packs_taps(self) -> bool:
        """Whether one tile of K holds the channels of several taps of the filter."""
        return self in (IteratorAlgorithm.FIXED_CHANNELS, IteratorAlgorithm.FEW_CHANNELS)


class SplitK(StrEnum):
    SERIAL = "serial"
    PARALLEL = "parallel"


@dataclass(frozen=True, kw_only=True)
class ConvFields(Kernel):
    """A convolution before its rules have been checked.

    The rules and the names read this class, and `Conv` applies them, so neither imports the other in turn.
    """

    api: ClassVar[int] = 2
    rank: ClassVar[int]
    layout: ClassVar[str]

    arch: int
    operator: Operator
    a: Element
    b: Element
    output: Element
    accumulator: Element
    tile: Shape
    stages: int
    iterator: IteratorAlgorithm = IteratorAlgorithm.OPTIMIZED
    strided: bool = False
    """Whether a dgrad takes strides other than 1. The other operators always do."""
    opclass: OpClass = OpClass.TENSOR_OP
    math: Math = Math.DEFAULT
    swizzle: int = 1
    split_k: SplitK = SplitK.SERIAL
    slices: int = 1
    activation: Activation = Activation.IDENTITY
    alignment: Shape | None = field(default=None, compare=False)
    warps: Shape | None = field(default=None, compare=False)
    instruction: Shape | None = field(default=None, compare=False)
    compute: Element | None = field(default=None, compare=False)

    gemm: Gemm = field(init=False, repr=False)
    """The implicit GEMM. It has the same mainloop and epilogue, and settles the four fields above."""

    @property
    def default_alignment(self) -> Shape:
        if self.opclass is OpClass.SIMT:
            return 1, 1, 1
        a, b, d = (ACCESS_BITS // element.bits for element in (self.a, self.b, self.output))
        return a, b, min(8, d)

    @property
    def expected_iterator(self) -> IteratorAlgorithm:
        """With `auto`, what CUTLASS is known to choose."""
        return IteratorAlgorithm.OPTIMIZED if self.iterator is IteratorAlgorithm.AUTO else self.iterator
