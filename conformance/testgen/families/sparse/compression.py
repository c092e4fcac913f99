"""Makes A sparse, and compresses it as `device::SparseGemm` takes it. On SM90 CUTLASS does that."""

from enum import StrEnum
from itertools import combinations

import numpy as np

from conformance.kernels.families.sparse.kernel import GROUP
from conformance.reference.casts import Values


class Sparsity(StrEnum):
    """What the groups of four along K hold."""

    FULL = "two values"
    FEWER = "two values or fewer"
    NEGATIVE_ZEROS = "two values or fewer, and -0"


def sparsified(a: Values, sparsity: Sparsity, random: np.random.Generator) -> Values:
    """Each pattern comes equally often, so a few groups already have them all."""
    counts = (2,) if sparsity is Sparsity.FULL else (2, 1, 0)
    kept = [places for count in counts for places in combinations(range(GROUP), count)]
    patterns = np.array([np.isin(np.arange(GROUP), places) for places in kept])
    choices = random.permutation(np.resize(random.permutation(len(patterns)), a.size // GROUP))
    zeros = random.choice([0.0, -0.0], a.shape) if sparsity is Sparsity.NEGATIVE_ZEROS else 0.0
    return np.where(patterns[choices].reshape(a.shape) & (a != 0), a, zeros)


def compressed(a: Values) -> tuple[Values, Values]:
    """Returns two values of each group, and their places in it. A group with fewer keeps its first zeros."""
    groups = a.reshape(*a.shape[:-1], a.shape[-1] // GROUP, GROUP)
    places = np.sort(np.argsort(groups == 0, kind="stable")[..., :2])
    half = (*a.shape[:-1], a.shape[-1] // 2)
    return np.take_along_axis(groups, places, -1).reshape(half), places.reshape(half)


def metadata_words(places: Values, word_bits: int) -> Values:
    """The places of one matrix as the kernel loads them, with a line for each two words of a row.

    A word holds the places of one row, two bits each and the first lowest. Rows 8 apart become neighbours,
    so that `ldmatrix` gives each lane the words that `mma.sp` wants from it.
    """
    rows, per_word, run = len(places), word_bits // 2, 512 // word_bits
    words = (places.reshape(rows, -1, per_word) << 2 * np.arange(per_word)).sum(axis=-1)
    woven = words.reshape(rows // run, run // 8, 8, words.shape[1]).swapaxes(1, 2)
    # Each square of two rows and two words then lies column by column.
    squares = woven.reshape(rows // 2, 2, words.shape[1] // 2, 2)
    lines: Values = (
        squares.transpose(2, 0, 3, 1).reshape(words.shape[1] // 2, 2 * rows).astype(f"u{word_bits // 8}")
    )
    return lines
