"""Draws and lays out the matrices that a reduction or an epilogue sums. They are the shim's A."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conformance.elements import Element
from conformance.layouts import Layout
from conformance.reference.accumulation import rounded_sums
from conformance.reference.casts import Values, limits, round_to
from conformance.reference.epilogues import Combination, LinearEpilogue
from conformance.reference.families.reduction import PartitionSum
from conformance.testgen.combination_problems import SPECIAL_CLASSES, CombinationProblem, Data
from conformance.testgen.families.reduction.problems import types_of_sums
from conformance.testgen.gemms.drawing import Drawn
from conformance.testgen.operands.destination import (
    destination_trial,
    extended,
    source_and_destination,
)
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.operands.redrawing import first_that_shows_errors, suits_exact_comparison
from conformance.testgen.operands.special_values import with_special_values
from conformance.testgen.trial import Trial


def sum_trial(
    problem: CombinationProblem,
    drawn: Drawn,
    a: MatrixLayout,
    values: Values,
    alignment: int,
    tile: tuple[int, int],
) -> Trial:
    """`values` are the summed matrices as memory holds them, and `a` is their layout."""
    matrix = MatrixLayout(drawn[0].epilogue.output, Layout.ROW_MAJOR, alignment, problem.shape("C"))
    c, d = source_and_destination(problem, matrix, matrix)
    strides = {f"ld{name}": layout.leading_dimension for name, layout in zip("acd", (a, c, d), strict=True)}
    strides["stride_a"] = a.batch_stride
    trial = destination_trial(problem, *drawn, (c, d), tile)
    return extended(trial, {"A": a.input("A", a.encode(values))}, strides, strides)


def draw_partitions(
    term: Element,
    accumulator: Element,
    epilogue: LinearEpilogue,
    problem: CombinationProblem,
    random: np.random.Generator,
) -> Drawn:
    """Matrices of the type `term` and a C that can show an error, and what they must give."""
    with np.errstate(invalid="ignore"):
        return first_that_shows_errors(problem, _draws(term, accumulator, epilogue, problem, random))


def _draws(
    term: Element,
    accumulator: Element,
    epilogue: LinearEpilogue,
    problem: CombinationProblem,
    random: np.random.Generator,
) -> Iterator[Drawn]:
    output, shape = epilogue.output, (problem.k, problem.m, problem.n)
    while problem.data is Data.REAL:
        terms, c = (
            round_to(term, random.uniform(-1, 1, shape)),
            round_to(output, random.uniform(-1, 1, problem.shape("C"))),
        )
        reference = epilogue.on(PartitionSum(accumulator, terms), c, problem.alpha, problem.beta)
        yield reference, reference.within(rounded_sums(problem.k, accumulator), 1)

    def integers(element: Element, size: int, shape: tuple[int, ...]) -> Values:
        """Never zero, so that every term counts."""
        is_signed = element.kind != "unsigned" and (
            output.kind != "unsigned" or problem.data is Data.SATURATING
        )
        values = random.integers(-size if is_signed else 0, size, shape).astype(np.float64)
        return np.minimum(values + (values >= 0), limits(element)[1])

    # Mostly D holds every result, so that its rounding hides nothing.
    bits = {Data.WIDE_A: term.precision, Data.ROUNDING: output.precision + 1, Data.SATURATING: 9}
    size = 2 ** min(term.precision, bits.get(problem.data, max(1, output.precision - 3)))
    while size:
        c = integers(output, min(64, 2 ** max(1, output.precision - 4)), problem.shape("C"))
        terms = integers(term, size, shape)
        if problem.data is Data.SATURATING and term.kind == "unsigned":
            # Nothing cancels, so the rows grow from small to large.
            terms = np.ceil(terms * np.geomspace(1 / size, 1, problem.m)[:, None])
        reference = epilogue.on(PartitionSum(accumulator, terms), c, problem.alpha, problem.beta)
        if problem.nan_in_c and not output.is_integer:
            reference = replace(reference, c=c * np.nan)
        if not suits_exact_comparison(reference, problem):
            size //= 2
            continue
        if problem.data in SPECIAL_CLASSES:
            reference = _with_special_terms(problem.data, term, reference, random)
        yield reference, reference.exact()


def _with_special_terms(
    data: Data, term: Element, plain: Combination, random: np.random.Generator
) -> Combination:
    """The partitions are the columns of an A, and its B is all ones."""
    a = np.moveaxis(plain.operands["PARTITIONS"], 0, -1)

    def sum_of(special: Values, ones: Values) -> PartitionSum:
        return PartitionSum(plain.sum.accumulator, np.moveaxis(special, -1, 0))

    types = types_of_sums(term, plain.epilogue)
    return with_special_values(data, types, plain, (a, np.ones((a.shape[-1], 1))), sum_of, random)
