"""Generic addresses: conversions, tests of their space, and accesses that pick their space by them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from conformance.execution.ptx.instructions.table import compute, spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.memory import WINDOWS
from conformance.execution.ptx.state.operands import Operands, register_bits
from conformance.execution.ptx.state.shared_memory import RANK_SHIFT
from conformance.execution.ptx.syntax.instruction import Address, Operand
from conformance.execution.ptx.syntax.variables import FIRST_CONSTANT
from conformance.execution.ptx.types import DTYPES, Array


@spelling(r"cvta(\.to)?\.(global|const|shared|local|param)(?:::cta|::cluster)?\.u64")
def convert_address(operands: Operands, from_generic: str | None, space: str) -> Step:
    """Constants are read-only variables in global memory here."""
    start = WINDOWS["global" if space == "const" else space]
    window = np.array([-start if from_generic else start])
    return compute(operands, lambda address: address + window, "s64", "s64")


@spelling(r"isspacep\.(global|const|local|shared|shared::cta|shared::cluster)")
def is_in_space(operands: Operands, space: str) -> Step:
    destination, source = operands.take(2)
    target, read = operands.slot(destination, "pred"), operands.reader(source, "s64")

    def step(machine: Machine) -> None:
        addresses = read(machine.registers)
        windows = addresses >> 56 << 56
        is_constant = (windows == WINDOWS["global"]) & (addresses >= FIRST_CONSTANT)
        match space:
            case "const":
                inside = is_constant
            case "global":
                inside = (windows == WINDOWS["global"]) & ~is_constant | (windows == WINDOWS["param"])
            case "shared" | "shared::cta":
                inside = addresses - WINDOWS["shared"] >> RANK_SHIFT == machine.grid.rank_of
            case _:
                inside = windows == WINDOWS[space.removesuffix("::cluster")]
        machine.write(target, inside)

    return step


@spelling(r"mapa(?:\.shared::cluster)?\.(u32|u64)")
def map_to_another_block(operands: Operands, type_name: str) -> Step:
    others = ~np.array([0xFF << RANK_SHIFT], DTYPES[type_name])

    def function(address: Array, rank: Array) -> Array:
        mapped: Array = address & others | (rank << RANK_SHIFT).astype(address.dtype)
        return mapped

    return compute(operands, function, type_name, type_name, "u32")


def in_space(operands: Operands, address: Operand, modifiers: str, access: Callable[..., None]) -> Step:
    """Calls `access` with a space and the address register. A generic address picks its own space."""
    read = operands.address(address)
    if named := next(
        (space for space in ("shared::cluster", "const", *WINDOWS) if f".{space}" in modifiers), None
    ):
        if named == "shared" and isinstance(address, Address) and register_bits(address.base) == 64:
            # The ISA cuts an address to its space's width. CuTe's 4-bit iterators leave bits set above that.
            return lambda machine: access(machine, named, read(machine.registers) & 0xFFFFFFFF)
        return lambda machine: access(machine, named, read(machine.registers))

    def generic(machine: Machine) -> None:
        addresses = read(machine.registers)
        tags = addresses >> 56
        if not np.count_nonzero(machine.selected(tags)):
            return access(machine, "global", addresses)
        tags = np.where((tags > 0) & (tags < len(WINDOWS)), tags, 0)
        for space, window in WINDOWS.items():
            reach = "shared::cluster" if space == "shared" else space
            machine.run_where(
                tags == window >> 56, partial(access, space=reach, addresses=addresses - window)
            )
        return None

    return generic
