"""Says who waits for what, when no thread of a launch can go on."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from conformance.execution.ptx.instructions.effects import Wait
from conformance.execution.ptx.interpreter.program import Run
from conformance.execution.ptx.state.machine import Machine
from conformance.execution.ptx.syntax.instruction import Instruction
from conformance.execution.ptx.types import Mask, Violation
from conformance.verdict import FailureKind

_MOST_LISTED = 8


class _Stuck(NamedTuple):
    instruction: Instruction
    threads: Mask
    cause: str
    awaited: str


def describe_deadlock(
    machine: Machine,
    runs: Mapping[int, Run],
    waiting: Mapping[int, Mask],
    awaiting_lanes: Mapping[int, Mask],
    polling: Mapping[int, Mask],
) -> Violation:
    """The last three hold the threads that stand at each run. Only the first stuck cluster is described."""
    grid = machine.grid
    first = min(int(mask.argmax()) for queue in (waiting, awaiting_lanes, polling) for mask in queue.values())
    first_block = int(grid.cluster_of[first]) * grid.cluster_size

    def by_block(queue: Mapping[int, Mask]) -> Iterator[tuple[Run, Mask]]:
        for block in range(first_block, first_block + grid.cluster_size):
            for start, mask in sorted(queue.items()):
                if (threads := mask & (grid.block_of == block)).any():
                    yield runs[start], threads

    stuck = [
        _Stuck(
            run.first, threads, "threads poll for a write that no thread is left to make", "another's write"
        )
        for run, threads in by_block(polling)
    ]
    stuck += [
        _Stuck(run.last, threads, *run.ending.describe(machine, int(threads.argmax())))
        for run, threads in by_block(waiting)
        if isinstance(run.ending, Wait)
    ]
    lanes = [
        _Stuck(run.first, threads, "a warp instruction waits for lanes that never reach it", "other lanes")
        for run, threads in by_block(awaiting_lanes)
    ]
    stuck = sorted(stuck + lanes, key=_rank)
    machine.ordering.instruction = stuck[0].instruction
    lines = [_line(machine, each) for each in stuck[:_MOST_LISTED]]
    lines += [f"and {len(stuck) - _MOST_LISTED} more"] * (len(stuck) > _MOST_LISTED)
    thread = int(stuck[0].threads.argmax())
    return Violation(FailureKind.TIMEOUT, f"deadlock: {stuck[0].cause}", thread, waiting="\n".join(lines))


def _rank(stuck: _Stuck) -> int:
    """The likeliest cause comes first. Lanes and plain barriers are mostly held up by the others."""
    order = ("wrong transaction bytes", "threads poll", "an mbarrier", "a warp instruction")
    return next((rank for rank, words in enumerate(order) if stuck.cause.startswith(words)), len(order))


def _line(machine: Machine, stuck: _Stuck) -> str:
    grid = machine.grid
    block = grid.describe_block(int(grid.block_of[stuck.threads.argmax()]))
    warps = np.unique(grid.warp_of[stuck.threads] % grid.warps_per_block).tolist()
    who = f"warp{'s' * (len(warps) > 1)} {', '.join(map(str, warps))} of {block}"
    return f"{who}, at {stuck.instruction.opcode} on {stuck.instruction.place}, for {stuck.awaited}"
