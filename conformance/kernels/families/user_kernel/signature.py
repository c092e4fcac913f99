"""Says how a launch function's parameters differ from the arguments that its description gives."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from conformance.verdict import Failure, FailureKind


class Kind(IntEnum):
    """What a parameter takes, with the numbers of calling.cuh."""

    POINTER = 1
    INTEGER = 2
    REAL = 3
    STREAM = 4
    OTHER = 5
    NULL = 6

    def __str__(self) -> str:
        words = ("a pointer", "an integer", "a real number", "a stream", "of a class type", "a null pointer")
        return words[self - 1]


class Argument(NamedTuple):
    name: str
    kind: Kind


def check_signature(function: str, arguments: Sequence[Argument], read_from_shim: Mapping[str, int]) -> None:
    if not read_from_shim["callable"]:
        headline = _difference(function, arguments, read_from_shim)
        raise Failure(FailureKind.COMPILE, headline, {"given": ", ".join(each.name for each in arguments)})
    if not read_from_shim["result"]:
        raise Failure(FailureKind.COMPILE, f"{function} must return void, cudaError_t or cutlass::Status")


def _difference(function: str, arguments: Sequence[Argument], read_from_shim: Mapping[str, int]) -> str:
    if (count := read_from_shim["parameters"]) < 0:
        return (
            f"no overload of {function} takes the description's {len(arguments)} arguments. "
            "A template needs all its arguments, like my::softmax<float>"
        )
    kinds = [Kind(read_from_shim[f"parameter_{place}"]) for place in range(min(count, len(arguments) + 1))]
    if count - (len(kinds) == count > 0 and kinds[-1] is Kind.STREAM) != len(arguments) != count:
        return f"{function} takes {count} parameters, and the description gives {len(arguments)}"
    for place, (given, wanted) in enumerate(zip(arguments, kinds, strict=False), 1):
        if given.kind is not wanted and not (
            given.kind is Kind.NULL and wanted in (Kind.POINTER, Kind.STREAM)
        ):
            return (
                f"parameter {place} of {function} is {wanted}, "
                f"and the description gives {given.name}, which is {given.kind}"
            )
    return f"{function} cannot be called with the description's {len(arguments)} arguments"
