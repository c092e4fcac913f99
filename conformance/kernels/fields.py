"""Checks the fields of a kernel against their annotations, and accepts the spellings that people type."""

import copy
from dataclasses import fields
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from conformance.elements import ELEMENTS, Element
from conformance.errors import UsageError, unknown
from conformance.layouts import ALL_LAYOUTS, Layouts

_Description = TypeVar("_Description")
_LAYOUTS = {repr(layouts): layouts for layouts in ALL_LAYOUTS}


def normalise_fields(kernel: Any) -> None:
    """Turn "f16" into f16, a list into a tuple and so on, in a frozen dataclass under construction."""
    kernel_type: Any = type(kernel)
    for name, annotation in _annotations(kernel_type).items():
        object.__setattr__(kernel, name, _convert(name, getattr(kernel, name), annotation))


def converted(kernel_type: Any, name: str, value: Any) -> Any:
    return _convert(name, value, _annotations(kernel_type)[name])


@cache
def _annotations(kernel_type: Any) -> dict[str, Any]:
    hints = get_type_hints(kernel_type)
    return {field.name: hints[field.name] for field in fields(kernel_type) if field.init}


def _convert(name: str, value: Any, annotation: Any) -> Any:
    if get_origin(annotation) in (Union, UnionType):
        usual, *others = get_args(annotation)
        words = [word for other in others if get_origin(other) is Literal for word in get_args(other)]
        if value is None and NoneType in others:
            return None
        return (
            value.lower()
            if isinstance(value, str) and value.lower() in words
            else _convert(name, value, usual)
        )
    if get_origin(annotation) is tuple:
        parts = get_args(annotation)
        if not isinstance(value, tuple | list) or len(value) != len(parts):
            raise UsageError(f"{name} takes {len(parts)} values in a tuple, not {value!r}.")
        return tuple(_convert(name, item, part) for item, part in zip(value, parts, strict=True))
    if type(value) is annotation:
        return value
    if annotation is Element:
        return _look_up(name, value, str(value).lower(), ELEMENTS)
    if annotation is Layouts:
        letters = "".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
        return _look_up(name, value, letters.upper(), _LAYOUTS)
    if issubclass(annotation, StrEnum):
        return _look_up(name, value, str(value).lower(), {member.value: member for member in annotation})
    if annotation is int and hasattr(value, "__index__") and not isinstance(value, bool):
        return int(value)
    raise UsageError(f"{name} takes values of type {annotation.__name__}, not {value!r}.")


def _look_up(name: str, value: Any, key: str, choices: dict[str, Any]) -> Any:
    if key not in choices:
        raise unknown(f"{name} value", value, choices)
    return choices[key]


def overridden(kernel: _Description, **values: Any) -> _Description:
    """A copy with those attributes set. No rule is checked, and nothing that follows from them is redone."""
    changed = copy.copy(kernel)
    vars(changed).update(values)
    return changed
