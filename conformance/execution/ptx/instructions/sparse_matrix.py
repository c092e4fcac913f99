"""Structured sparsity: `mma.sp`, and how it and `wgmma.sp` spread the kept half of A by its metadata."""

from collections.abc import Callable

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.instructions import fragments, rounding
from conformance.execution.ptx.instructions.effects import Collective
from conformance.execution.ptx.instructions.elements import ELEMENT_BITS
from conformance.execution.ptx.instructions.matrix import accumulate, layouts_of, multiplicand
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine
from conformance.execution.ptx.state.operands import Operands, integer
from conformance.execution.ptx.syntax.instruction import Operand
from conformance.execution.ptx.types import Array, Unsupported

_ROWS, _GROUP = 16, 4
_SPARSE = r"mma\.sp(::ordered_metadata)?\.sync\.aligned\.m16n8k"


def spreader(
    operands: Operands, metadata: Operand, selector: Operand, type_name: str, is_ordered: bool
) -> Callable[[Machine, Array], Array]:
    """Returns what turns the 16 compressed rows of each selected warp into whole ones."""
    read, pair, bits = operands.reader(metadata, "u32"), integer(selector), ELEMENT_BITS[type_name]
    if pair not in range(bits // 8):
        raise Unsupported
    undefined = 2.0**20 if type_name in ("s8", "u8") else np.nan
    # A row has two bits for each kept element, in the registers of two lanes of its quad.
    row, kept = np.indices((_ROWS, 256 // bits))
    if bits == 16:
        lane, shift = row % 8 * 4 + 2 * pair + kept // 8, row // 8 * 16 + kept % 8 * 2
    else:
        lane, shift = row % 8 * 4 + kept // 16 * 2 + row // 8, kept % 16 * 2

    def spread(machine: Machine, compressed: Array) -> Array:
        words = machine.selected(read(machine.registers)).reshape(-1, WARP_SIZE)
        places = words[:, lane] >> shift & _GROUP - 1
        first, second = places[..., ::2], places[..., 1::2]
        # The ISA leaves the result of other places undefined. It is no fault, since past the edge of A
        # CUTLASS gives whatever shared memory holds, and then stores nothing of those rows.
        is_invalid = (first >= second if is_ordered else first == second).repeat(2, axis=-1)
        compressed = np.where(is_invalid & (compressed != 0), undefined, compressed)
        whole = np.zeros((*compressed.shape[:-1], 2 * compressed.shape[-1]))
        np.put_along_axis(whole, kept // 2 * _GROUP + places, compressed, axis=-1)
        return whole

    return spread


@spelling(rf"{_SPARSE}(32)\.row\.col()\.(f16|f32)\.(f16)\.(f16)\.\4()")
@spelling(rf"{_SPARSE}(32)\.row\.col()\.(f32)\.(bf16)\.(bf16)\.f32()")
@spelling(rf"{_SPARSE}(64)\.row\.col(\.satfinite)?\.(s32)\.([su]8)\.([su]8)\.s32(\.satfinite)?")
def multiply_add(
    operands: Operands,
    ordered: str | None,
    k: str,
    saturates: str | None,
    d_type: str,
    a_type: str,
    b_type: str,
    saturates_last: str | None,
) -> Collective:
    d, a, b, c, metadata, selector = operands.take(6)
    a_layout, _, d_layout = layouts_of(_ROWS, int(k) // 2, a_type, d_type)
    read_a = multiplicand(operands, a, a_layout, a_type)
    read_b = multiplicand(operands, b, fragments.b_fragment(int(k), a_layout.per_register), b_type)
    spread = spreader(operands, metadata, selector, a_type, bool(ordered))

    def function(machine: Machine, c: Array) -> Array:
        warps, compressed = machine.warps, read_a(machine)
        products = np.zeros((len(compressed), _ROWS, 8))
        products[warps] = spread(machine, compressed[warps]) @ read_b(machine)[warps]
        sums = d_layout.from_matrices(products) + c
        return rounding.to_accumulator(sums, c.dtype, bool(saturates or saturates_last))

    return accumulate(operands, (d, c), d_layout, d_type, function)
