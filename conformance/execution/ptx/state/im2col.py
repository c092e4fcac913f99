"""TMA's im2col mode: one copy takes some channels of each pixel on a walk through the images."""

import numpy as np

from conformance.execution.ptx.types import Indices


class PixelWalk:
    """The places at which a filter starts, in the order of the images' pixels. The innermost axis is first.

    Along each spatial axis they run from the lower corner, in steps, up to the last pixel moved by the upper
    corner. Past the last place of one image comes the first of the next.
    """

    def __init__(
        self, extents: list[int], steps: list[int], lower: list[int], upper: list[int], pixels: int
    ) -> None:
        """All but `pixels` have one entry for each spatial axis."""
        self._lower, self._steps, self._pixels = lower, steps, pixels
        self._last = [extent - 1 + corner for extent, corner in zip(extents, upper, strict=True)]

    def holds(self, start: list[int]) -> bool:
        return all(low <= at <= last for low, at, last in zip(self._lower, start, self._last, strict=False))

    def places(self, start: list[int]) -> list[Indices]:
        """The coordinates of each pixel of one copy, along every spatial axis and then among the images."""
        carried, coordinates = np.arange(self._pixels), []
        for first, low, last, step in zip(start, self._lower, self._last, self._steps, strict=False):
            # The first line goes on from where the copy starts, and each later one from the corner.
            beyond = carried - ((last - first) // step + 1)
            lines, place = np.divmod(beyond, (last - low) // step + 1)
            coordinates.append(np.where(beyond < 0, first + carried * step, low + place * step))
            carried = np.where(beyond < 0, 0, lines + 1)
        return [*coordinates, start[-1] + carried]
