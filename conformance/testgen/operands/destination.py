"""C, D and the scalars of a trial: the part that every family with an epilogue shares."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from conformance.buffers import Buffer
from conformance.layouts import Layout
from conformance.reference.comparison import Output
from conformance.reference.epilogues import Combination
from conformance.reference.expectation import Expectation
from conformance.testgen.combination_problems import BATCH_FACTORS, CombinationProblem, Scalars, Strides
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.trial import Trial, describe

# In accesses. They all differ, so that a kernel cannot use one operand's stride for another.
_LINE_PADDING = {"A": 1, "B": 3, "C": 2, "D": 5, "aux": 4, "store": 6}
_BATCH_PADDING = {"A": 7, "B": 2, "C": 11, "D": 4, "aux": 5, "store": 3}
# Four of these pass 2**32 elements and 2**32 bytes, where signed and unsigned 32-bit offsets have wrapped.
_FAR_STRIDE = 2**30


def with_strides(name: str, matrix: MatrixLayout, strides: Strides) -> MatrixLayout:
    """Gives the operand `name` its leading dimension and its batch stride."""
    padding = 0 if strides is Strides.PACKED else matrix.alignment
    far = _FAR_STRIDE * max(1, 8 // matrix.element.bits)
    leading = matrix.line_length + -matrix.line_length % matrix.alignment + _LINE_PADDING[name] * padding
    if strides is Strides.FAR_LINES:
        leading += far
    batch_stride = matrix.line_count * leading + _BATCH_PADDING[name] * padding
    if strides is Strides.FAR_BATCHES:
        batch_stride += 2 * far
    return replace(matrix, leading_dimension=leading, batch_stride=batch_stride if matrix.shape[0] > 1 else 0)


def source_and_destination(
    problem: CombinationProblem, c: MatrixLayout, d: MatrixLayout
) -> tuple[MatrixLayout, MatrixLayout]:
    d = with_strides("D", d, problem.strides)
    return d if problem.in_place else with_strides("C", c, problem.strides), d


def destination_trial(
    problem: CombinationProblem,
    reference: Combination,
    expectation: Expectation,
    layouts: tuple[MatrixLayout | None, MatrixLayout],
    tile: tuple[int, int],
) -> Trial:
    """A trial that holds only C, D, the sizes and the scalars. The caller adds A and B with `extended`.

    `layouts` are those of C, if there is one, and of D.
    """
    c, d = layouts
    before = d.encode(reference.c) if problem.in_place else d.unlike(expectation.rounded)
    buffers = {"D": d.output("D", before, tile_lines=tile[d.layout is Layout.COLUMN_MAJOR])}
    if c and not problem.null_c:
        buffers["C"] = buffers["D"] if problem.in_place else c.input("C", c.encode(reference.c[: c.shape[0]]))
    alpha, beta = reference.alpha, reference.beta
    sizes = {name: getattr(problem, name) for name in ("m", "n", "k")}
    scalars = {
        "alpha": alpha.real,
        "alpha_imaginary": alpha.imag,
        "beta": beta.real,
        "beta_imaginary": beta.imag,
    }
    shown = {"alpha": f"{alpha:g}", "beta": f"{beta:g}"} | ({"c": "null"} if problem.null_c else {})
    if problem.scalars is not Scalars.BY_VALUE:
        shown["scalars"] = problem.scalars
        for place, name in enumerate(("alpha", "beta") if c else ("alpha",)):
            buffer, scalars[f"stride_{name}"] = _on_the_device(problem, reference, name, place)
            buffers[buffer.name] = buffer
    return Trial(
        description=describe(sizes | shown),
        arguments=sizes | scalars,
        buffers=buffers,
        outputs=(Output("D", expectation, d.decode, tile, layout=d.layout),),
        launches=problem.launches,
        operands=reference.operands,
    )


def _on_the_device(
    problem: CombinationProblem, reference: Combination, name: str, place: int
) -> tuple[Buffer, int]:
    """Alpha, whose `place` is 0, or beta. Returns its buffer, and its stride from one batch to the next."""
    element, is_per_batch = reference.epilogue.compute, problem.scalars is Scalars.PER_BATCH
    factors = (
        np.resize([each[place] for each in BATCH_FACTORS], problem.batch) if is_per_batch else np.ones(1)
    )
    values = factors * (getattr(reference, name) if element.is_complex else getattr(reference, name).real)
    stride = (1 + place) * is_per_batch
    layout = MatrixLayout(element, Layout.ROW_MAJOR, 1, (len(values), 1, 1), 1, stride)
    return layout.input(f"device_{name}", layout.encode(values.reshape(layout.shape))), stride


def extended(
    trial: Trial, buffers: Mapping[str, Buffer], arguments: Mapping[str, float], shown: Mapping[str, object]
) -> Trial:
    """The trial with more buffers and arguments. `shown` is added to its description."""
    return replace(
        trial,
        description=f"{trial.description} {describe(shown)}",
        arguments={**trial.arguments, **arguments},
        buffers={**buffers, **trial.buffers},
    )
