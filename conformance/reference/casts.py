"""Rounding to element types as CUTLASS does it, and their bytes in memory.

Values are held as float64 or complex128, in which every supported type is exact.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.buffers import Bytes
from conformance.elements import Element, tf32, ue8m0

Values = NDArray[Any]

_TF32_BITS = np.uint32(0xFFFFE000)
_EXPONENT_BITS = np.uint64(0x7FF << 52)
# Rounding passes over its values ten times, which is much quicker while they stay in the processor's cache.
_ELEMENTS_IN_CACHE = 1 << 15


def _library(element: Element) -> Any:
    """The module that has the element's type."""
    if hasattr(np, element.storage):
        return np
    # Imported here, because it takes longer than collecting every suite.
    import ml_dtypes

    return ml_dtypes


@cache
def _storage(element: Element) -> np.dtype[Any]:
    scalar: type[np.generic] = getattr(_library(element), element.storage)
    return np.dtype(scalar)


@cache
def limits(element: Element) -> tuple[float, float]:
    """The lowest and the highest finite value."""
    if element.is_integer:
        integers = _library(element).iinfo(_storage(element))
        return float(integers.min), float(integers.max)
    floats = _library(element).finfo(_storage(element))
    highest = min(float(floats.max), (2 - 2.0 ** (1 - element.precision)) * 2.0 ** (floats.maxexp - 1))
    return 0 if element.kind == "scale" else -highest, highest


@cache
def smallest_step(element: Element) -> float:
    """The spacing of the values around zero."""
    if element.is_integer:
        return 1.0
    return float(2.0 ** (_library(element).finfo(_storage(element)).minexp + 1 - element.precision))


def unit_roundoff(element: Element) -> float:
    return 2.0**-element.precision


def components(values: Values) -> Values:
    """Real values with one more axis, which holds the real part and any imaginary part."""
    if np.ndim(values) and values.dtype == np.float64:
        return values[..., None]
    return np.ascontiguousarray(values)[..., None].view(np.float64)


def step_at(element: Element, values: Values) -> Values:
    """The spacing of `element` at each real value."""
    if element.is_integer:
        return np.ones_like(values)
    # The power of two at or below each value. It is several times quicker than frexp.
    powers = (np.asarray(values, np.float64).view(np.uint64) & _EXPONENT_BITS).view(np.float64)
    steps: Values = (powers * 2.0 ** (1 - element.precision)).clip(smallest_step(element), limits(element)[1])
    return steps


def round_to(element: Element, values: Values) -> Values:
    """To nearest, ties to even; ue8m0 goes up. Floats over 8 bits overflow, and all other types saturate."""
    if np.iscomplexobj(values):
        return round_to(element, components(values)).view(np.complex128)[..., 0]
    if np.size(values) <= _ELEMENTS_IN_CACHE:
        return _round_part(element, values)
    flat = values.ravel()
    rounded = np.empty(flat.shape)
    for start in range(0, flat.size, _ELEMENTS_IN_CACHE):
        part = slice(start, start + _ELEMENTS_IN_CACHE)
        rounded[part] = _round_part(element, flat[part])
    return rounded.reshape(values.shape)


def _round_part(element: Element, values: Values) -> Values:
    lowest, highest = limits(element)
    if element.is_integer:
        saturated: Values = np.clip(np.rint(values), lowest, highest) + 0.0
        return saturated
    # Not a cast: NumPy has no tf32, and ml_dtypes may round twice on the way from float64.
    steps = step_at(element, values)
    if element == ue8m0:
        powers: Values = np.clip(np.ceil(values / steps) * steps, smallest_step(element), highest)
        return powers
    rounded = np.asarray(np.rint(values / steps) * steps)
    if element.bits <= 8:
        return rounded.clip(lowest, highest)
    rounded[np.abs(rounded) > highest] *= np.inf
    return rounded


def encode(element: Element, values: Values) -> Bytes:
    """Values that are exact in `element`, with the last axis turned into its bytes."""
    content = values.astype(_storage(element), order="C").view(np.uint8)
    return _regroup(content, element.bits, 8) if element.bits < 8 else content


def _regroup(groups: Bytes, width: int, new_width: int) -> Bytes:
    """The last axis as one run of bits, lowest first, cut anew. Each group is the low end of a byte."""
    bits = np.unpackbits(groups[..., None], axis=-1, count=width, bitorder="little")
    bits = bits.reshape(*groups.shape[:-1], groups.shape[-1] * width // new_width, new_width)
    return np.packbits(bits, axis=-1, bitorder="little")[..., 0]


def decode(element: Element, content: Bytes) -> Values:
    content = np.ascontiguousarray(content)
    if element.bits < 8:
        content = _regroup(content, 8, element.bits)
    elif element == tf32:
        # CUTLASS leaves the 13 low bits of a tf32 unspecified, and ignores them when it reads one.
        content = (content.view(np.uint32) & _TF32_BITS).view(np.uint8)
    with np.errstate(invalid="ignore"):  # Poison can be a signalling NaN.
        return content.view(_storage(element)).astype(np.complex128 if element.is_complex else np.float64)
