"""A kernel's random problems, and the steps by which families vary their own problems into them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from random import Random
from typing import TypeVar

from conformance.kernels.kernel import Kernel
from conformance.testgen.combination_problems import CombinationProblem, Data, Strides
from conformance.testgen.family import AnyFamily
from conformance.testgen.hunting.spaces import hunting_of
from conformance.testgen.problem import Axis, Problem

_P = TypeVar("_P", bound=CombinationProblem)

_TRIES = 50
_SCALARS = (1, 1, -1, 2, -2, 3, 0.5, -0.5, 1.5, -0.25)


def random_problems(
    family: AnyFamily, kernel: Kernel, own: Iterable[Problem], seed: int, count: int
) -> Iterator[Problem]:
    """Each follows from the seed, the kernel's name and its number alone, and so is the same on any device.

    A family without a `hunting.py` has none.
    """
    hunting, patterns = hunting_of(family), list(filter(_is_pattern, own))
    if not (hunting and patterns):
        return
    for number in range(1, count + 1):
        random = Random(f"{seed} {kernel.name} {number}")
        for pattern in random.choices(patterns, k=_TRIES):
            if problem := hunting.random_problem(kernel, pattern, random):
                yield replace(problem, purpose=f"random {number}")
                break


def _is_pattern(problem: Problem) -> bool:
    # Each far line takes a page of its own on a GPU, so their number must stay small.
    is_far = "far" in problem.classes
    return not (is_far or problem.is_sized_by_device or problem.needs_gpu or problem.may_be_refused)


def extent(axis: Axis, most_tiles: float, random: Random) -> int:
    """A legal extent of up to about that many tiles. Most are at the edge of a tile, or just beside it."""
    tiles = random.uniform(0, most_tiles)
    edge, steps = max(1, round(tiles)), random.choice((-3, -2, -1, -1, 0, 0, 1, 1, 2, 3))
    at_an_edge, anywhere, tiny = axis.extent(edge, steps), axis.extent(tiles), axis.extent(0, abs(steps))
    return random.choices((at_an_edge, anywhere, tiny), (6, 3, 1))[0]


def takes_any_extents(problem: CombinationProblem) -> bool:
    """Other values need enough elements for each kind of result to occur, and sums of a certain length."""
    return problem.data in (Data.SMALL, Data.WIDE_A, Data.WIDE_B)


def with_random_options(problem: _P, random: Random) -> _P:
    """Redraws strides, launches and scalars. A scalar of 0 stays, since other fields may rely on it."""
    strides = random.choice((Strides.PACKED, Strides.PADDED))
    problem = replace(problem, strides=strides, launches=random.choice((1, 1, problem.launches, 2)))
    if problem.data is not Data.SMALL:
        return problem
    alpha, beta = random.choice(_SCALARS), random.choice(_SCALARS)
    return replace(problem, alpha=problem.alpha and alpha, beta=problem.beta and beta)
