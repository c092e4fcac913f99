"""Decodes an entry into straight runs of steps, which the scheduler hands to threads."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from conformance.buffers import Buffer
from conformance.execution.ptx.instructions import decode
from conformance.execution.ptx.instructions.effects import (
    Branch,
    Collective,
    Effect,
    Exit,
    Poll,
    Switch,
    Wait,
)
from conformance.execution.ptx.interpreter.registers import follow_wgmma_registers, temporaries_by_run
from conformance.execution.ptx.state.machine import Step
from conformance.execution.ptx.state.operands import Operands, Reader, Symbols
from conformance.execution.ptx.syntax.instruction import Instruction, Label, Negated
from conformance.execution.ptx.syntax.parser import Entry
from conformance.execution.ptx.syntax.variables import Variable
from conformance.execution.ptx.types import Unsupported, not_implemented


@dataclass
class Run:
    """Instructions that threads enter only at the top, and leave only at the bottom."""

    first: Instruction
    last: Instruction
    following: int = 0
    meeting: Collective | None = None
    """The warp instruction that it starts with, for which lanes wait."""
    entry_guard: Reader | None = None
    """The threads for which it is false pass over the whole run."""
    steps: list[tuple[Instruction, Step]] = field(default_factory=list)
    ending: Branch | Switch | Wait | Exit | None = None
    guard: Reader | None = None
    """The threads for which it is false pass over the ending."""
    temporaries: list[int] = field(default_factory=list)
    """The slots that only this run uses."""

    @property
    def ptx_lines(self) -> set[int]:
        return {self.last.line, *(instruction.line for instruction, _ in self.steps)}


@dataclass(frozen=True)
class Program:
    """One decoded entry, ready to be launched any number of times."""

    symbols: Symbols
    runs: dict[int, Run]
    """By the index of their first instruction."""
    polls: list[int]
    """The instructions that look for another thread's write."""
    cancels: bool
    """Whether its blocks take over the work of clusters that have not started."""
    register_bytes: int
    """The most that one thread's registers take at any time."""
    variables: dict[Buffer, int]
    """The module's variables in global and constant memory that it uses, with their addresses."""


class _Decoded(NamedTuple):
    instruction: Instruction
    guard: Reader | None
    effect: Effect


def load(entry: Entry) -> Program:
    """Decodes everything first, so that no result depends on which branches were taken."""
    symbols, instructions = Symbols(entry.variables), entry.instructions
    decoded = list(_decode_all(instructions, symbols))
    checks = follow_wgmma_registers(instructions, symbols)
    runs = _cut_into_runs(decoded, checks)

    spans = {
        start: instructions[start : run.following - isinstance(run.ending, Wait)]
        for start, run in runs.items()
    }
    # Threads stand at a wait while other runs go on, so its operands must last.
    waits = [run.last for run in runs.values() if isinstance(run.ending, Wait)]
    for start, registers in temporaries_by_run(spans, waits).items():
        runs[start].temporaries = [symbols.register(register) for register in registers]
        symbols.temporaries.update(runs[start].temporaries)
    sizes = [register.itemsize for register in symbols.initial]
    by_run = [sum(sizes[slot] for slot in run.temporaries) for run in runs.values()]

    polls = [index for index, each in enumerate(decoded) if isinstance(each.effect, Poll)]
    cancels = any(each.opcode.startswith("clusterlaunchcontrol.try_cancel") for each in instructions)
    register_bytes = sum(sizes) - sum(by_run) + max(by_run, default=0)
    variables = {_buffer(name, each): each.address for name, each in entry.variables.items() if each.address}
    return Program(symbols, runs, polls, cancels, register_bytes, variables)


def _buffer(name: str, variable: Variable) -> Buffer:
    content = np.frombuffer(variable.initial.ljust(variable.size, b"\0"), np.uint8)
    return Buffer.whole(f"the variable {name}", content, variable.alignment, variable.space == "global")


def _decode_all(instructions: list[Instruction], symbols: Symbols) -> Iterator[_Decoded]:
    unsupported = []
    for index, instruction in enumerate(instructions):
        try:
            operands = Operands(instruction, symbols)
            guard = operands.reader(instruction.guard, "pred") if instruction.guard else None
            effect = decode(operands)
        except Unsupported:
            unsupported.append(instruction)
            continue
        if isinstance(effect, Poll) and effect.until_true and not guard and _only_spins(instructions, index):
            effect = effect.until_true
        yield _Decoded(instruction, guard, effect)
    if unsupported:
        raise not_implemented(_name(unsupported))


def _only_spins(instructions: list[Instruction], index: int) -> bool:
    """Whether the branches behind an instruction lead straight back to it while its result is false."""
    result = instructions[index].operands[0]
    for instruction in instructions[index + 1 : index + 3]:
        if not instruction.opcode.startswith("bra"):
            break
        if instruction.guard != result:
            return instruction.guard in (None, Negated(result)) and instruction.operands == (Label(index),)
    return False


def _cut_into_runs(decoded: list[_Decoded], checks: dict[int, Step]) -> dict[int, Run]:
    """`checks` has steps to take before some of the instructions, by their index."""
    targets = {each.effect.target for each in decoded if isinstance(each.effect, Branch)}
    targets.update(*(each.effect.targets for each in decoded if isinstance(each.effect, Switch)))
    runs: dict[int, Run] = {}
    run: Run | None = None
    for index, (instruction, guard, effect) in enumerate(decoded):
        meeting = effect if isinstance(effect, Collective) else None
        is_open = run and not (run.ending or run.entry_guard or index in targets)
        if not (run and is_open) or (meeting and (guard or not _has_met(run, meeting))):
            run = runs[index] = Run(instruction, instruction, meeting=meeting)
            if meeting:
                run.entry_guard, guard = guard, None
        run.last, run.following = instruction, index + 1
        steps = [checks[index]] if index in checks else []
        if isinstance(effect, Branch | Switch | Wait | Exit):
            run.ending, run.guard = effect, guard
        else:
            steps.append(effect.step if isinstance(effect, Collective | Poll) else effect)
        run.steps += [(instruction, _guarded(step, guard) if guard else step) for step in steps]
    return runs


def _has_met(run: Run, meeting: Collective) -> bool:
    """Lanes that have met as a whole warp or warpgroup stay together to the end of the run."""
    return bool(run.meeting and not run.meeting.members and run.meeting.lanes >= meeting.lanes)


def _name(unsupported: list[Instruction]) -> str:
    """Names the unsupported instruction that says most: a matrix product, where there is one."""
    first = next(
        (each for each in unsupported if re.search(r"\bmma(_async)?\.", each.opcode)), unsupported[0]
    )
    others = len({each.opcode for each in unsupported}) - 1
    # What these lack is an operand, such as a function or a special register.
    is_named_whole = not others or first.opcode.startswith(("call", "mov"))
    return f"`{str(first)[:120] if is_named_whole else first.opcode}`" + f" and {others} more" * bool(others)


def _guarded(step: Step, guard: Reader) -> Step:
    return lambda machine: machine.run_where(guard(machine.registers), step)
