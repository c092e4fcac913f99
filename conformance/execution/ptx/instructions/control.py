"""Branches, exits, block barriers and fences."""

from conformance.execution.ptx.instructions.effects import Barrier, Branch, Exit
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.machine import Machine, Step
from conformance.execution.ptx.operands import Operands, integer
from conformance.execution.ptx.types import Violation
from conformance.verdict import FailureKind

_BARRIER = r"(?:bar|barrier)(?:\.cta)?"


@spelling(r"bra(?:\.uni)?")
def branch(operands: Operands) -> Branch:
    return Branch(operands.label(*operands.texts(1)))


@spelling(r"ret|exit")
def leave(operands: Operands) -> Exit:
    return Exit()


@spelling(r"trap|brkpt")
def trap(operands: Operands) -> Step:
    def step(machine: Machine) -> None:
        raise Violation(FailureKind.FAULT, "the kernel trapped", int(machine.threads[0]))

    return step


@spelling(rf"{_BARRIER}\.sync(?:\.aligned)?")
def barrier(operands: Operands) -> Barrier:
    """A barrier of the whole block. The form with a thread count is not implemented."""
    return Barrier(integer(*operands.texts(1)))


@spelling(rf"{_BARRIER}\.red\.(and|or)(?:\.aligned)?\.(pred)")
@spelling(rf"{_BARRIER}\.red\.(popc)(?:\.aligned)?\.(u32)")
def reducing_barrier(operands: Operands, reduction: str, result_type: str) -> Barrier:
    result, number, vote = operands.texts(3)
    return Barrier(
        integer(number), reduction, operands.reader(vote, "pred"), operands.slot(result, result_type)
    )


@spelling(r"fence\.(?:sc|acq_rel)\.(?:cta|gpu|sys)|membar\.(?:cta|gl|sys)|nanosleep\.u32")
def no_effect(operands: Operands) -> Step:
    """Every access is visible at once here, and a sleep may last no time."""
    return lambda machine: None
