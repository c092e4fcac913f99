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
    """Its class is the kind of operation. Keys of two kinds are never equal."""

    provider: Provider = Provider.CUTLASS

    def by(self, provider: Provider) -> Self:
        return replace(self, provider=provider)

    def __str__(self) -> str:
        """Without the fields that have their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        words = (f"{field.name}={_spell(value)}" for field, value in values if value != field.default)
        return " ".join([type(self).__name__.removesuffix("Key"), *words])


def _spell(value: object) -> str:
    return ",".join(map(str, value)) if type(value) is tuple else str(value)


@dataclass(frozen=True, order=True)
class Preference:
    """With no fields, all are equal. In a subclass, equality and order come from the same fields."""
