"""Decodes an entry into straight runs of steps, which the scheduler hands to threads."""

import re
from dataclasses import dataclass, field

from conformance.execution.ptx.instructions import decode
from conformance.execution.ptx.instructions.effects import Barrier, Branch, Collective, Exit, Poll
from conformance.execution.ptx.machine import Step
from conformance.execution.ptx.operands import Operands, Reader, Symbols
from conformance.execution.ptx.parser import Entry, Statement
from conformance.execution.ptx.types import Unsupported
from conformance.verdict import CannotRun


@dataclass
class Run:
    """Statements that threads enter only at the top, and leave only at the bottom."""

    first: Statement
    meeting: Collective | None = None
    """The warp instruction that it starts with, for which lanes wait."""
    steps: list[tuple[Statement, Step]] = field(default_factory=list)
    ending: Branch | Barrier | Exit | None = None
    guard: Reader | None = None
    """The threads for which it is false pass over the ending."""
    last: Statement | None = None
    following: int = 0


@dataclass(frozen=True)
class Program:
    """One decoded entry, ready to be launched any number of times."""

    symbols: Symbols
    runs: dict[int, Run]
    """By the index of their first statement."""
    polls: list[int]
    """The statements that look for another thread's write."""


def load(entry: Entry) -> Program:
    """Decodes everything first, so that no result depends on which branches were taken."""
    symbols, statements = Symbols(entry.variables), entry.statements
    decoded, unsupported = [], []
    for statement in statements:
        try:
            operands = Operands(statement, symbols)
            guard = operands.reader(statement.guard, "pred") if statement.guard else None
            effect = decode(statement.opcode, operands)
            if guard and isinstance(effect, Collective):
                raise Unsupported
        except Unsupported:
            unsupported.append(statement)
        else:
            decoded.append((statement, guard, effect))
    if unsupported:
        raise CannotRun(f"a GPU, because the CPU executor does not implement {_name(unsupported)}")

    targets = {effect.target for _, _, effect in decoded if isinstance(effect, Branch)}
    runs: dict[int, Run] = {}
    run: Run | None = None
    for index, (statement, guard, effect) in enumerate(decoded):
        # Lanes that have met as a whole warp stay together to the end of the run.
        meets = isinstance(effect, Collective) and not (run and run.meeting and not run.meeting.members)
        if run is None or run.ending or index in targets or meets:
            run = runs[index] = Run(statement, effect if isinstance(effect, Collective) else None)
        run.last, run.following = statement, index + 1
        if isinstance(effect, Branch | Barrier | Exit):
            run.ending, run.guard = effect, guard
        else:
            step = effect.step if isinstance(effect, Collective | Poll) else effect
            run.steps.append((statement, _guarded(step, guard) if guard else step))
    return Program(symbols, runs, [index for index, item in enumerate(decoded) if isinstance(item[2], Poll)])


def _name(unsupported: list[Statement]) -> str:
    """Names the unsupported instruction that says most: a matrix product, where there is one."""
    statement = next(
        (each for each in unsupported if re.search(r"\bmma(_async)?\.", each.opcode)), unsupported[0]
    )
    others = len({each.opcode for each in unsupported}) - 1
    return f"`{statement.opcode if others else str(statement)[:120]}`" + f" and {others} more" * bool(others)


def _guarded(step: Step, guard: Reader) -> Step:
    return lambda machine: machine.run_where(guard(machine.registers), step)
