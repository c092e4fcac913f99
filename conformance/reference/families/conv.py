"""Convolutions and their two gradients, as products of gathered matrices."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from math import prod

import numpy as np

from conformance.elements import Element
from conformance.layouts import NTT, TNT, TTT, Layouts
from conformance.reference.casts import Values
from conformance.reference.sums import Sum, Transform

_NOWHERE = -1


Extents = tuple[int, ...]


class Operator(StrEnum):
    FPROP = "fprop"
    DGRAD = "dgrad"
    WGRAD = "wgrad"

    @property
    def layouts(self) -> Layouts:
        """Those of its implicit GEMM."""
        return {Operator.FPROP: TNT, Operator.DGRAD: TTT, Operator.WGRAD: NTT}[self]


@dataclass(frozen=True)
class Geometry:
    """The sizes of one convolution. Each tuple has depth, height and width, or only the last two."""

    operator: Operator
    images: int
    channels: int
    filters: int
    image: Extents
    window: Extents
    padding: Extents
    stride: Extents
    dilation: Extents
    flipped: bool = False
    """True convolution, which mirrors the filter, and not cross-correlation."""
    cropped: bool = False
    """Whether the output lacks its last position along each axis, as if the far side had less padding."""

    @property
    def output(self) -> Extents:
        axes = zip(self.image, self.window, self.padding, self.stride, self.dilation, strict=True)
        return tuple(
            (size + 2 * padding - dilation * (window - 1) - 1) // stride + 1 - self.cropped
            for size, window, padding, stride, dilation in axes
        )

    @property
    def tensors(self) -> tuple[Extents, Extents, Extents]:
        """The shapes of A, of B, and of both C and D."""
        activations = (self.images, *self.image, self.channels)
        filters = (self.filters, *self.window, self.channels)
        outputs = (self.images, *self.output, self.filters)
        return {
            Operator.FPROP: (activations, filters, outputs),
            Operator.DGRAD: (outputs, filters, activations),
            Operator.WGRAD: (outputs, activations, filters),
        }[self.operator]

    @property
    def implicit_gemm(self) -> tuple[int, int, int]:
        """M, N and K."""
        a, _, d = self.tensors
        if self.operator is Operator.WGRAD:
            return d[0], prod(d[1:]), prod(a[:-1])
        return prod(d[:-1]), d[-1], prod(self.window) * a[-1]


@dataclass(frozen=True, eq=False)
class ConvSum(Sum):
    """A convolution's sums, as the matrix of its implicit GEMM. `geometry.tensors` shapes A and B."""

    accumulator: Element
    a: Values
    b: Values
    geometry: Geometry

    @property
    def operands(self) -> dict[str, Values]:
        return {"A": self.a, "B": self.b}

    def _of(self, transform: Transform) -> Values:
        a, b = map(transform, self._factors)
        product: Values = a @ b
        return product[None]

    @cached_property
    def _factors(self) -> tuple[Values, Values]:
        geometry, pixels = self.geometry, _pixels_under_taps(self.geometry)
        if geometry.operator is Operator.FPROP:
            return _gather(self.a, pixels), self.b.reshape(geometry.filters, -1).T
        if geometry.operator is Operator.WGRAD:
            return self.a.reshape(-1, geometry.filters).T, _gather(self.b, pixels)
        # Through one tap, a pixel reaches at most one output.
        outputs = np.full((prod(geometry.image), prod(geometry.window)), _NOWHERE)
        output, tap = np.nonzero(pixels != _NOWHERE)
        outputs[pixels[output, tap], tap] = output
        return _gather(self.a, outputs), np.moveaxis(self.b, 0, -2).reshape(-1, geometry.channels)


def _pixels_under_taps(geometry: Geometry) -> Values:
    """For each position of the output and each tap, the number of a pixel. Padding is nowhere."""
    rank = len(geometry.image)
    outputs, taps = (np.indices(shape).reshape(rank, -1).T for shape in (geometry.output, geometry.window))
    if geometry.flipped:
        taps = taps[::-1]
    places = outputs[:, None] * geometry.stride - geometry.padding + taps * geometry.dilation
    is_inside = ((places >= 0) & (places < geometry.image)).all(axis=-1)
    numbers = np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), geometry.image, mode="clip")
    return np.where(is_inside, numbers, _NOWHERE)


def _gather(tensor: Values, positions: Values) -> Values:
    """A row for each image and each row of `positions`, which holds the channels of tap after tap."""
    images, *_, channels = tensor.shape
    with_zeros_last = np.pad(tensor.reshape(images, -1, channels), ((0, 0), (0, 1), (0, 0)))
    gathered: Values = with_zeros_last[:, positions].reshape(images * len(positions), -1)
    return gathered
