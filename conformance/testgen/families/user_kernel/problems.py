"""The problems of a `UserKernel`. They follow from each size's tile and multiple."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from math import ceil
from typing import ClassVar

from conformance.kernels.families.user_kernel.kernel import UserKernel
from conformance.kernels.families.user_kernel.parts import Scalar, Size
from conformance.testgen.problem import Problem, ProblemClasses

# More than the stages of any mainloop, twice over for most.
_MANY_TILES = 9


class Data(StrEnum):
    """Which values the harness draws. Those that the user makes are the same in all."""

    INTEGERS = "integers"
    WIDE = "wide integers"
    REAL = "real values"
    LARGE = "large values"


@dataclass(frozen=True)
class SizedProblem(Problem):
    """A value for each of the kernel's free sizes, and how the inputs are drawn and laid out."""

    CLASSES: ClassVar[ProblemClasses] = {
        "real_values": lambda p: p.data in (Data.REAL, Data.LARGE),
        "large_values": lambda p: p.data is Data.LARGE,
        "many_blocks": lambda p: p.is_sized_by_device,
        "zero_scalars": lambda p: any(value == 0 for _, value in p.scalars),
    }

    extents: tuple[tuple[str, int], ...]
    data: Data = Data.INTEGERS
    wide_input: str = ""
    scalars: tuple[tuple[str, float], ...] = ()
    """Those that are not drawn."""
    is_padded: bool = True
    launches: int = 1

    def sized(self, changes: Mapping[str, int]) -> "SizedProblem":
        return replace(self, extents=tuple((dict(self.extents) | dict(changes)).items()))


def _at(size: Size, tiles: float, steps: int = 0) -> int:
    return size.nearest((ceil(tiles * size.tile / size.multiple) + steps) * size.multiple)


def _ragged(kernel: UserKernel, tiles: float) -> dict[str, int]:
    """Each ends just past that many tiles. They differ if they can, so none can stand in for another."""
    extents = dict[str, int]()
    for name, size in kernel.free_sizes.items():
        options = [_at(size, tiles, steps) for steps in range(1, len(extents) + 2)]
        extents[name] = next((each for each in options if each not in extents.values()), options[0])
    return extents


def base_problem(kernel: UserKernel) -> SizedProblem:
    return SizedProblem("just past a tile", tuple(_ragged(kernel, 1).items()))


def within_a_tile(kernel: UserKernel) -> SizedProblem:
    return base_problem(kernel).sized(_ragged(kernel, 0.5))


def extent_problems(kernel: UserKernel) -> list[SizedProblem]:
    """Each set of extents once."""
    unique = dict[object, SizedProblem]()
    for problem in _extents(kernel):
        unique.setdefault((problem.extents, problem.is_padded), problem)
    return list(unique.values())


def _extents(kernel: UserKernel) -> Iterator[SizedProblem]:
    base, sizes = base_problem(kernel), kernel.free_sizes

    def every(purpose: str, tiles: int, steps: int) -> SizedProblem:
        return replace(base, purpose=purpose).sized(
            {name: _at(each, tiles, steps) for name, each in sizes.items()}
        )

    yield replace(base, launches=2)
    yield replace(every("one whole tile", 1, 0), is_padded=False)
    yield replace(every("the smallest legal", 0, 0), is_padded=False)
    yield every("just short of a tile", 1, -1)
    alone = {
        "the smallest {}": (0, 0),
        "{} just short of a tile": (1, -1),
        "{} of two whole tiles": (2, 0),
        "{} just short of three tiles": (3, -1),
        "{} of many tiles": (_MANY_TILES, 1),
    }
    for name, size in sizes.items():
        for purpose, (tiles, steps) in alone.items():
            others = within_a_tile(kernel) if tiles > 1 else base
            yield replace(others, purpose=purpose.format(name)).sized({name: _at(size, tiles, steps)})


def with_tiles(kernel: UserKernel, name: str, tiles: int) -> SizedProblem:
    """One size has that many tiles, and the others are small."""
    return within_a_tile(kernel).sized(_ragged(kernel, 0) | {name: _at(kernel.free_sizes[name], tiles, -1)})


def real_problems(kernel: UserKernel) -> Iterator[SizedProblem]:
    yield replace(base_problem(kernel), purpose="real values", data=Data.REAL)
    yield replace(within_a_tile(kernel), purpose="real values within a tile", data=Data.REAL)


def wide_problems(kernel: UserKernel) -> Iterator[SizedProblem]:
    for name, tensor in kernel.inputs.items():
        if tensor.values is None:
            yield replace(
                within_a_tile(kernel), purpose=f"all the bits of {name}", data=Data.WIDE, wide_input=name
            )


def zero_scalar_problems(kernel: UserKernel) -> Iterator[SizedProblem]:
    """Kernels often take another path for those, as for a beta of 0."""
    for name, tensor in kernel.inputs.items():
        if isinstance(tensor, Scalar) and tensor.values is None and not tensor.element.is_integer:
            yield replace(base_problem(kernel), purpose=f"{name} of 0", scalars=((name, 0),))
