"""Additions that pass on a carry, from which compilers build integers of 128 bits."""

import numpy as np

from conformance.execution.ptx.instructions.integers import product_of
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine, Step
from conformance.execution.ptx.state.operands import Operands
from conformance.execution.ptx.syntax.instruction import Integer, Register
from conformance.execution.ptx.types import DTYPES

_CARRY = Register("CC.CF", 1)
_TYPE = r"([su](?:32|64))"


@spelling(rf"(add|sub)()()(\.cc)\.{_TYPE}")
@spelling(rf"(add|sub)(c)()(\.cc)?\.{_TYPE}")
@spelling(rf"(mad)()\.(lo|hi)(\.cc)\.{_TYPE}")
@spelling(rf"(mad)(c)\.(lo|hi)(\.cc)?\.{_TYPE}")
def with_carry(
    operands: Operands, name: str, takes_carry: str, part: str, sets_carry: str | None, type_name: str
) -> Step:
    """A subtraction sets the flag if it does not borrow. The ISA has it the other way round, which shows only
    where `addc` follows `sub.cc`. nvcc's division of 128 bits does that, and needs it this way.
    """
    destination, *sources = operands.take(3 + (name == "mad"))
    target, flag = operands.slot(destination, type_name), operands.slot(_CARRY, "pred")
    readers = [operands.reader(source, type_name) for source in sources]
    read_carry = operands.reader(_CARRY if takes_carry else Integer(int(name == "sub")), "pred")
    unsigned = DTYPES[f"u{type_name[1:]}"]
    product = product_of(part, type_name) if part else None

    def step(machine: Machine) -> None:
        *factors, last = (read(machine.registers) for read in readers)
        a, b = (product(*factors) if product else factors[0]).view(unsigned), last.view(unsigned)
        partial = a + (~b if name == "sub" else b)
        total = partial + read_carry(machine.registers)
        machine.write(target, total)
        if sets_carry:
            machine.write(flag, np.logical_or(partial < a, total < partial))

    return step
