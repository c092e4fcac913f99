"""SM120's `mma` on FP8, FP6 and FP4, with or without a scale for each block along K."""

from collections.abc import Callable

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.instructions.effects import Collective
from conformance.execution.ptx.instructions.elements import PADDED_E2M1, values_of
from conformance.execution.ptx.instructions.matrix import (
    accumulate,
    layouts_of,
    multiplicand,
    rounding_once,
)
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine
from conformance.execution.ptx.state.operands import Operands, vector
from conformance.execution.ptx.syntax.instruction import Operand
from conformance.execution.ptx.types import Array, Indices, Unsupported, Violation, not_implemented
from conformance.verdict import FailureKind

_NARROW = r"(e4m3|e5m2|e3m2|e2m3|e2m1)"
# The ISA puts the shape first, and CUTLASS the kind. ptxas takes both.
_SHAPE = r"(?:\.m16n8k(?:32|64)\.row\.col)?"
# The lane that holds the scales of each row of A and each column of B, for the first choice of threads.
_LANES_OF_A, _LANES_OF_B = 4 * (np.arange(16) % 8) + np.arange(16) // 8, 4 * np.arange(8)

Read = Callable[[Machine], Array]


def _scaled(
    operands: Operands, read: Read, given: tuple[Operand, Operand], lanes: Indices, count: int, type_name: str
) -> Read:
    """`given` is the register with the scales, and the choice of its bytes and of the threads to use."""
    data, is_a = operands.slot(given[0], "b32"), lanes is _LANES_OF_A
    selectors = [operands.reader(each, "u16") for each in vector(given[1], 2)]

    def read_scaled(machine: Machine) -> Array:
        choices = [machine.selected(each(machine.registers)) for each in selectors]
        if any(np.count_nonzero(each != each[0]) for each in choices):
            raise not_implemented("a block-scaled mma whose threads select different scales")
        byte, thread = (int(each[0]) for each in choices)
        if byte % count or byte > 3 or thread > (1 if is_a else 3):
            headline = (
                f"an mma selects its scales by byte {byte} and thread {thread}, which the ISA does not allow"
            )
            raise Violation(FailureKind.FAULT, headline, int(machine.threads[0]))
        matrices, register = read(machine), machine.registers[data]

        def scale() -> Array:
            codes = machine.whole(register).view(np.uint8).reshape(-1, WARP_SIZE, 4)
            factors = values_of(codes[:, lanes + thread * (2 if is_a else 1), byte : byte + count], type_name)
            factors = factors.repeat(matrices.shape[2 if is_a else 1] // count, axis=2)
            product: Array = matrices * (factors if is_a else factors.transpose(0, 2, 1))
            return product

        return machine.remembered((is_a, count, type_name, data, byte, thread), [matrices, register], scale)

    return read_scaled


@spelling(
    rf"mma\.sync\.aligned{_SHAPE}\.kind::(mxf8f6f4|mxf4|mxf4nvf4)\.block_scale(?:\.scale_vec::([124])X)?{_SHAPE}"
    rf"\.f32\.{_NARROW}\.{_NARROW}\.f32\.(ue8m0|ue4m3)"
)
@spelling(rf"mma\.sync\.aligned{_SHAPE}\.kind::(f8f6f4)(){_SHAPE}\.f32\.{_NARROW}\.{_NARROW}\.f32()")
def multiply_add(
    operands: Operands, kind: str, scale_count: str | None, a_type: str, b_type: str, scale_type: str
) -> Collective:
    is_packed = kind.startswith("mxf4")
    if f"m16n8k{64 if is_packed else 32}" not in operands.opcode:
        raise Unsupported
    a_type, b_type = (PADDED_E2M1 if each == "e2m1" and not is_packed else each for each in (a_type, b_type))
    layouts = layouts_of(16, 64, "e2m1", "f32") if is_packed else layouts_of(16, 32, "e4m3", "f32")
    d, a, b, c, *scales = operands.take(8 if scale_type else 4)
    read_a, read_b = (
        multiplicand(operands, a, layouts[0], a_type),
        multiplicand(operands, b, layouts[1], b_type),
    )
    if scale_type:
        count = int(scale_count or 1 + is_packed)
        read_a = _scaled(operands, read_a, (scales[0], scales[1]), _LANES_OF_A, count, scale_type)
        read_b = _scaled(operands, read_b, (scales[2], scales[3]), _LANES_OF_B, count, scale_type)
    function = rounding_once(layouts[2])
    return accumulate(
        operands, (d, c), layouts[2], "f32", lambda machine, c: function(read_a(machine), read_b(machine), c)
    )
