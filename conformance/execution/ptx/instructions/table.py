"""The spellings that the executor implements, and the step for an instruction that only computes."""

import re
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import numpy as np

from conformance.execution.ptx.instructions.effects import Effect
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands
from conformance.execution.ptx.syntax.instruction import Negated
from conformance.execution.ptx.types import DTYPES, Array, Unsupported

Decoder = Callable[..., Effect]
_D = TypeVar("_D", bound=Decoder)
_SPELLINGS: list[tuple[re.Pattern[str], Decoder]] = []


def spelling(pattern: str) -> Callable[[_D], _D]:
    """Registers a decoder. It gets the operands, then the pattern's groups, and must honour each."""

    def register(decoder: _D) -> _D:
        _SPELLINGS.append((re.compile(pattern), decoder))
        return decoder

    return register


def decode(operands: Operands) -> Effect:
    decoder, groups = _look_up(operands.opcode)
    return decoder(operands, *groups)


@cache
def _look_up(opcode: str) -> tuple[Decoder, tuple[str | None, ...]]:
    for pattern, decoder in _SPELLINGS:
        if match := pattern.fullmatch(opcode):
            return decoder, match.groups()
    raise Unsupported


def compute(operands: Operands, function: Callable[..., Array], result: str, *sources: str) -> Step:
    """`d = function(a, b, ...)`, for the PTX types of d and of each source."""
    destination, *given = operands.take(1 + len(sources))
    target = operands.slot(destination, result)
    if result.endswith("x2"):
        function = _packed(function)
    if any(isinstance(each, Negated) for each in given) or len(sources) > 3:
        readers = list(map(operands.reader, given, sources))
        return lambda machine: machine.write(target, function(*(read(machine.registers) for read in readers)))

    # Spelled out for each number of sources, because nearly all time is spent in these.
    unused = 3 - len(sources)
    a, b, c = [*map(operands.slot, given, sources), *[0] * unused]
    a_type, b_type, c_type = (DTYPES[name] for name in (*sources, *[result] * unused))

    def one(machine: Machine) -> None:
        machine.write(target, function(machine.registers[a].view(a_type)))

    def two(machine: Machine) -> None:
        registers = machine.registers
        first, second = registers[a], registers[b]
        # A view costs a fifth of a small operation, and most registers have the right type already.
        values = function(
            first if first.dtype is a_type else first.view(a_type),
            second if second.dtype is b_type else second.view(b_type),
        )
        if machine.everyone:
            registers[target] = values
        else:
            machine.write(target, values)

    def three(machine: Machine) -> None:
        registers = machine.registers
        values = function(registers[a].view(a_type), registers[b].view(b_type), registers[c].view(c_type))
        machine.write(target, values)

    return (one, two, three)[len(sources) - 1]


def compute_costly(operands: Operands, function: Callable[..., Array], result: str, *sources: str) -> Step:
    """As `compute`, for a function that is slow enough to pay for picking out the selected threads first."""
    for_all = compute(operands, function, result, *sources)
    destination, *given = operands.take(1 + len(sources))
    target, readers = operands.slot(destination, result), list(map(operands.reader, given, sources))
    function = _packed(function) if result.endswith("x2") else function

    def step(machine: Machine) -> None:
        if machine.everyone:
            return for_all(machine)
        values = [read(machine.registers) for read in readers]
        if all(len(each) == 1 for each in values):
            return for_all(machine)
        values = [each if len(each) == 1 else each.take(machine.threads, axis=0) for each in values]
        return machine.write_selected(target, function(*values))

    return step


def _packed(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *sources: np.ascontiguousarray(function(*sources)).view(np.uint32)[:, 0]
