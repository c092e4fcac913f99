"""From text to typed instructions."""

from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.execution.ptx.syntax.instruction import (
    SINK,
    Address,
    FloatBits,
    Integer,
    Label,
    Negated,
    Symbol,
    Vector,
)
from conformance.execution.ptx.syntax.parser import parse_entry
from tests.ptx.harness import failure_of


def _instructions(body):
    module = f'.entry k()\n{{ .reg .b32 %r<9>; .reg .pred p;\n{body}\n}}\n.file 2 "include/gemm.h"'
    return parse_entry(module, "k").instructions


def test_operands_are_typed():
    first, second = _instructions(
        "@!p op.a::b %r1|p, {%r2, _}, [%r1+-8], [x, {%r2, 3}], 0f3F800000, 0x10U; end: bra end;"
    )
    (r1, p), (r2, _) = (each.items for each in first.operands[:2])
    assert (first.guard, first.opcode, r1.bits, p.bits) == (Negated(p), "op.a::b", 32, 1)
    assert first.operands[1:] == (
        Vector((r2, SINK)),
        Address(r1, -8),
        Address(Symbol("x"), 0, (r2, Integer(3))),
        FloatBits(0x3F800000, 32),
        Integer(16),
    )
    assert second.operands == (Label(1),)


def test_an_instruction_keeps_the_source_line_that_the_compiler_gave():
    before, after = _instructions("ret;\n.loc 2 71 5, function_name $L1, inlined_at 1 9 3\nret;")
    assert (before.place, after.place) == ("line 3 of the PTX", "line 5 of the PTX, from include/gemm.h:71")


@settings(max_examples=50, derandomize=True)
@given(
    st.lists(
        st.sampled_from(
            ["\n", " ", "// ret;\n", "/* a;\nb */", "{\n}", ".reg .b32 x;\n", "ret;", "mov.b32 %r1,\n2;"]
        )
    )
)
def test_an_instruction_keeps_its_line_whatever_lies_before_it(pieces):
    starts = [index for index, piece in enumerate(pieces) if piece.startswith(("ret", "mov"))]
    expected = [3 + "".join(pieces[:start]).count("\n") for start in starts]
    assert [each.line for each in _instructions("".join(pieces))] == expected


def test_a_race_gives_the_lines_of_both_accesses():
    failure = failure_of(
        "setp.eq.u32 %p0, %t, 0; @%p0 st.shared.b32 [%shared], %t;\n\nld.shared.b32 %r0, [%shared];",
        threads=64,
    )
    read = int(failure.details["at"].split()[1])
    assert failure.details["in"] == "block (0, 0, 0), warp 1"
    assert failure.details["against"].endswith(f"in block (0, 0, 0), warp 0, at line {read - 2} of the PTX")
