"""Says where the wrong elements of an output lie, in words and as a small map."""

import base64

import numpy as np

from conformance.reference.casts import Values
from conformance.reference.expectation import Expectation
from conformance.verdict import Failure, FailureKind

_EXAMPLES = 4
# Of the largest value. It is a few last places of a bf16.
_SLIGHT = 2**-5

_MOST_CELLS = 64


def wrong_elements(
    name: str, tile: tuple[int, int], expectation: Expectation, actual: Values, rejected: Values
) -> Failure:
    wrong, is_batched = np.argwhere(rejected), len(actual) > 1
    rows = []
    for index in map(tuple, wrong[:_EXAMPLES].tolist()):
        bound = "" if expectation.bound is None else f" ± {expectation.bound[index]:.2g}"
        position = list(index if is_batched else index[1:])
        rows.append((str(position), f"expected {expectation.rounded[index]}{bound}", f"got {actual[index]}"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    examples = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    comparison = "exact comparison" if expectation.is_exact else "beyond the derived bound"
    failure = Failure(
        FailureKind.MISMATCH,
        f"{len(wrong):,} of {actual.size:,} elements of {name} differ ({comparison})",
        {"where": "\n".join([_region(wrong, actual.shape, tile), *examples])},
    )
    failure.picture = _picture(wrong, actual.shape, tile)
    with np.errstate(invalid="ignore"):
        errors = np.abs(actual[rejected] - expectation.ideal[rejected])
        failure.is_slight = bool(errors.max() <= _SLIGHT * np.abs(expectation.ideal).max())
    return failure


def _picture(wrong: Values, shape: tuple[int, ...], tile: tuple[int, int]) -> str:
    """One bit for each cell, row by row: whether it has a wrong element in any batch."""
    extent = np.array(shape[1:])
    # A power of two, so that cells mostly end where tiles do.
    cell = 2 ** np.ceil(np.log2(np.maximum(1, extent / _MOST_CELLS))).astype(int)
    cells = np.zeros(-(-extent // cell), np.bool_)
    cells[*(wrong[:, 1:] // cell).T] = True
    sizes = " ".join(f"{rows}x{columns}" for rows, columns in (extent, tile, cell))
    return f"{sizes} {base64.b64encode(np.packbits(cells).tobytes()).decode()}"


def _region(wrong: Values, shape: tuple[int, ...], tile: tuple[int, int]) -> str:
    first, last = wrong.min(axis=0), wrong.max(axis=0)
    spans = [
        f"{name} {low}-{high}"
        if high > low
        else f"{name.removesuffix('es' if name == 'batches' else 's')} {low}"
        for name, low, high in zip(("batches", "rows", "columns"), first, last, strict=True)
    ]
    tiles = np.unique(wrong // (1, *tile), axis=0)
    counts = -(-np.array(shape) // (1, *tile))
    is_last = (counts > 1) & (tiles == counts - 1).all(axis=0)
    if is_last[1] and is_last[2]:
        summary = "the last tile in both directions"
    elif is_last[1] or is_last[2]:
        summary = f"the last {'row' if is_last[1] else 'column'} of tiles"
    else:
        summary = "every tile" if len(tiles) == counts.prod() else f"{len(tiles)} of {counts.prod()} tiles"
    return f"{', '.join(spans if shape[0] > 1 else spans[1:])}: {summary}"
