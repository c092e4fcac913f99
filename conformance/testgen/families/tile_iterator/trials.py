"""Lays out the matrix of a walk, and the fragments and visits that it must give."""

from dataclasses import replace

import numpy as np

from conformance.elements import s32
from conformance.kernels.families.tile_iterator.kernel import TileIterator
from conformance.layouts import Layout
from conformance.reference.comparison import Output
from conformance.reference.expectation import Expectation
from conformance.reference.families.tile_iterator import TileWalkReference
from conformance.testgen.families.tile_iterator.problems import Walk
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.trial import Trial, describe

# The last line of a far matrix lies past 2**32 elements.
_FAR_SPAN = 5 * 2**30


def walk_trial(kernel: TileIterator, walk: Walk, random: np.random.Generator) -> Trial:
    element, is_by_row = kernel.element, kernel.layout is Layout.ROW_MAJOR
    rows, columns = (walk.across, walk.along) if kernel.advance_axis else (walk.along, walk.across)
    # As distinct as the type allows, and never the 0 that stands for an element outside.
    values = random.permutation(rows * columns).reshape(1, rows, columns) % (2**element.precision - 1) + 1.0
    matrix = MatrixLayout(element, kernel.layout, kernel.alignment, (1, rows, columns))
    gap = _FAR_SPAN // (matrix.line_count - 1) // kernel.alignment if walk.far else walk.padding
    matrix = replace(matrix, leading_dimension=matrix.line_length + gap * kernel.alignment)

    by_line, axis = (values[0], kernel.advance_axis) if is_by_row else (values[0].T, 1 - kernel.advance_axis)
    reference = TileWalkReference(
        by_line, kernel.tile_by_line, kernel.threads, kernel.vector_length, axis, walk.start
    )
    fragments = reference.fragments
    blocks, steps, threads, length = fragments.shape
    fragments = fragments.reshape(blocks, steps * threads, length)
    visits = (reference.visits if is_by_row else reference.visits.T)[None]

    held = MatrixLayout(element, Layout.ROW_MAJOR, 1, fragments.shape, length, fragments[0].size)
    counts = replace(matrix, element=s32)
    arguments = {
        "rows": rows,
        "columns": columns,
        "lda": matrix.leading_dimension,
        "start": walk.start,
        "steps": steps,
        "blocks": blocks,
    }
    return Trial(
        description=describe(arguments),
        arguments={**arguments},
        buffers={
            "A": matrix.input("A", matrix.encode(values)),
            "fragments": held.output("fragments", held.unlike(fragments), threads),
            "visits": counts.output("visits", counts.encode(0 * values), kernel.tile_by_line[0]),
        },
        outputs=(
            Output("visits", Expectation(s32, visits), counts.decode, kernel.tile, layout=kernel.layout),
            Output("fragments", Expectation(element, fragments), held.decode, (threads, length)),
        ),
        operands={"A": values},
    )
