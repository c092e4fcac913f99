"""The keys of the operation table, as in CUTLASS's `operation_table.h`.

A functional key says what is computed. A preference orders the kernels that compute it: the greatest is best.
"""

from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Self


class Provider(StrEnum):
    CUTLASS = "cutlass"
    HOST_REFERENCE = "host_reference"
    DEVICE_REFERENCE = "device_reference"


@dataclass(frozen=True, kw_only=True)
class FunctionalKey:
    """What a kernel computes, apart from how. Kernels with equal keys can stand in for each other.

    Each kind of operation has a subclass with its fields, so keys of two kinds are never equal.
    """

    provider: Provider = Provider.CUTLASS

    def by(self, provider: Provider) -> Self:
        return replace(self, provider=provider)

    def __str__(self) -> str:
        """The key as text, without the fields that have their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        words = (f"{field.name}={_spell(value)}" for field, value in values if value != field.default)
        return " ".join([type(self).__name__.removesuffix("Key"), *words])


def _spell(value: object) -> str:
    return ",".join(map(str, value)) if type(value) is tuple else str(value)


@dataclass(frozen=True, order=True)
class Preference:
    """The rank of a kernel among those with the same key. The greatest is chosen.

    A subclass adds fields, which decide both order and equality. With none, all kernels rank alike.
    """
