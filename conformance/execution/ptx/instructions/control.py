"""Branches, exits, and instructions that change no result."""

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.grid import WARPGROUP_SIZE
from conformance.execution.ptx.instructions.effects import Branch, Collective, Exit, Switch
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands, label, vector
from conformance.execution.ptx.syntax.instruction import Symbol
from conformance.execution.ptx.types import Unsupported, Violation
from conformance.verdict import FailureKind


@spelling(r"bra(?:\.uni)?")
def branch(operands: Operands) -> Branch:
    return Branch(label(*operands.take(1)))


@spelling(r"brx\.idx(?:\.uni)?")
def branch_by_index(operands: Operands) -> Switch:
    index, table = operands.take(2)
    return Switch(operands.reader(index, "u32"), tuple(map(label, vector(table))))


@spelling(r"ret|exit")
def leave(operands: Operands) -> Exit:
    return Exit()


@spelling(r"trap|brkpt")
def trap(operands: Operands) -> Step:
    def step(machine: Machine) -> None:
        raise Violation(FailureKind.FAULT, "the kernel trapped", int(machine.threads[0]))

    return step


@spelling(r"call(?:\.uni)?")
def call_into_the_driver(operands: Operands) -> Step:
    """The parser has inlined the module's own functions. `printf` prints nothing."""
    (function,) = operands.take(1)
    if function == Symbol("vprintf"):
        return no_effect(operands)
    if function != Symbol("__assertfail"):
        raise Unsupported

    def step(machine: Machine) -> None:
        raise Violation(FailureKind.FAULT, "an assert in the kernel failed", int(machine.threads[0]))

    return step


@spelling(r"nanosleep\.u32|prefetch\.tensormap|griddepcontrol\.(?:wait|launch_dependents)")
@spelling(r"prefetchu?(?:\.global|\.local)?\.L[12](?:::evict_(?:last|normal))?")
def no_effect(operands: Operands) -> Step:
    """A sleep may last no time, a prefetch is a hint, and launches never overlap here."""
    return lambda machine: None


@spelling(r"setmaxnreg\.(inc|dec)\.sync\.aligned\.u32")
def set_register_count(operands: Operands, change: str) -> Collective:
    """Registers are not counted here. For `dec` see `registers_freed_by_warp` in docs/findings.md."""
    return Collective(lambda machine: None, lanes=WARPGROUP_SIZE if change == "inc" else WARP_SIZE)
