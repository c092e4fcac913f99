"""The two ways to say which kernels have a known issue."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, reduce
from itertools import chain, product
from typing import Any, get_type_hints

from conformance.errors import UsageError, unknown
from conformance.kernels.kernel import Kernel
from conformance.testgen.registry import registered_type

_AXES = {"m": 0, "n": 1, "k": 2, "a": 0, "b": 1, "c": 2}
_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "is": lambda value, words: str(value).lower() in words,
    "not": lambda value, words: str(value).lower() not in words,
    "min": lambda value, least: isinstance(value, int) and value >= least,
}


@dataclass(frozen=True)
class NamePatterns:
    """How a user's file names kernels. The patterns are in lower case."""

    kernels: tuple[str, ...]
    spared: tuple[str, ...] = ()
    api: int | None = None

    def has(self, kernel: Kernel, compiler: str) -> bool:
        def matches(pattern: str) -> bool:
            return fnmatchcase(kernel.name.lower(), pattern.removesuffix(f"_{compiler}"))

        is_named = self.api in (None, kernel.api) and any(map(matches, self.kernels))
        return is_named and not any(map(matches, self.spared))


@dataclass(frozen=True)
class Condition:
    """One test of one field, such as `"warp_shape.n" = { min = 128 }`."""

    path: str
    test: str
    wanted: tuple[str, ...] | int

    def holds(self, kernel: Kernel) -> bool:
        try:
            return _TESTS[self.test](reduce(_part, self.path.split("."), kernel), self.wanted)
        except (AttributeError, LookupError):
            raise UsageError(
                f"a known issue asks for {self.path}, which a {kernel.family_name} lacks."
            ) from None


def _part(whole: Any, name: str) -> Any:
    if type(whole) is tuple:
        return whole[_AXES[name]]
    return whole[name] if isinstance(whole, Mapping) else getattr(whole, name)


@dataclass(frozen=True)
class FieldConditions:
    """How a family's own file names kernels. A name leaves out defaults, and fields do not.

    A kernel has the issue if it is of one alternative's class, and meets all of that alternative's
    conditions.
    """

    alternatives: tuple[tuple[type[Kernel], tuple[Condition, ...]], ...]

    @classmethod
    def read(cls, kernel_types: Sequence[type[Kernel]], where: Any) -> "FieldConditions":
        """`where` is a table of conditions, or a list of such tables."""
        tables = where if isinstance(where, list) else [where]
        if not (tables and all(isinstance(table, dict) for table in tables)):
            raise UsageError("where takes a table of fields, or a list of such tables.")
        conditions = [
            tuple(each for item in table.items() for each in _conditions(*item)) for table in tables
        ]
        for kernel_type, condition in product(kernel_types, chain(*conditions)):
            names = _attributes_of(kernel_type)
            if (head := condition.path.partition(".")[0]) not in names:
                raise unknown(
                    f"field of a {kernel_type.family_name}", head, sorted(n for n in names if n[0] != "_")
                )
        return cls(tuple(product(kernel_types, conditions)))

    def has(self, kernel: Kernel, compiler: str) -> bool:
        own_type = registered_type(kernel)
        return any(
            kernel_type is own_type and all(condition.holds(kernel) for condition in conditions)
            for kernel_type, conditions in self.alternatives
        )


@cache
def _attributes_of(kernel_type: type) -> frozenset[str]:
    return frozenset({*dir(kernel_type), *get_type_hints(kernel_type)})


def _conditions(path: str, given: Any) -> Iterator[Condition]:
    for test, wanted in (given if isinstance(given, dict) else {"is": given}).items():
        if test not in _TESTS:
            raise unknown(f"test of {path}", test, _TESTS)
        if test == "min" and type(wanted) is not int:
            raise UsageError(f"the min of {path} is a whole number, not {wanted!r}.")
        words = tuple(str(each).lower() for each in (wanted if isinstance(wanted, list) else [wanted]))
        yield Condition(path, test, wanted if test == "min" else words)
