"""The index of kernels: what each computes, and which is best at it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from conformance.kernels.kernel import Kernel
from conformance.kernels.keys import FunctionalKey, Provider

_Reference = TypeVar("_Reference")


class OperationTable(Generic[_Reference]):
    """Finds the kernels that compute a given thing, and the reference that checks them.

    A CUTLASS kernel stands under its one key. A reference takes any element types, so it serves every key of
    one class.
    """

    def __init__(
        self, kernels: Iterable[Kernel], references: Mapping[tuple[Provider, type[FunctionalKey]], _Reference]
    ) -> None:
        self._references = references
        self._kernels: dict[FunctionalKey, list[Kernel]] = {}
        for kernel in dict.fromkeys(kernels):
            self._kernels.setdefault(kernel.key, []).append(kernel)

    def __iter__(self) -> Iterator[FunctionalKey]:
        """The keys that have kernels."""
        return iter(self._kernels)

    def candidates(self, *keys: FunctionalKey) -> list[Kernel]:
        """The best first. Among equals, the one that was added first."""
        kernels = (kernel for key in keys for kernel in self._kernels.get(key, ()))
        return sorted(kernels, key=lambda kernel: kernel.preference, reverse=True)

    def reference(self, key: FunctionalKey) -> _Reference | None:
        return self._references.get((key.provider, type(key)))
