"""The problems that a reduction and an epilogue alone share. K counts the summed matrices."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from conformance.activations import Activation
from conformance.elements import Element
from conformance.reference.epilogues import LinearEpilogue
from conformance.testgen.combination_problems import (
    CombinationProblem,
    Data,
    Scalars,
    Strides,
    scalar_problems,
    value_problems,
    with_legal_scalars,
    with_real_values,
)
from conformance.testgen.operands.special_values import SpecialTypes, special_problems
from conformance.testgen.problem import Axis


def with_common_sums(
    base: CombinationProblem,
    m: Axis,
    n: Axis,
    term: Element,
    epilogue: LinearEpilogue,
    own: Iterable[CombinationProblem],
) -> list[CombinationProblem]:
    every = [*_extents(base, m, n), *own, *scalar_problems(base), *value_problems(base, epilogue)]
    if not epilogue.output.is_integer:
        every.append(with_real_values(base))
    special = special_problems(base, types_of_sums(term, epilogue), epilogue.activation)
    every += (each for each in special if each.data is not Data.LARGEST)
    if epilogue.activation is Activation.LEAKY_RELU:
        # LinearCombinationLeakyRelu takes no pointers.
        every = [each for each in every if each.scalars is Scalars.BY_VALUE]
    return [with_legal_scalars(problem, epilogue) for problem in every if problem.data is not Data.WIDE_B]


def types_of_sums(term: Element, epilogue: LinearEpilogue) -> SpecialTypes:
    return SpecialTypes.of(term, None, epilogue.output, epilogue.output)


def _extents(base: CombinationProblem, m: Axis, n: Axis) -> Iterator[CombinationProblem]:
    packed = replace(base, strides=Strides.PACKED)
    yield replace(packed, purpose="one whole tile", m=m.tile, n=n.tile)
    yield replace(packed, purpose="the smallest legal", m=1, n=n.step)
    yield replace(packed, purpose="several tiles", m=m.extent(2, 1), n=n.extent(1, 3), launches=2)
    yield replace(
        base, purpose="fewer rows and more columns than a tile", m=m.extent(1, -1), n=n.extent(1, 1)
    )
    yield replace(
        base, purpose="more rows and fewer columns than a tile", m=m.extent(1, 1), n=n.extent(1, -1)
    )
