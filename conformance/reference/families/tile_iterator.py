"""What each thread of a predicated tile iterator holds. A matrix here has its lines of memory as rows."""

from dataclasses import dataclass

import numpy as np

from conformance.reference.casts import Values


@dataclass(frozen=True, eq=False)
class TileWalkReference:
    matrix: Values
    tile: tuple[int, int]
    threads: int
    vector: int
    advance_axis: int
    start: int
    """Where along that axis every strip starts."""

    @property
    def visits(self) -> Values:
        return np.where(np.indices(self.matrix.shape)[self.advance_axis] >= self.start, 1.0, 0.0)

    @property
    def fragments(self) -> Values:
        """By block, step, thread and element. What lies outside the matrix is 0."""
        # With the direction of the walk first.
        matrix = np.moveaxis(self.matrix, self.advance_axis, 0)[self.start :]
        length, width = self.tile[self.advance_axis], self.tile[1 - self.advance_axis]
        # It is the first tile that is short, so that all later ones need no new predicates.
        residue = len(matrix) % length
        whole = np.insert(matrix, [residue] * (-residue % length), 0, axis=0)
        whole = np.pad(whole, ((0, 0), (0, -matrix.shape[1] % width)))
        tiles = whole.reshape(len(whole) // length, length, -1, width).transpose(2, 0, 1, 3)
        tiles = np.moveaxis(tiles, 2, 2 + self.advance_axis)
        # A tile's vectors, in the order of memory, are dealt to the threads like cards.
        dealt = tiles.reshape(*tiles.shape[:2], -1, self.threads, self.vector).swapaxes(2, 3)
        return dealt.reshape(*dealt.shape[:3], -1)
