"""`ldmatrix` and `stmatrix`, which move small matrices between shared memory and a warp's registers."""

from functools import cache

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.instructions.effects import Collective
from conformance.execution.ptx.instructions.elements import unpack
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine
from conformance.execution.ptx.state.operands import Operands, Reader, vector
from conformance.execution.ptx.types import Array, Indices

_ROW_BYTES = 16
_SHARED = r"\.shared(?:::cta)?"


def _row_addresses(machine: Machine, read: Reader, rows: int) -> tuple[Indices, Indices]:
    """Each of a warp's first lanes gives the address of one row. Returns those addresses and lanes."""
    addresses, threads = (
        values.reshape(-1, WARP_SIZE)[:, :rows].ravel()
        for values in (machine.selected(read(machine.registers)), machine.threads)
    )
    return addresses, threads


@cache
def _transposed_bytes(shape: str, registers: int) -> Indices:
    """For each byte of each lane of each register, its place among the bytes of the rows."""
    register, lane, byte = np.indices((registers, WARP_SIZE, 4))
    if shape == "m16n16":
        row, column = 16 * (register // 2) + 4 * (lane % 4) + byte, lane // 4 + 8 * (register % 2)
    else:
        row, column = 8 * register + 2 * (lane % 4) + byte % 2, lane // 4 + 8 * (byte // 2)
    places: Indices = (row * _ROW_BYTES + column).ravel()
    return places


@spelling(rf"ldmatrix\.sync\.aligned()(?:\.m8n8)?\.x([124])(\.trans)?(?:\.m8n8)?{_SHARED}\.b16()")
@spelling(rf"ldmatrix\.sync\.aligned\.(m8n16)\.x([124])(){_SHARED}\.b8x16\.b(4x16_p64|6x16_p32)")
@spelling(rf"ldmatrix\.sync\.aligned\.(m16n16)\.x([12])(\.trans){_SHARED}\.b8(?:x16\.b(4x16_p64|6x16_p32))?")
def load_matrices(
    operands: Operands, shape: str, matrices: str, transposed: str | None, packing: str | None
) -> Collective:
    count = int(matrices) * (2 if shape == "m16n16" else 1)
    destination, address = operands.take(2)
    targets, read = (
        [operands.slot(each, "b32") for each in vector(destination, count)],
        operands.address(address),
    )

    def step(machine: Machine) -> None:
        addresses, threads = _row_addresses(machine, read, 8 * count)
        rows = machine.shared.load(addresses, _ROW_BYTES, threads)
        if packing:
            rows = unpack(rows.view(np.uint8).reshape(-1, _ROW_BYTES), int(packing[0])).view(rows.dtype)
        fragments: Array
        if shape == "m16n16":
            by_warp = (
                rows.view(np.uint8)
                .reshape(-1, 8 * count * _ROW_BYTES)
                .take(_transposed_bytes(shape, count), axis=1)
            )
            fragments = by_warp.reshape(-1, count, 4 * WARP_SIZE).transpose(1, 0, 2)
        elif transposed:
            fragments = rows.view(np.uint16).reshape(-1, count, 8, 8).transpose(1, 0, 3, 2)
        else:
            fragments = rows.reshape(-1, count, 8).transpose(1, 0, 2)
        for slot, values in zip(targets, fragments.copy().view(np.uint32).reshape(count, -1), strict=True):
            machine.write_selected(slot, values)

    return Collective(step)


@spelling(rf"stmatrix\.sync\.aligned()(?:\.m8n8)?\.x([124])(\.trans)?(?:\.m8n8)?{_SHARED}\.b16")
@spelling(rf"stmatrix\.sync\.aligned\.(m16n8)\.x([124])(\.trans){_SHARED}\.b8")
def store_matrices(operands: Operands, shape: str, matrices: str, transposed: str | None) -> Collective:
    count = int(matrices)
    address, source = operands.take(2)
    readers, read = (
        [operands.reader(each, "b32") for each in vector(source, count)],
        operands.address(address),
    )

    def step(machine: Machine) -> None:
        registers = [machine.selected(each(machine.registers)).reshape(-1, WARP_SIZE) for each in readers]
        rows: Array = np.stack(registers, axis=1)
        if shape:
            rows = (
                rows.view(np.uint8)
                .reshape(len(rows), -1)
                .take(_transposed_bytes(shape, count).argsort(), axis=1)
            )
        elif transposed:
            rows = rows.view(np.uint16).reshape(-1, 8, 8).transpose(0, 2, 1).copy()
        addresses, threads = _row_addresses(machine, read, 8 * count)
        machine.shared.store(addresses, rows.view(np.uint8).reshape(-1, _ROW_BYTES), threads)
        machine.changes += 1

    return Collective(step)
