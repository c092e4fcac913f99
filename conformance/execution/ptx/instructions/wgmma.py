"""Hopper's `wgmma`, the asynchronous matrix product of a warpgroup.

Its result is in the registers at once. `WgmmaRegisters` sees to it that nothing looks before the wait. Like
`mma`, it sums in float64 and rounds once, where the hardware keeps fewer bits for FP8.
"""

from collections.abc import Callable
from operator import is_

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.grid import WARPGROUP_SIZE, WARPS_PER_WARPGROUP
from conformance.execution.ptx.instructions import rounding
from conformance.execution.ptx.instructions.async_copies import pending_groups
from conformance.execution.ptx.instructions.descriptors import Extent, chunk_offsets, to_matrix
from conformance.execution.ptx.instructions.effects import Collective
from conformance.execution.ptx.instructions.elements import ELEMENT_BITS
from conformance.execution.ptx.instructions.matrix import layouts_of, multiplicand
from conformance.execution.ptx.instructions.sparse_matrix import spreader
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine
from conformance.execution.ptx.state.memory import WIDEST_ACCESS
from conformance.execution.ptx.state.operands import Operands, integer, vector
from conformance.execution.ptx.synchronisation.history import Access
from conformance.execution.ptx.synchronisation.ordering import Stream
from conformance.execution.ptx.synchronisation.wgmma_registers import FRAGMENT_OF_A
from conformance.execution.ptx.syntax.instruction import Operand, Vector
from conformance.execution.ptx.types import DTYPES, Array, Unsupported

_M = 64
_WGMMA = r"wgmma\.mma_async(\.sp)?\.sync\.aligned\.m64n(\d+)"


