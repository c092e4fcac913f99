"""What can be told about an entry's registers before it runs."""

from collections import defaultdict

from conformance.execution.ptx.state.machine import Step
from conformance.execution.ptx.state.operands import Symbols
from conformance.execution.ptx.syntax.instruction import (
    Address,
    FloatBits,
    Instruction,
    Integer,
    Register,
    registers_in,
)


def temporaries_by_run(
    runs: dict[int, list[Instruction]], others: list[Instruction]
) -> dict[int, list[Register]]:
    """For each run, the registers that it alone names, and sets for all its threads before it reads them.

    What other threads hold in such a register never matters. So a write need not keep their values, which
    saves a pass over all threads, and its array can go when the run ends. `others` are in no run.
    """
    # None for a register that must last.
    owners: dict[Register, int | None] = dict.fromkeys(
        register for each in others for register in registers_in(each.guard, *each.operands)
    )
    for start, run in runs.items():
        for instruction in run:
            results, sources = _results_and_sources(instruction)
            for register in sources:
                if owners.get(register) != start:
                    owners[register] = None
            for register in results:
                if instruction.guard or owners.setdefault(register, start) != start:
                    owners[register] = None
    temporaries = defaultdict[int, list[Register]](list)
    for register, owner in owners.items():
        if owner is not None:
            temporaries[owner].append(register)
    return temporaries


def _results_and_sources(instruction: Instruction) -> tuple[list[Register], list[Register]]:
    """A `wgmma` reads its first operand too. Any other that only reads it must have had it set elsewhere."""
    operands = instruction.operands
    if not operands or isinstance(operands[0], Address) or instruction.opcode.startswith("wgmma"):
        return [], registers_in(instruction.guard, *operands)
    return registers_in(operands[0]), registers_in(instruction.guard, *operands[1:])


def follow_wgmma_registers(instructions: list[Instruction], symbols: Symbols) -> dict[int, Step]:
    """Returns, by instruction, a step that reports its use of registers that a `wgmma` may be working on."""
    rows = symbols.wgmma_rows
    if not rows:
        return {}
    moves = {index: move for index, each in enumerate(instructions) if (move := _plain_move(each))}
    copies = defaultdict[Register, list[Register]](list)
    for target, source in moves.values():
        copies[source].append(target)
    unvisited = list(rows)
    while unvisited:
        for copy in copies.pop(unvisited.pop(), ()):
            symbols.wgmma_row(copy)
            unvisited.append(copy)

    steps = {}
    for index, instruction in enumerate(instructions):
        if index in moves and moves[index][1] in rows:
            steps[index] = _moving(*(rows[register] for register in moves[index]))
            continue
        touched = {rows[each] for each in registers_in(*instruction.operands) if each in rows}
        if touched and not instruction.opcode.startswith("wgmma"):
            steps[index] = _touching(sorted(touched), _is_fill(instruction))
    return steps


def _plain_move(instruction: Instruction) -> tuple[Register, Register] | None:
    match instruction.operands:
        case (Register() as target, Register() as source) if instruction.opcode.startswith("mov."):
            return target, source
    return None


def _is_fill(instruction: Instruction) -> bool:
    return instruction.opcode.startswith("mov.") and isinstance(instruction.operands[1], Integer | FloatBits)


def _moving(target: int, source: int) -> Step:
    return lambda machine: machine.wgmma_registers.move(target, source, machine.warps)


def _touching(rows: list[int], is_fill: bool) -> Step:
    return lambda machine: machine.wgmma_registers.touch(rows, machine.warps, is_fill)
