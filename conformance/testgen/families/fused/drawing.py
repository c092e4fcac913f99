"""Draws the tensors of a fusion, to go with a GEMM's A, B and C."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conformance.fusions import INPUTS, Node, Op
from conformance.kernels.families.fused.kernel import FusedGemm
from conformance.reference.casts import Values, round_to
from conformance.reference.epilogues import Combination, LinearEpilogue
from conformance.reference.expectation import Expectation
from conformance.reference.families.fused import Fused
from conformance.testgen.combination_problems import Data
from conformance.testgen.families.fused.problems import FusedProblem
from conformance.testgen.gemms.drawing import Drawing
from conformance.testgen.operands.redrawing import first_that_shows_errors


class _BeforeACurve(LinearEpilogue):
    """It makes a drawing scale alpha down, although it is linear itself."""

    is_curved = True


def draw_fused(kernel: FusedGemm, problem: FusedProblem, drawing: Drawing) -> tuple[Combination, Fused]:
    """Returns the plain GEMM that `drawing` gave, and the tree applied to its sum."""
    if kernel.tree.is_curved:
        drawing = replace(drawing, epilogue=_BeforeACurve(**vars(drawing.epilogue)))
    plains = dict[Fused, Combination]()

    def draws() -> Iterator[tuple[Fused, Expectation]]:
        while True:
            plain, _ = drawing.draw(problem.has_any_scalars)
            rate = drawing.error_rate() if problem.has_real_values else None
            inputs = _inputs(kernel, problem, plain, drawing.random)
            fused = Fused(kernel.tree, kernel.output, plain.sum, inputs, plain.c.shape, rate)
            plains[fused] = plain
            yield fused, fused.expectations["D"]

    with np.errstate(invalid="ignore"):
        fused, _ = first_that_shows_errors(problem, draws())
    return plains[fused], fused


def _inputs(
    kernel: FusedGemm, problem: FusedProblem, plain: Combination, random: np.random.Generator
) -> dict[str, Values | float]:
    tree = kernel.tree
    c = np.zeros_like(plain.c) if problem.nan_in_c else plain.c
    inputs: dict[str, Values | float] = {"alpha": plain.alpha.real, "beta": plain.beta.real, "c": c}
    # Alpha keeps the sums within D's range. Where the tree has none, its widest factor takes that over.
    scaler = None if tree.having(Op.ALPHA) else max(tree.factors, key=_precision, default=None)
    for node in tree.having(*INPUTS):
        assert node.element
        batches, rows, columns = problem.shape("C")
        shape = (batches, rows if node.op.varies[0] else 1, columns if node.op.varies[1] else 1)
        if node in tree.factors:
            values = _factors(problem, shape, random) * (plain.alpha.real if node is scaler else 1)
        else:
            values = _terms(kernel, problem, shape, random)
        inputs[node.tensor] = round_to(node.element, values)
    return inputs


def _precision(node: Node) -> int:
    return node.element.precision if node.element else 0


def _signs(problem: FusedProblem, shape: tuple[int, ...], random: np.random.Generator) -> Values:
    return np.ones(shape) if problem.data is Data.POSITIVE else random.choice([-1.0, 1.0], shape)


def _factors(problem: FusedProblem, shape: tuple[int, ...], random: np.random.Generator) -> Values:
    """None exceeds 1. Beside sums that use all their bits, only powers of two keep the products exact."""
    if problem.has_real_values:
        sizes = random.uniform(0.25, 1, shape)
    else:
        sizes = random.choice(np.arange(1, 9) / 8 if problem.data is Data.SMALL else [0.5, 1], shape)
    signed: Values = sizes * _signs(problem, shape, random)
    return signed


def _terms(
    kernel: FusedGemm, problem: FusedProblem, shape: tuple[int, ...], random: np.random.Generator
) -> Values:
    """Never zero, so that each one counts."""
    sizes = random.uniform(0, 1, shape) if problem.has_real_values else random.integers(1, 17, shape)
    unit = 1 / 8 if kernel.tree.is_curved and not problem.has_real_values else 1
    signed: Values = unit * sizes * _signs(problem, shape, random) * np.copysign(1, problem.alpha.real)
    return signed