def _from_shared(
    operands: Operands, operand: Operand, extent: Extent, type_name: str, is_a: bool
) -> Callable[[Machine], Array]:
    """Returns what reads one matrix for each selected warpgroup."""
    read = operands.reader(operand, "u64")

    def gather(machine: Machine) -> Array:
        shared, thread = machine.shared, int(machine.threads[0])
        descriptors = machine.agreed(read, "a matrix descriptor", WARPGROUP_SIZE).tolist()
        offsets = np.array([chunk_offsets(each, extent, thread, of_blackwell=False) for each in descriptors])
        warps = machine.warps.reshape(-1, WARPS_PER_WARPGROUP, 1)
        indices = shared.chunk_indices(warps[:, :1] // machine.grid.warps_per_block, offsets, thread)
        # Each warp reads its own quarter of A's rows, and all of B.
        by_row = indices.swapaxes(1, 2) if extent.is_transposed else indices
        by_warp = by_row.reshape(len(warps), WARPS_PER_WARPGROUP if is_a else 1, -1)
        shared.history.read(Access(by_warp, WIDEST_ACCESS, warps, Stream.WGMMA))
        return to_matrix(shared.chunks.take(indices, axis=0), extent, type_name)

    return gather


def _from_registers(
    operands: Operands, operand: Operand, k: int, type_name: str
) -> Callable[[Machine], Array]:
    read = multiplicand(operands, operand, layouts_of(16, k, type_name, "f32")[0], type_name)
    return lambda machine: read(machine)[machine.warps].reshape(-1, _M, k)


def _accumulators(machine: Machine, slots: tuple[int, ...]) -> Array:
    """A new array with the axes register, warp and lane. What a `wgmma` has left lies in one already."""
    registers = [machine.registers[slot] for slot in slots]
    known = machine.derived.get((_WGMMA, slots))
    if known and all(map(is_, known[0], registers)):
        return np.array(known[1])
    rows = np.array([machine.whole(register).view(np.uint32) for register in registers])
    return rows.reshape(len(slots), -1, WARP_SIZE)


@spelling(rf"{_WGMMA}k(16|32)()\.(f16|f32)\.(f16)\.(f16)()")
@spelling(rf"{_WGMMA}k(16|32)()\.(f32)\.(bf16)\.(bf16)()")
@spelling(rf"{_WGMMA}k(8)()\.(f32)\.(tf32)\.(tf32)()")
@spelling(rf"{_WGMMA}k(32|64)()\.(f16|f32)\.(e4m3|e5m2)\.(e4m3|e5m2)()")
@spelling(rf"{_WGMMA}k(32|64)(\.satfinite)?\.(s32)\.([su]8)\.([su]8)(\.satfinite)?")
def multiply_add(
    operands: Operands,
    sparse: str | None,
    n_text: str,
    k: str,
    saturates: str | None,
    d_type: str,
    a_type: str,
    b_type: str,
    saturates_last: str | None,
) -> Collective:
    n, dtype, element_bytes = int(n_text), DTYPES[d_type], ELEMENT_BITS[a_type] // 8
    # A has 32 bytes of K in every form. A sparse one stands for twice as many.
    b_bytes = int(k) * element_bytes
    if b_bytes != (64 if sparse else 32):
        raise Unsupported
    d, a, b, *rest = operands.take(*((6, 8, 9, 10) if sparse else (4, 6, 7, 8)))
    spread = spreader(operands, rest.pop(0), rest.pop(0), a_type, is_ordered=False) if sparse else None
    keeps_d, *immediates = rest
    signs, transposes = list(map(integer, immediates[:2])), [0, 0, *map(integer, immediates[2:])]
    is_negated = signs.count(-1) == 1
    accumulators, fragment = vector(d, n * dtype.itemsize // 8), a.items if isinstance(a, Vector) else ()
    if fragment:
        read_a = _from_registers(operands, a, 32 // element_bytes, a_type)
    else:
        read_a = _from_shared(operands, a, Extent(_M, element_bytes, bool(transposes[-2])), a_type, is_a=True)
    read_b = _from_shared(
        operands, b, Extent(n, element_bytes, bool(transposes[-1]), b_bytes), b_type, is_a=False
    )
    slots, read_keeps_d = (
        tuple(operands.slot(each, "b32") for each in accumulators),
        operands.reader(keeps_d, "pred"),
    )
    rows = np.array([operands.wgmma_row(each) for each in (*accumulators, *fragment)])
    roles = np.array([n] * len(accumulators) + [FRAGMENT_OF_A] * len(fragment))
    # D is split by warp, upper or lower 8 rows, row, 8 columns, pair of columns and column.
    # These are the same axes in the order of the registers and then of the threads.
    axes = (3, 1, 0, 2, 4, 5) if d_type == "f16" else (3, 1, 5, 0, 2, 4)

    def step(machine: Machine) -> None:
        warps, keeps = machine.warps, machine.agreed(read_keeps_d, "whether to add to D")
        machine.wgmma_registers.issue(rows, roles, warps, keeps)
        a_values = -read_a(machine) if is_negated else read_a(machine)
        if spread:
            a_values = spread(machine, a_values.reshape(warps.size, 16, -1)).reshape(-1, _M, int(k))
        products = (a_values @ read_b(machine).swapaxes(1, 2)).reshape(-1, 2, 8, n // 8, 4, 2)
        sums = products.transpose(axes).reshape(len(slots), warps.size, -1)
        block = _accumulators(machine, slots)
        if np.count_nonzero(keeps):
            old = block.take(warps, axis=1).view(dtype)
            sums += old if keeps.all() else np.where(keeps[:, None], old, 0)
        rounded = rounding.to_accumulator(sums, dtype, bool(saturates or saturates_last))
        block[:, warps] = np.ascontiguousarray(rounded).view(np.uint32)
        registers = list(block.reshape(len(slots), -1))
        machine.derived[_WGMMA, slots] = registers, block
        for slot, values in zip(slots, registers, strict=True):
            machine.registers[slot] = values

    return Collective(step, lanes=WARPGROUP_SIZE)


@spelling(r"wgmma\.fence\.sync\.aligned")
def fence(operands: Operands) -> Collective:
    return Collective(lambda machine: machine.wgmma_registers.fence(machine.warps), lanes=WARPGROUP_SIZE)


@spelling(r"wgmma\.commit_group\.sync\.aligned")
def commit_group(operands: Operands) -> Collective:
    return Collective(lambda machine: machine.wgmma_registers.commit(machine.warps), lanes=WARPGROUP_SIZE)


@spelling(r"wgmma\.wait_group\.sync\.aligned")
def wait_group(operands: Operands) -> Collective:
    pending = pending_groups(operands)
    return Collective(
        lambda machine: machine.wgmma_registers.wait(machine.warps, pending), lanes=WARPGROUP_SIZE
    )
