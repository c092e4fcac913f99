"""`tensormap`: a kernel changes a TMA descriptor, as grouped GEMMs do between one group and the next."""

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.plan import TENSOR_MAP_BYTES
from conformance.execution.ptx.instructions.effects import Collective
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state import tensor_map
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.memory import WIDEST_ACCESS
from conformance.execution.ptx.state.operands import Operands, integer
from conformance.execution.ptx.types import Indices, Unsupported, Violation
from conformance.verdict import FailureKind

_SCOPE = r"\.(?:cta|cluster|gpu|sys)"


def _chunks_at(address: int, thread: int) -> tuple[Indices, Indices]:
    """The addresses of a descriptor's chunks, and the thread once for each."""
    if address % TENSOR_MAP_BYTES:
        raise Violation(
            FailureKind.FAULT, "a kernel changes a descriptor that is not aligned to 128 bytes", thread
        )
    addresses = address + np.arange(0, TENSOR_MAP_BYTES, WIDEST_ACCESS)
    return addresses, np.full(addresses.size, thread)


def _load(machine: Machine, space: str, address: int, thread: int) -> bytes:
    addresses, threads = _chunks_at(address, thread)
    return machine.spaces[space].load(addresses, WIDEST_ACCESS, threads).tobytes()


def _store(machine: Machine, space: str, address: int, content: bytes, thread: int) -> None:
    addresses, threads = _chunks_at(address, thread)
    machine.spaces[space].store(
        addresses, np.frombuffer(content, np.uint8).reshape(addresses.size, -1), threads
    )
    if space == "global":
        machine.descriptor_holders[address] = set()
    machine.changes += 1


@spelling(r"tensormap\.replace\.tile\.global_(address|stride)\.(global|shared)(?:::cta)?\.b1024\.(b64)")
@spelling(r"tensormap\.replace\.tile\.global_(dim)\.(global|shared)(?:::cta)?\.b1024\.(b32)")
def replace(operands: Operands, field: str, space: str, type_name: str) -> Step:
    place, *ordinal, value = operands.take(2 if field == "address" else 3)
    axis = integer(ordinal[0]) if ordinal else 0
    readers = operands.address(place), operands.reader(value, type_name)

    def step(machine: Machine) -> None:
        for thread, address, new in machine.by_thread(*readers):
            if field != "dim" and new % WIDEST_ACCESS:
                headline = (
                    f"a kernel gives a descriptor the {field} {new:#x}, which is no multiple of 16 bytes"
                )
                raise Violation(FailureKind.FAULT, headline, thread)
            changed = tensor_map.with_field(_load(machine, space, address, thread), field, axis, new)
            _store(machine, space, address, changed, thread)

    return step


@spelling(
    rf"tensormap\.cp_fenceproxy\.global\.shared::cta\.tensormap::generic\.release{_SCOPE}\.sync\.aligned"
)
def publish(operands: Operands) -> Collective:
    destination, source, size = operands.take(3)
    if integer(size) != TENSOR_MAP_BYTES:
        raise Unsupported
    readers = operands.address(destination), operands.address(source)

    def step(machine: Machine) -> None:
        targets, origins = (machine.agreed(read, "the address of a descriptor").tolist() for read in readers)
        for thread, target, origin in zip(
            machine.threads[::WARP_SIZE].tolist(), targets, origins, strict=True
        ):
            _store(machine, "global", target, _load(machine, "shared", origin, thread), thread)

    return Collective(step)


@spelling(rf"fence\.proxy\.tensormap::generic\.acquire{_SCOPE}")
def acquire(operands: Operands) -> Step:
    read = operands.address(operands.take(2)[0])

    def step(machine: Machine) -> None:
        for thread, address in machine.by_thread(read):
            if address in machine.descriptor_holders:
                machine.descriptor_holders[address].add(thread // machine.grid.block_size)

    return step


@spelling(rf"fence\.proxy\.tensormap::generic\.release{_SCOPE}")
def release(operands: Operands) -> Step:
    """Global memory has a changed descriptor at once here, so only the acquiring side is checked."""
    return lambda machine: None
