"""Cluster launch control, with which a running cluster takes over the tile of one that has not started."""

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.instructions.mbarriers import shared_address
from conformance.execution.ptx.instructions.table import compute, spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands, vector
from conformance.execution.ptx.types import Array

_RESPONSE_BYTES = 16
# A response is opaque. Here it is three coordinates and this word, or else poison.
_CANCELLED = 1
_QUERY = r"clusterlaunchcontrol\.query_cancel"


def _words(responses: Array) -> Array:
    return responses.view(np.uint32).reshape(-1, 4)


@spelling(
    r"clusterlaunchcontrol\.try_cancel\.async(?:\.shared::cta)?\.mbarrier::complete_tx::bytes"
    r"(\.multicast::cluster::all)?\.b128"
)
def try_cancel(operands: Operands, multicast: str | None) -> Step:
    readers = [shared_address(operands, operand) for operand in operands.take(2)]

    def step(machine: Machine) -> None:
        shared, everyone = machine.shared, (1 << machine.grid.cluster_size) - 1
        for thread, address, barrier_address in machine.by_thread(*readers):
            block, offset = shared.find(address, _RESPONSE_BYTES, thread)
            barrier_offset = shared.find_mbarrier(barrier_address, thread).offset
            first_block = machine.launcher.cancel()
            words = np.array([[*first_block, _CANCELLED] if first_block else [0xFFFFFFFF] * 4], np.uint32)
            for target in shared.blocks_in(everyone, thread) if multicast else [block]:
                barrier = shared.mbarrier_at(target, barrier_offset, thread)
                barrier.admit_copy(thread // WARP_SIZE)
                shared.write_chunks(target, np.array([offset]), words.view(np.uint8), thread, barrier)
                barrier.deliver(thread // WARP_SIZE, _RESPONSE_BYTES)
        machine.changes += 1

    return step


@spelling(rf"{_QUERY}\.is_canceled\.pred\.b128")
def is_cancelled(operands: Operands) -> Step:
    return compute(operands, lambda responses: _words(responses)[:, 3] == _CANCELLED, "pred", "b128")


@spelling(rf"{_QUERY}\.get_first_ctaid::([xyz])\.b32\.b128")
def coordinate(operands: Operands, axis: str) -> Step:
    return compute(operands, lambda responses: _words(responses)[:, "xyz".index(axis)].copy(), "b32", "b128")


@spelling(rf"{_QUERY}\.get_first_ctaid\.v4\.b32\.b128")
def coordinates(operands: Operands) -> Step:
    results, response = operands.take(2)
    targets, read = (
        [operands.slot(each, "b32") for each in vector(results, 4)],
        operands.reader(response, "b128"),
    )

    def step(machine: Machine) -> None:
        for slot, values in zip(targets, _words(read(machine.registers)).T.copy(), strict=True):
            machine.write(slot, values)

    return step
