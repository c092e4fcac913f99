import pytest

from tests.ptx.harness import check

MIN, MAX = -(2**31), 2**31 - 1

TABLES = [
    ("add.s32", "s32 s32 s32", [(5, 2, 3), (MIN, MAX, 1)]),
    ("sub.u16", "u16 u16 u16", [(0xFFFF, 0, 1)]),
    ("min.s32", "s32 s32 s32", [(-1, -1, 1)]),
    ("max.u32", "u32 u32 u32", [(-1, -1, 1)]),
    ("div.s32", "s32 s32 s32", [(-2, -7, 3), (-2, 7, -3), (2, -7, -3), (0, 2, 3)]),
    ("div.u64", "u64 u64 u64", [(2**63 - 1, -1, 2)]),
    ("rem.s32", "s32 s32 s32", [(-1, -7, 3), (1, 7, 3)]),
    ("abs.s32", "s32 s32", [(4, -4), (MIN, MIN)]),
    ("neg.s64", "s64 s64", [(-4, 4)]),
    ("mul.lo.s32", "s32 s32 s32", [(0, 1 << 16, 1 << 16), (-6, 2, -3)]),
    ("mul.hi.s32", "s32 s32 s32", [(-1, -1, 1), (1 << 30, MIN, MIN)]),
    ("mul.hi.u32", "u32 u32 u32", [(-2, -1, -1)]),
    ("mul.hi.u64", "u64 u64 u64", [(-2, -1, -1), (1, 2**32, 2**32)]),
    ("mul.hi.s64", "s64 s64 s64", [(-1, -1, 5)]),
    ("mul.wide.s32", "s64 s32 s32", [(-(2**32), MIN, 2)]),
    ("mul.wide.u16", "u32 u16 u16", [(0xFFFE0001, -1, -1)]),
    ("mad.lo.s32", "s32 s32 s32 s32", [(7, 2, 3, 1)]),
    ("mad.wide.s32", "s64 s32 s32 s64", [(2**40 - 6, -2, 3, 2**40)]),
    ("dp4a.s32.s32", "s32 b32 b32 s32", [(-128 * 127 + 2 * 3 - 1 + 10, 0x800200FF, 0x7F030501, 10)]),
    ("dp4a.u32.s32", "s32 b32 b32 s32", [(-255, 0xFF, 0xFF, 0)]),
    ("dp2a.lo.s32.s32", "s32 b32 b32 s32", [(-1 * 3 + 300 * -2 + 10, 0x012CFFFF, 0x0909FE03, 10)]),
    ("dp2a.hi.u32.u32", "u32 b32 b32 u32", [(0xFFFF * 3 + 2 * 0xFE, 0x0002FFFF, 0xFE030909, 0)]),
    ("mul24.lo.s32", "s32 s32 s32", [(-3, 0xFFFFFF, 3)]),
    ("mul24.hi.u32", "u32 u32 u32", [(0xFFFFFF**2 >> 16, 0xFFFFFF, 0xFFFFFF)]),
    ("sad.s32", "s32 s32 s32 s32", [(8, -3, 4, 1), (8, 4, -3, 1)]),
    ("add.u16x2", "b32 b32 b32", [(0x00030000, 0x0001FFFF, 0x00020001)]),
    ("max.s16x2", "b32 b32 b32", [(0x00020001, 0x0002FFFF, 0x00010001)]),
    ("min.relu.s32", "s32 s32 s32", [(0, -3, 4), (3, 3, 4)]),
    ("set.lt.u32.s32", "u32 s32 s32", [(-1, -1, 0), (0, 0, 0)]),
    ("bmsk.clamp.b32", "b32 b32 b32", [(6, 1, 2), (0, 32, 2), (-16, 4, 40), (0, 4, 0)]),
    ("bmsk.wrap.b32", "b32 b32 b32", [(6, 33, 34), (0, 0, 32), (0xC0000000, 30, 5)]),
    ("fns.b32", "b32 b32 u32 s32", [(3, 0xAA, 3, 1), (5, 0xAA, 2, 2), (1, 0xAA, 3, -2), (-1, 0xAA, 2, 0)]),
    ("and.b32", "b32 b32 b32", [(0b1000, 0b1100, 0b1010)]),
    ("or.pred", "pred pred pred", [(0, 0, 0), (1, 0, 1)]),
    ("xor.b64", "b64 b64 b64", [(1 << 40, 3 << 40, 2 << 40)]),
    ("not.b16", "b16 b16", [(0xFF00, 0x00FF)]),
    ("shl.b32", "b32 b32 u32", [(8, 1, 3), (0, 1, 32), (0, 1, 33)]),
    ("shr.s32", "s32 s32 u32", [(-2, -8, 2), (-1, -8, 40), (0, 8, 40)]),
    ("shr.u64", "u64 u64 u32", [(1, -1, 63), (0, -1, 64)]),
    ("shf.l.wrap.b32", "b32 b32 b32 u32", [(0x1F, 0xF0000000, 1, 4), (0x1F, 0xF0000000, 1, 36)]),
    ("shf.r.clamp.b32", "b32 b32 b32 u32", [(0x1F000000, 0xF0000000, 1, 4), (1, 7, 1, 36)]),
    ("bfe.u32", "u32 u32 u32 u32", [(0xB, 0xABC, 4, 4), (0, -1, 3, 0), (0xF, -1, 28, 8)]),
    ("bfe.s32", "s32 s32 u32 u32", [(-5, 0xABC, 4, 4), (3, 0xA3C, 4, 4), (-8, MIN, 28, 8), (0, -1, 3, 0)]),
    ("bfi.b32", "b32 b32 b32 u32 u32", [(0xA5C, 0x75, 0xABC, 4, 4), (0xF0000001, -1, 1, 28, 8)]),
    ("popc.b32", "u32 b32", [(0, 0), (32, -1), (3, 0x80000101)]),
    ("popc.b64", "u32 b64", [(33, 0x1FFFFFFFF)]),
    ("brev.b32", "b32 b32", [(0x80000000, 1), (0x0000_0C01, 0x8030_0000)]),
    ("clz.b32", "u32 b32", [(32, 0), (0, -1), (23, 0x100)]),
    ("bfind.u32", "u32 u32", [(-1, 0), (8, 0x1FF)]),
    ("bfind.shiftamt.u32", "u32 u32", [(-1, 0), (23, 0x1FF)]),
    (
        "prmt.b32",
        "b32 b32 b32 b32",
        [(0x77441100, 0x33221100, 0x77665544, 0x7410), (0x00FF7F80, 0x7F80, 0, 0x9810)],
    ),
    ("setp.lt.s32", "pred s32 s32", [(1, -1, 0), (0, 0, 0)]),
    ("setp.lt.u32", "pred u32 u32", [(0, -1, 0), (1, 0, -1)]),
    ("setp.ge.and.s64", "pred s64 s64 pred", [(1, 1, 1, 1), (0, 1, 1, 0), (0, 0, 1, 1)]),
    ("selp.b32", "b32 b32 b32 pred", [(1, 1, 2, 1), (2, 1, 2, 0)]),
]


@pytest.mark.parametrize(("opcode", "types", "table"), TABLES, ids=[row[0] for row in TABLES])
def test_instruction(opcode, types, table, run_on):
    check(opcode, types, table, run_on)


@pytest.mark.parametrize("table", [0x00, 0x1E, 0x96, 0xEA])
def test_lop3_on_the_canonical_inputs_gives_its_own_table(table, run_on):
    rows = [(table * 0x01010101, 0xF0F0F0F0, 0xCCCCCCCC, 0xAAAAAAAA)]
    check("lop3.b32", "b32 b32 b32 b32", rows, run_on, suffix=f", {table}")


@pytest.mark.parametrize("opcode", ["div", "rem"])
@pytest.mark.parametrize("type_name", ["u16", "s32", "u32", "s64", "u64"])
def test_a_division_by_zero_gives_all_ones(opcode, type_name, run_on):
    check(f"{opcode}.{type_name}", f"{type_name} " * 3, [(-1, 7, 0), (-1, 0, 0), (-1, -7, 0)], run_on)
