"""The words with which a user describes the arguments of a launch function."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from conformance.elements import ELEMENTS, Element
from conformance.errors import UsageError, unknown
from conformance.kernels.families.user_kernel.extents import extent, split_axes

_INDEX_TYPES = (
    Element("s16", "int16_t", 16, "signed", 15, "int16"),
    Element("u16", "uint16_t", 16, "unsigned", 16, "uint16"),
    Element("u32", "uint32_t", 32, "unsigned", 32, "uint32"),
    # Values are held as float64.
    Element("s64", "int64_t", 64, "signed", 53, "int64"),
    Element("u64", "uint64_t", 64, "unsigned", 53, "uint64"),
)
_ELEMENTS = {each.name: each for each in (*ELEMENTS.values(), *_INDEX_TYPES) if not each.is_complex}
_LARGEST_SIZE = 1 << 24


def element_named(given: Element | str) -> Element:
    if (name := str(given).strip().lower()) in ELEMENTS.keys() - _ELEMENTS.keys():
        raise UsageError(f"describe a tensor of {name} as one of {name[1:]}, with a last axis of 2.")
    if name not in _ELEMENTS:
        raise unknown("element type", given, _ELEMENTS)
    return _ELEMENTS[name]


def names_taken_by(function: Callable[..., Any], offered: Iterable[str]) -> list[str]:
    """Which of those names it has parameters for. Raises a UsageError if it needs one that is not offered."""
    names = list(offered)
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise UsageError(f"{function!r} has no named parameters. Wrap it in a lambda.") from None
    for each in parameters:
        if each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL) and each.default is each.empty:
            raise UsageError(f"{function!r} must take its arguments by name. Wrap it in a lambda.")
        if each.kind is not each.VAR_KEYWORD and each.default is each.empty and each.name not in names:
            raise unknown(f"parameter of {getattr(function, '__name__', 'a function')}", each.name, names)
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return names
    return [each.name for each in parameters if each.name in names]


@dataclass(frozen=True)
class Size:
    """A size that the harness varies. Problems end short of a `tile`, at one, and past one."""

    tile: int = 1
    _: KW_ONLY
    multiple: int = 1
    least: int = 1
    most: int = _LARGEST_SIZE * 64

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            limit = 2**31 - 1 if name == "most" else _LARGEST_SIZE
            if isinstance(value, bool) or not hasattr(value, "__index__") or not 1 <= value <= limit:
                raise UsageError(f"a Size's {name} is a whole number from 1 to {limit:,}, not {value!r}.")
        if self.smallest > self.most:
            raise UsageError(f"no multiple of {self.multiple} lies from {self.least} to {self.most}.")

    @property
    def smallest(self) -> int:
        return -(-self.least // self.multiple) * self.multiple

    def nearest(self, wanted: int) -> int:
        """The legal value at or above `wanted`, or else the largest."""
        return min(
            max(self.smallest, wanted + -wanted % self.multiple), self.most - self.most % self.multiple
        )


@dataclass(frozen=True, init=False)
class Tensor:
    """An array in device memory. Its last axis is contiguous.

    `strides` names the strides of the axes before the last, which the harness then pads and passes.
    `values` is an array, or a function that makes one. docs/launch-functions.md has the details.
    """

    element: Element
    axes: tuple[str, ...]
    strides: tuple[str, ...]
    values: Any = field(compare=False)
    alignment: int
    """Of its pointer, in bytes."""
    values_identity: int = field(repr=False)
    """Arrays do not compare as a whole, so this stands for `values` in comparisons."""

    def __init__(
        self,
        element: Element | str,
        axes: str | Iterable[str | int] = "",
        *,
        strides: str | Iterable[str] = (),
        values: Any = None,
        alignment: int = 16,
    ) -> None:
        vars(self).update(
            element=element_named(element),
            axes=split_axes(axes),
            strides=split_axes(strides),
            values=values,
            values_identity=id(values),
            alignment=alignment,
        )
        if len(self.strides) > max(0, len(self.axes) - 1):
            raise UsageError(
                f"the axes {axes!r} cannot have the strides {strides!r}: the last is contiguous."
            )
        if alignment not in [1 << power for power in range(9)] or alignment * 8 < self.element.bits:
            raise UsageError(
                f"an alignment is a power of two of bytes, from one element to 256, not {alignment!r}."
            )

    def lies_as(self, other: "Tensor") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in ("element", "axes", "strides"))

    def shape(self, sizes: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(extent(axis, sizes) for axis in self.axes)


class Scalar(Tensor):
    """A number that is passed by value. One that is passed by its address is a `Tensor` with no axes."""

    def __init__(self, element: Element | str, values: Any = None) -> None:
        super().__init__(element, values=values)
