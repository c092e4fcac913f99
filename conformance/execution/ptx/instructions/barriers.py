"""The barriers of a block and of a cluster, and fences."""

from collections.abc import Iterator

import numpy as np

from conformance.execution.ptx.instructions.effects import Collective, Wait
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands, Reader
from conformance.execution.ptx.types import Array, Mask

_BARRIER = r"(?:bar|barrier)(?:\.cta)?"
_WHOLE_WARP = np.array([0xFFFFFFFF], np.uint32)
_NEVER_REACHED = "a barrier waits for threads that never reach it"


def _by_value(machine: Machine, read: Reader, mask: Mask) -> Iterator[tuple[int, Mask]]:
    """The threads of `mask`, grouped by an operand."""
    values = read(machine.registers)
    if len(values) == 1:
        yield int(values[0]), mask
    else:
        yield from ((value, mask & (values == value)) for value in np.unique(values[mask]).tolist())


def _arrival(number: Reader, count: Reader, waits: bool) -> Step:
    def step(machine: Machine) -> None:
        for barrier, mask in _by_value(machine, number, machine.mask):
            for threads, those in _by_value(machine, count, mask):
                machine.barriers.arrive(barrier, threads, those, waits)

    return step


def _whole_block(number: Reader, vote: Reader | None = None) -> Step:
    def step(machine: Machine) -> None:
        for barrier, mask in _by_value(machine, number, machine.mask):
            machine.barriers.synchronise(barrier, mask, vote(machine.registers) if vote else None)

    return step


def _wait(number: Reader, arrive: Step, leave: Step | None = None) -> Wait:
    def describe(machine: Machine, thread: int) -> tuple[str, str]:
        barrier = int(machine.whole(number(machine.registers))[thread])
        return _NEVER_REACHED, machine.barriers.describe_wait(barrier, thread)

    return Wait(lambda machine: ~machine.barriers.blocked, describe, arrive, leave)


@spelling(rf"{_BARRIER}\.sync(?:\.aligned)?")
def synchronise(operands: Operands) -> Wait:
    number, *count = (operands.reader(operand, "u32") for operand in operands.take(1, 2))
    return _wait(number, _arrival(number, count[0], waits=True) if count else _whole_block(number))


@spelling(rf"{_BARRIER}\.arrive(?:\.aligned)?")
def arrive(operands: Operands) -> Collective:
    number, count = (operands.reader(operand, "u32") for operand in operands.take(2))
    return Collective(_arrival(number, count, waits=False), lambda registers: _WHOLE_WARP)


@spelling(rf"{_BARRIER}\.red\.(and|or)(?:\.aligned)?\.(pred)")
@spelling(rf"{_BARRIER}\.red\.(popc)(?:\.aligned)?\.(u32)")
def reduce(operands: Operands, reduction: str, result_type: str) -> Wait:
    """The form with a count of threads is not implemented."""
    result, barrier, vote = operands.take(3)
    target, number = operands.slot(result, result_type), operands.reader(barrier, "u32")

    def leave(machine: Machine) -> None:
        ayes, voters = machine.barriers.tallies()
        results: dict[str, Array] = {"and": ayes == voters, "or": ayes > 0, "popc": ayes}
        machine.write(target, results[reduction])

    return _wait(number, _whole_block(number, operands.reader(vote, "pred")), leave)


@spelling(r"barrier\.cluster\.arrive(?:\.release|(\.relaxed))?(?:\.aligned)?")
def arrive_in_cluster(operands: Operands, relaxed: str | None) -> Collective:
    def step(machine: Machine) -> None:
        machine.cluster_barrier.arrive(machine.mask, machine.warps, bool(relaxed))

    return Collective(step, lambda registers: _WHOLE_WARP)


@spelling(r"barrier\.cluster\.wait(?:\.acquire)?(?:\.aligned)?")
def wait_in_cluster(operands: Operands) -> Wait:
    return Wait(
        lambda machine: machine.cluster_barrier.may_pass,
        lambda machine, thread: (_NEVER_REACHED, machine.cluster_barrier.describe_wait(thread)),
        leave=lambda machine: machine.cluster_barrier.pass_through(machine.mask, machine.warps),
    )


@spelling(r"fence(?:\.(?:sc|acq_rel))?\.(cta|cluster|gpu|sys)|fence\.cluster\.acq_rel|membar\.(cta|gl|sys)")
def fence(operands: Operands, *scopes: str | None) -> Step:
    """Global memory is sequentially consistent here, so it matters only to a relaxed arrival."""
    return lambda machine: machine.ordering.fence(machine.warps, within_block="cta" in scopes)


@spelling(r"fence\.release\.sync_restrict::shared::cta\.cluster")
def fence_own_shared_memory(operands: Operands) -> Step:
    """It covers only the block's shared memory, but the order of other accesses is not tracked apart."""
    return fence(operands, "cluster")


@spelling(r"fence\.mbarrier_init\.release\.cluster")
def fence_initialisations(operands: Operands) -> Step:
    return lambda machine: machine.ordering.fence_initialisations(machine.warps)


@spelling(r"fence\.proxy\.async(?:\.shared::(?:cta|cluster))?")
def fence_proxies(operands: Operands) -> Step:
    return lambda machine: machine.ordering.fence_proxies(machine.warps)


@spelling(r"fence\.proxy\.async\.global|tcgen05\.fence::(?:before|after)_thread_sync")
def unchecked_fence(operands: Operands) -> Step:
    """Global memory has no proxies here. For tcgen05 see `tensor_fences_implied` in docs/findings.md."""
    return lambda machine: None
