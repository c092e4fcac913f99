"""Adds Blackwell's tensors of scales to a GEMM's trial."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from conformance.buffers import POISON, Buffer, Bytes
from conformance.elements import Element, f32
from conformance.kernels.families.block_scaled.kernel import BlockScaledGemm
from conformance.layouts import Layout
from conformance.reference import casts
from conformance.reference.casts import Values
from conformance.reference.comparison import Output
from conformance.reference.epilogues import Combination
from conformance.reference.expectation import Expectation
from conformance.reference.families.block_scaled import ScaledOutput
from conformance.testgen.trial import Trial

_TMA_BYTES = 16
# Not a power of two, so that a kernel which drops it cannot pass with the neighbouring scale.
_NORM = 2.75


def scaled_trial(
    kernel: BlockScaledGemm,
    reference: Combination,
    expectation: Expectation,
    trial_of: Callable[[Expectation], Trial],
) -> Trial:
    """`trial_of` lays out the GEMM without its scales, given what D must be."""
    along_k = {"SFA": reference.operands["SFA"], "SFB": reference.operands["SFB"].swapaxes(1, 2)}
    buffers = {
        name: Buffer.whole(name, TiledScales(kernel.scales[0], each.shape).encode(each), _TMA_BYTES)
        for name, each in along_k.items()
    }
    if not kernel.output_scales:
        trial = trial_of(expectation)
        return replace(trial, buffers=trial.buffers | buffers)

    element, vector, layout = kernel.output_scales
    by_column = layout is Layout.COLUMN_MAJOR
    block = (vector, 1) if by_column else (1, vector)
    scaled = ScaledOutput(expectation, kernel.output, element, block, _NORM)
    scales = scaled.scales()
    trial = trial_of(scaled.values(scales.rounded))

    def by_vector(values: Values) -> Values:
        return values.swapaxes(1, 2) if by_column else values

    tiled = TiledScales(element, by_vector(scales.ideal).shape)
    buffers["SFD"] = Buffer.whole("SFD", np.full(tiled.size, POISON, np.uint8), _TMA_BYTES, writable=True)
    buffers["norm"] = Buffer.whole("norm", casts.encode(f32, np.array([_NORM])), 4)
    (d,) = trial.outputs
    outputs = (
        Output(
            "SFD",
            scales,
            lambda lines: by_vector(tiled.decode(lines)),
            (d.tile[0] // block[0], d.tile[1] // block[1]),
        ),
        replace(d, revise=lambda earlier: scaled.values(earlier["SFD"])),
    )
    return replace(trial, buffers=trial.buffers | buffers, outputs=outputs)


@dataclass(frozen=True)
class TiledScales:
    """Blackwell keeps scales in tiles of 128 lines by 4 scales, and within those by line modulo 32."""

    element: Element
    shape: tuple[int, ...]
    """Batches, lines, and scales in a line."""

    @property
    def size(self) -> int:
        return self.shape[0] * self._tiles[0] * self._tiles[1] * 512

    def encode(self, values: Values) -> Bytes:
        # The padding multiplies the zeros past the end of K, so it cannot be NaN.
        content = np.zeros(self.size, np.uint8)
        content[self._offsets] = casts.encode(self.element, values)
        return content

    def decode(self, content: Bytes) -> Values:
        """A kernel may write what it likes to the padding."""
        return casts.decode(self.element, content.ravel()[self._offsets])

    @property
    def _tiles(self) -> tuple[int, int]:
        return -(-self.shape[1] // 128), -(-self.shape[2] // 4)

    @property
    def _offsets(self) -> Values:
        batch, line, scale = np.indices(self.shape, sparse=True)
        tile = (batch * self._tiles[0] + line // 128) * self._tiles[1] + scale // 4
        offsets: Values = tile * 512 + line % 32 * 16 + line % 128 // 32 * 4 + scale % 4
        return offsets
