"""`cp.async`, with which each thread copies a few bytes into shared memory."""

import numpy as np

from conformance.buffers import Bytes
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands, Reader, integer, register_bits
from conformance.execution.ptx.synchronisation.groups import MOST_PENDING_GROUPS
from conformance.execution.ptx.syntax.instruction import Operand
from conformance.execution.ptx.types import Array, Indices, Unsupported, Violation
from conformance.verdict import FailureKind


@spelling(r"cp\.async\.c[ag]\.shared(?:::cta)?\.global(?:\.L2::(?:64|128|256)B)?")
def copy_asynchronously(operands: Operands) -> Step:
    destination, source, size_operand, *limit = operands.take(3, 4)
    read_destination, read_source, size = (
        operands.address(destination),
        operands.address(source),
        integer(size_operand),
    )
    read_source_size = _source_size(operands, limit[0] if limit else size_operand, size)

    def step(machine: Machine) -> None:
        registers = machine.registers
        sources, sizes = (
            machine.selected(read_source(registers)),
            machine.selected(read_source_size(registers)),
        )
        values = _read_prefixes(machine, sources, sizes, size)
        machine.shared.copy_later(machine.selected(read_destination(registers)), values, machine.threads)

    return step


def _source_size(operands: Operands, operand: Operand, size: int) -> Reader:
    if register_bits(operand) == 1:
        ignore_source = operands.reader(operand, "pred")
        return lambda registers: np.where(ignore_source(registers), 0, size)
    return operands.reader(operand, "u32")


def _read_prefixes(machine: Machine, sources: Indices, sizes: Array, size: int) -> Bytes:
    """The first `sizes` bytes at each source, and then zeros. A size of 0 reads nothing at all."""
    memory, threads = machine.spaces["global"], machine.threads
    whole = (sizes == size).nonzero()[0]
    loaded = memory.load(sources.take(whole), size, threads.take(whole))
    rows = np.zeros(threads.size, loaded.dtype)
    rows[whole] = loaded
    values: Bytes = rows.view(np.uint8).reshape(-1, size)
    if np.count_nonzero(sizes) > whole.size:
        if (bad := (sizes > size) | (sizes > 0) & (sources % size != 0)).any():
            headline = f"a cp.async of {size} bytes has a misaligned or a larger source"
            raise Violation(FailureKind.FAULT, headline, int(threads[bad.argmax()]))
        row, byte = (np.arange(size) < sizes[:, None]).nonzero()
        values[row, byte] = memory.load(sources[row] + byte, 1, threads[row])
    return values


def pending_groups(operands: Operands) -> int:
    """The operand of any `wait_group`."""
    if (count := integer(*operands.take(1))) >= MOST_PENDING_GROUPS:
        raise Unsupported
    return count


@spelling(r"cp\.async\.commit_group")
def commit_group(operands: Operands) -> Step:
    return lambda machine: machine.copy_groups.commit(machine.warps)


@spelling(r"cp\.async\.wait_group")
def wait_group(operands: Operands) -> Step:
    pending = pending_groups(operands)
    return lambda machine: machine.copy_groups.wait(machine.warps, pending)


@spelling(r"cp\.async\.wait_all")
def wait_all(operands: Operands) -> Step:
    def step(machine: Machine) -> None:
        machine.copy_groups.commit(machine.warps)
        machine.copy_groups.wait(machine.warps, 0)

    return step
