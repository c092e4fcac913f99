"""A convolution's problem, and how one is made from extents along the axes of its implicit GEMM."""

from dataclasses import dataclass, field
from math import prod
from typing import Any, ClassVar

from conformance.kernels.families.conv.fields import IteratorAlgorithm, SplitK
from conformance.kernels.families.conv.kernel import Conv
from conformance.kernels.gemm_base import GemmKernel
from conformance.reference.families.conv import Geometry, Operator
from conformance.testgen.combination_problems import (
    SPLIT_K_CLASSES,
    CombinationProblem,
    Data,
    Strides,
)
from conformance.testgen.problem import Axis, ProblemClasses

ONES, ZEROS = (1, 1, 1), (0, 0, 0)


@dataclass(frozen=True, kw_only=True)
class ConvProblem(CombinationProblem):
    """One convolution to run: its geometry, how K is split, and which tensors have uneven strides.

    M, N and K are those of the implicit GEMM, and follow from the geometry.
    """

    CLASSES: ClassVar[ProblemClasses] = {
        **CombinationProblem.CLASSES,
        **SPLIT_K_CLASSES,
        "uneven_a": lambda p: "A" in p.uneven + p.far,
        "uneven_b": lambda p: "B" in p.uneven,
        "uneven_output": lambda p: p.has_uneven_output,
        "far": lambda p: bool(p.far),
        "far_inputs": lambda p: p.far in ("A", "B"),
        "nans_under_windows": lambda p: p.data is Data.NANS and max(p.geometry.window) > 1,
        "derived_dilated": lambda p: p.derives_output and max(p.geometry.dilation) > 1,
    }

    geometry: Geometry
    slices: int = 1
    parallel: bool = False
    uneven: str = ""
    """The operands whose every stride is padded. The others' pixels, or taps, are equally far apart."""
    far: str = ""
    """The operands whose outermost stride, between images or between filters, spans gigabytes."""
    packed: str = ""
    """The operands that have no padding, whatever `strides` says."""
    derives_output: bool = False
    """Whether CUTLASS computes the output's extents. Otherwise the harness tells it."""
    m: int = field(init=False)
    n: int = field(init=False)
    k: int = field(init=False)

    def __post_init__(self) -> None:
        for name, extent in zip("mnk", self.geometry.implicit_gemm, strict=True):
            object.__setattr__(self, name, extent)

    @property
    def slices_through_d(self) -> int:
        return 1 if self.parallel else self.slices

    @property
    def has_uneven_output(self) -> bool:
        """Whether C or D is no matrix. A filter's outermost stride is the one between a matrix's rows."""
        return bool({"C", "D"} & {*self.uneven, *self.far * (self.geometry.operator is not Operator.WGRAD)})

    def shape(self, operand: str) -> tuple[int, int, int]:
        """Each tensor is drawn as a matrix whose sums run as a GEMM's do, so that it can be thinned alike."""
        if operand == "C":
            return super().shape(operand)
        size = prod(self.geometry.tensors[operand == "B"])
        if operand == "A":
            rows = (
                self.m if self.geometry.operator is Operator.WGRAD else size // self.geometry.tensors[0][-1]
            )
            return 1, rows, size // rows
        columns = self.n if self.geometry.operator is Operator.FPROP else self.geometry.channels
        return 1, size // columns, columns


class Sizes:
    """Makes problems from extents along the implicit GEMM's axes, whichever operator it is."""

    def __init__(
        self,
        gemm: GemmKernel,
        operator: Operator,
        rank: int,
        slices: int = 1,
        parallel: bool = False,
        fixes_channels: bool = False,
    ) -> None:
        self.gemm, self.operator, self.rank = gemm, operator, rank
        self.slices, self.parallel, self.fixes_channels = slices, parallel, fixes_channels
        (m, n, k), (a, b, d) = gemm.tile, gemm.alignment
        self.is_wgrad = operator is Operator.WGRAD
        self.width = Axis(n, d if operator is Operator.FPROP else max(b, d))
        """D's channels."""
        self.inner = Axis(m if self.is_wgrad else k, max(a, b) if operator is Operator.FPROP else a)
        """A's channels. They are summed, except in wgrad."""
        self.pixels = Axis(k * slices if self.is_wgrad else m, 1)
        """They are summed in wgrad."""

    @classmethod
    def of(cls, kernel: Conv) -> "Sizes":
        parallel, fixed = (
            kernel.split_k is SplitK.PARALLEL,
            kernel.iterator is IteratorAlgorithm.FIXED_CHANNELS,
        )
        return cls(kernel.gemm, kernel.operator, kernel.rank, kernel.slices, parallel, fixed)

    def problem(
        self, purpose: str, inner: int = 0, width: int = 0, strides: Strides = Strides.PADDED, **changes: Any
    ) -> ConvProblem:
        """By default it is small, and ragged in every direction."""
        inner = inner or self.inner.extent(0.5 if self.is_wgrad else self.slices - 0.5, 1)
        if self.fixes_channels:
            inner = self.inner.step
        width = width or self.width.extent(0.25 if self.is_wgrad else 0.5, 1)
        channels, filters = (inner, width) if self.operator is Operator.FPROP else (width, inner)
        spatial = {
            "image": (2, 5, 7),
            "window": (2, 3, 2),
            "padding": (1, 1, 0),
            "stride": ONES,
            "dilation": ONES,
        }
        given = {"images": 2, **spatial, **changes}
        given |= {name: given[name][-self.rank :] for name in spatial}
        return ConvProblem(
            purpose,
            geometry=Geometry(self.operator, channels=channels, filters=filters, **given),
            strides=strides,
            slices=self.slices,
            parallel=self.parallel,
        )

    def pointwise(self, purpose: str, pixels: int, inner: int, width: int, **changes: Any) -> ConvProblem:
        """A filter of one tap, so that the implicit GEMM has just these extents."""
        shape: dict[str, Any] = {"images": 1, "image": (1, 1, pixels), "window": ONES, "padding": ZEROS}
        return self.problem(purpose, inner, width, **shape | changes)

    def summing(self, purpose: str, tiles: float, steps: int) -> ConvProblem:
        """A pointwise problem whose every slice sums about that many tiles."""
        if self.is_wgrad:
            return self.pointwise(purpose, self.pixels.extent(tiles, steps), 0, 0)
        return self.pointwise(
            purpose, self.pixels.extent(0.5, 1), self.inner.extent(tiles * self.slices, steps), 0
        )

    def tiled(self, purpose: str, along_m: int, columns: int) -> ConvProblem:
        """A pointwise problem with that many tiles along M."""
        if self.is_wgrad:
            return self.pointwise(purpose, self.pixels.extent(1, -1), self.inner.extent(along_m, -1), columns)
        return self.pointwise(purpose, self.pixels.extent(along_m, -1), 0, columns)

    @property
    def channel_steps(self) -> dict[str, int]:
        """Every legal number of channels, and of filters, is a multiple of its step."""
        names = ("channels", "filters") if self.operator is Operator.FPROP else ("filters", "channels")
        return dict(zip(names, (self.inner.step, self.width.step), strict=True))
