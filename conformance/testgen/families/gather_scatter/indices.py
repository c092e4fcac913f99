"""Draws the indices of gathered and scattered operands, and moves their lines to those places."""

from dataclasses import replace
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from conformance.buffers import Buffer

Indices = NDArray[np.int64]


class Indexing(StrEnum):
    """Which lines the indices pick."""

    IN_ORDER = "in order"
    PERMUTED = "permuted"
    SPARSE = "sparse"
    """Some of a larger matrix, in any order. The others must be neither read nor written."""
    REPEATED = "repeated"
    """As sparse, and a gather takes some lines several times. In a scatter that would be a race."""
    ALL_ONE = "all one"
    """A gather takes one line for all."""


def draw_indices(indexing: Indexing, count: int, may_repeat: bool, random: np.random.Generator) -> Indices:
    if indexing is Indexing.IN_ORDER:
        return np.arange(count)
    if indexing is Indexing.PERMUTED:
        return random.permutation(count)
    # Never line 0, which a kernel takes if it reads past its indices into zeros.
    picked = 1 + random.permutation(2 * count + 3)[:count]
    if indexing is Indexing.SPARSE or not (may_repeat and count):
        return picked
    return random.choice(picked[: -(-count // 3) if indexing is Indexing.REPEATED else 1], count)


def first_with_same_index(indices: Indices) -> Indices:
    """For each line, the line whose values it must have."""
    _, first, inverse = np.unique(indices, return_index=True, return_inverse=True)
    return first[inverse]


def moved(buffer: Buffer, indices: Indices, line_stride: int, batch_stride: int) -> Buffer:
    """The buffer with each batch's lines at `indices`. The strides are in bytes."""
    batches = np.arange(buffer.lines.shape[1] // max(1, len(indices)))
    return replace(buffer, line_offsets=(batches[:, None] * batch_stride + indices * line_stride).ravel())
