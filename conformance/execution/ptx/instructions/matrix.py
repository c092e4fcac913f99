"""`mma`, the matrix product of one warp.

The ISA leaves open how `mma` rounds in types below f64. Here it sums in float64 and rounds once.
"""

from collections.abc import Callable

import numpy as np

from conformance.execution.ptx.instructions import fragments, rounding
from conformance.execution.ptx.instructions.effects import Collective
from conformance.execution.ptx.instructions.elements import ELEMENT_BITS, values_of
from conformance.execution.ptx.instructions.fragments import Fragment
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.state.machine import Machine
from conformance.execution.ptx.state.operands import Operands, vector
from conformance.execution.ptx.syntax.instruction import Operand
from conformance.execution.ptx.types import DTYPES, Array

_MMA = r"mma\.sync\.aligned"


def _per_register(type_name: str) -> int:
    return max(1, 32 // ELEMENT_BITS[type_name])


def _slots(operands: Operands, operand: Operand, fragment: Fragment, type_name: str) -> list[int]:
    register_type = "f64" if type_name == "f64" else "b32"
    return [operands.slot(name, register_type) for name in vector(operand, fragment.registers)]


def _rows(machine: Machine, registers: list[Array]) -> Array:
    """A row for each register, with the bits of every thread in turn."""
    raw = np.uint64 if registers[0].itemsize == 8 else np.uint32
    return np.array([machine.whole(register).view(raw) for register in registers])


def multiplicand(
    operands: Operands, operand: Operand, fragment: Fragment, type_name: str
) -> Callable[[Machine], Array]:
    """Returns what reads the matrix of every warp from the registers of `operand`, as float64."""
    slots = _slots(operands, operand, fragment, type_name)
    key = (fragment, type_name, *slots)

    def read(machine: Machine) -> Array:
        registers = [machine.registers[slot] for slot in slots]
        return machine.remembered(
            key,
            registers,
            lambda: fragment.to_matrices(values_of(_rows(machine, registers).view(np.uint8), type_name)),
        )

    return read


def accumulate(
    operands: Operands,
    d_and_c: tuple[Operand, Operand],
    layout: Fragment,
    type_name: str,
    function: Callable[[Machine, Array], Array],
) -> Collective:
    """`function` takes the elements of C, and gives the elements of D."""
    d_slots, c_slots = (tuple(_slots(operands, operand, layout, type_name)) for operand in d_and_c)
    dtype = DTYPES[type_name]

    def step(machine: Machine) -> None:
        registers = [machine.registers[slot] for slot in c_slots]
        # After another mma, the registers are the rows of its result already.
        c = machine.remembered(c_slots, registers, lambda: _rows(machine, registers))
        d = function(machine, c.view(dtype)).view(c.dtype)
        rows = list(d)
        if machine.everyone:
            machine.derived[d_slots] = rows, d
        for slot, values in zip(d_slots, rows, strict=True):
            machine.write(slot, values)

    return Collective(step)


def _multiply_add(
    operands: Operands,
    layouts: tuple[Fragment, Fragment, Fragment],
    types: tuple[str, str, str],
    function: Callable[[Array, Array, Array], Array],
) -> Collective:
    """`function` takes the matrices A and B and the elements of C, and gives the elements of D."""
    d, a, b, c = operands.take(4)
    read_a, read_b = map(multiplicand, (operands, operands), (a, b), layouts, types)
    return accumulate(
        operands,
        (d, c),
        layouts[2],
        types[2],
        lambda machine, c: function(read_a(machine), read_b(machine), c),
    )


def layouts_of(m: int, k: int, operand: str, accumulator: str) -> tuple[Fragment, Fragment, Fragment]:
    return (
        fragments.a_fragment(m, k, _per_register(operand)),
        fragments.b_fragment(k, _per_register(operand)),
        fragments.accumulator_fragment(m, _per_register(accumulator)),
    )


def rounding_once(accumulator: Fragment) -> Callable[[Array, Array, Array], Array]:
    return lambda a, b, c: (accumulator.from_matrices(a @ b) + c).astype(c.dtype)


@spelling(rf"{_MMA}\.m16n8k(8|16)\.row\.col\.(f16|f32)\.(f16)\.f16\.\2")
@spelling(rf"{_MMA}\.m16n8k(8|16)\.row\.col\.(f32)\.(bf16)\.bf16\.f32")
@spelling(rf"{_MMA}\.m16n8k(4|8)\.row\.col\.(f32)\.(tf32)\.tf32\.f32")
def floats(operands: Operands, k: str, accumulator: str, operand: str) -> Collective:
    layouts = layouts_of(16, int(k), operand, accumulator)
    return _multiply_add(operands, layouts, (operand, operand, accumulator), rounding_once(layouts[2]))


@spelling(rf"{_MMA}\.kind::f8f6f4\.m16n8k32\.row\.col\.(f32)\.(e4m3|e5m2)\.(e4m3|e5m2)\.f32")
@spelling(rf"{_MMA}\.m16n8k32\.row\.col\.(f16|f32)\.(e4m3|e5m2)\.(e4m3|e5m2)\.\1")
def fp8(operands: Operands, accumulator: str, a_type: str, b_type: str) -> Collective:
    layouts = layouts_of(16, 32, a_type, accumulator)
    return _multiply_add(operands, layouts, (a_type, b_type, accumulator), rounding_once(layouts[2]))


@spelling(rf"{_MMA}\.m8n8k4\.(row|col)\.(row|col)\.(f16|f32)\.f16\.f16\.\3")
def volta(operands: Operands, a_layout: str, b_layout: str, accumulator: str) -> Collective:
    layouts = (
        fragments.VOLTA_A[a_layout],
        fragments.VOLTA_B[b_layout],
        fragments.VOLTA_ACCUMULATOR[accumulator],
    )
    return _multiply_add(operands, layouts, ("f16", "f16", accumulator), rounding_once(layouts[2]))


@spelling(rf"{_MMA}\.m(8n8k4|16n8k(?:4|8|16))\.row\.col(?:\.rn)?\.f64\.f64\.f64\.f64(?:\.rn)?")
def doubles(operands: Operands, shape: str) -> Collective:
    m, depth = map(int, shape.split("n8k"))
    layouts = layouts_of(m, depth, "f64", "f64")

    def function(a: Array, b: Array, c: Array) -> Array:
        total = layouts[2].to_matrices(c)
        exact = rounding.multiplies_exactly(a) and rounding.multiplies_exactly(b)
        for k in range(depth):
            column, row = a[:, :, k, None], b[:, None, k]
            total = column * row + total if exact else rounding.fma(column, row, total)
        return layouts[2].from_matrices(total)

    return _multiply_add(operands, layouts, ("f64", "f64", "f64"), function)


# The ISA puts .satfinite before the types. CUTLASS also puts it last, and ptxas takes both.
@spelling(
    rf"{_MMA}\.(m8n8k16|m16n8k16|m16n8k32)\.row\.col(\.satfinite)?\.s32\.([su]8)\.([su]8)\.s32(\.satfinite)?"
)
@spelling(
    rf"{_MMA}\.(m8n8k32|m16n8k32|m16n8k64)\.row\.col(\.satfinite)?\.s32\.([su]4)\.([su]4)\.s32(\.satfinite)?"
)
def integers(
    operands: Operands,
    shape: str,
    saturates: str | None,
    a_type: str,
    b_type: str,
    saturates_last: str | None,
) -> Collective:
    m, k = map(int, shape[1:].split("n8k"))
    layouts = layouts_of(m, k, a_type, "s32")

    def function(a: Array, b: Array, c: Array) -> Array:
        return rounding.to_accumulator(
            layouts[2].from_matrices(a @ b) + c, c.dtype, bool(saturates or saturates_last)
        )

    return _multiply_add(operands, layouts, (a_type, b_type, "s32"), function)
