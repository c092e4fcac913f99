"""`mma`, `ldmatrix` and `stmatrix`. The layouts are spelled out here, apart from the executor's."""

import numpy as np
import pytest

from conformance.elements import ELEMENTS
from conformance.execution.ptx.types import DTYPES
from conformance.reference.casts import decode, encode, limits
from tests.ptx.harness import into_shared, registers, run, store_all

LANE = np.arange(32)[:, None]
GROUP, MEMBER = LANE // 4, LANE % 4
# The last needs no such GPU, but the version of PTX that snippets get with it.
TARGETS = {
    "m16n8k8.row.col.f64.f64.f64.f64": "90",
    "m16n8k16.row.col.f64.f64.f64.f64": "90",
    "m16n8k32.row.col.f16.e5m2.e4m3.f16": "100",
}


def _mma(opcode, types, fragments, run_on):
    """`fragments` are A, B and C with a row of elements for each lane. Returns D likewise."""
    parts = [encode(ELEMENTS[name], values) for name, values in zip(types, fragments, strict=True)]
    size, kind = (8, "b64") if types[0] == "f64" else (4, "b32")
    counts = [part.shape[1] // size for part in parts]
    names = [f"x{index}" for index in range(sum(counts))]
    a, b, c = (names[sum(counts[:index]) :][: counts[index]] for index in range(3))
    lines = [f".reg .{kind} {', '.join(names)};"]
    lines += [f"ld.global.{kind} {name}, [%in+{size * index}];" for index, name in enumerate(names)]
    lines.append(
        f"mma.sync.aligned.{opcode} " + ", ".join("{" + ",".join(v) + "}" for v in (c, a, b, c)) + ";"
    )
    lines += [f"st.global.{kind} [%out+{size * index}], {name};" for index, name in enumerate(c)]
    words = counts[2] * size // 4
    output = run("\n".join(lines), np.hstack(parts), words=words, target=TARGETS.get(opcode), run_on=run_on)
    return decode(ELEMENTS[types[2]], output.view(np.uint8))


def _matrix(random, type_name, shape):
    return random.integers(max(-7, limits(ELEMENTS[type_name])[0]), 8, shape).astype(np.float64)


# For element i of a lane: its row of A past the group, and its position along K in A and in B.
SHAPES = {
    "m16n8k8.row.col.f32.f16.f16.f32": (lambda i: i // 2 * 8, *[lambda i: MEMBER * 2 + i % 2] * 2),
    **dict.fromkeys(
        (
            "m16n8k4.row.col.f32.tf32.tf32.f32",
            "m16n8k8.row.col.f32.tf32.tf32.f32",
            "m16n8k8.row.col.f64.f64.f64.f64",
            "m16n8k16.row.col.f64.f64.f64.f64",
        ),
        (lambda i: i % 2 * 8, lambda i: MEMBER + i // 2 * 4, lambda i: MEMBER + i * 4),
    ),
    "m16n8k16.row.col.s32.u8.s8.s32": (lambda i: i // 4 * 8, *[lambda i: MEMBER * 4 + i % 4] * 2),
    "m8n8k4.row.col.f64.f64.f64.f64": (lambda i: 0, lambda i: MEMBER + i, lambda i: MEMBER + i),
    "m16n8k4.row.col.f64.f64.f64.f64": (lambda i: i * 8, lambda i: MEMBER + 0 * i, lambda i: MEMBER + i),
    "m8n8k16.row.col.s32.s8.u8.s32": (lambda i: 0, *[lambda i: MEMBER * 4 + i] * 2),
    "m8n8k32.row.col.s32.u4.s4.s32": (lambda i: 0, *[lambda i: MEMBER * 8 + i] * 2),
    **dict.fromkeys(
        ("m16n8k16.row.col.f16.f16.f16.f16", "m16n8k16.row.col.f32.bf16.bf16.f32"),
        (
            lambda i: i // 2 % 2 * 8,
            lambda i: MEMBER * 2 + i % 2 + i // 4 * 8,
            lambda i: MEMBER * 2 + i % 2 + i // 2 * 8,
        ),
    ),
    **dict.fromkeys(
        (
            "m16n8k32.row.col.satfinite.s32.s8.s8.s32",
            "m16n8k32.row.col.f32.e4m3.e5m2.f32",
            "m16n8k32.row.col.f16.e5m2.e4m3.f16",
        ),
        (
            lambda i: i // 4 % 2 * 8,
            lambda i: MEMBER * 4 + i % 4 + i // 8 * 16,
            lambda i: MEMBER * 4 + i % 4 + i // 4 * 16,
        ),
    ),
    "m16n8k64.row.col.s32.s4.s4.s32": (
        lambda i: i // 8 % 2 * 8,
        lambda i: MEMBER * 8 + i % 8 + i // 16 * 32,
        lambda i: MEMBER * 8 + i % 8 + i // 8 * 32,
    ),
}


@pytest.mark.parametrize("opcode", SHAPES)
def test_mma_multiplies(opcode, run_on):
    (m, k), types = map(int, opcode.split(".")[0][1:].split("n8k")), opcode.split(".")[-3:]
    random = np.random.default_rng(0)
    a, b, c = map(_matrix, [random] * 3, types, [(m, k), (k, 8), (m, 8)])
    a_row, a_k, b_k = SHAPES[opcode]
    in_a, in_b, in_c = (np.arange(matrix.size // 32) for matrix in (a, b, c))
    accumulator = GROUP + in_c // 2 * 8, MEMBER * 2 + in_c % 2
    fragments = a[GROUP + a_row(in_a), a_k(in_a)], b[b_k(in_b), GROUP], c[accumulator]
    assert (_mma(opcode, types, fragments, run_on) == (a @ b + c)[accumulator]).all()


@pytest.mark.parametrize(("modifier", "expected"), [("", -(2**31) + 15), (".satfinite", 2**31 - 1)])
def test_integer_mma_wraps_unless_it_saturates(modifier, expected, run_on):
    fragments = np.ones((32, 4)), np.ones((32, 4)), np.full((32, 2), 2.0**31 - 1)
    d = _mma(f"m8n8k16.row.col{modifier}.s32.s8.s8.s32", ("s8", "s8", "s32"), fragments, run_on)
    assert (d == expected).all()


def test_tf32_mma_ignores_the_low_bits(run_on):
    fragments = np.full((32, 4), 1 + 2**-11 + 2**-12), np.ones((32, 2)), np.zeros((32, 4))
    assert (_mma("m16n8k8.row.col.f32.tf32.tf32.f32", ("f32",) * 3, fragments, run_on) == 8).all()


@pytest.mark.parametrize("accumulator", ["f16", "f32"])
@pytest.mark.parametrize("layouts", ["row.col", "col.row"])
def test_volta_mma_is_four_products(layouts, accumulator, run_on):
    random = np.random.default_rng(0)
    a, b, c = (_matrix(random, "f16", (4, *shape)) for shape in [(8, 4), (4, 8), (8, 8)])
    product, upper, four, eight = GROUP % 4, (LANE >= 16) * 4, np.arange(4), np.arange(8)
    if layouts == "row.col":
        operands = a[product, MEMBER + upper, four], b[product, four, MEMBER + upper]
    else:
        operands = a[product, four + upper, MEMBER], b[product, MEMBER, four + upper]
    if accumulator == "f16":
        place = product, MEMBER + upper, eight
    else:
        place = product, (LANE & 1) + (eight & 2) + upper, (eight & 4) + (LANE & 2) + (eight & 1)
    opcode = f"m8n8k4.{layouts}.{accumulator}.f16.f16.{accumulator}"
    d = _mma(opcode, ("f16", "f16", accumulator), (*operands, c[place]), run_on)
    assert (d == (a @ b + c)[place]).all()


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("transposed", ["", ".trans"])
def test_ldmatrix(count, transposed, run_on):
    rows = np.arange(256, dtype=np.uint16).reshape(32, 8)
    targets = ",".join(f"%r{index}" for index in range(count))
    body = f"""mad.lo.u32 %r9, %t, 16, %shared;
        ld.global.v4.b32 {{%r0,%r1,%r2,%r3}}, [%in]; st.shared.v4.b32 [%r9], {{%r0,%r1,%r2,%r3}}; bar.sync 0;
        ldmatrix.sync.aligned.m8n8.x{count}{transposed}.shared.b16 {{{targets}}}, [%r9];
        st.global.v4.b32 [%out], {{%r0,%r1,%r2,%r3}};"""
    halves = run(body, rows, words=4, run_on=run_on).view(np.uint16)[:, : 2 * count]
    matrices, i = rows.reshape(4, 8, 8), np.arange(2 * count)
    matrices = matrices.swapaxes(1, 2) if transposed else matrices
    assert (halves == matrices[i // 2, GROUP, MEMBER * 2 + i % 2]).all()


@pytest.mark.parametrize("transposed", ["", ".trans"])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_stmatrix(count, transposed, run_on):
    fragments = np.arange(32 * 8, dtype=np.uint16).reshape(32, 4, 2)
    body = f"""ld.global.v4.b32 {registers("%r", 4)}, [%in]; mad.lo.u32 %r9, %t, 16, %shared;
        stmatrix.sync.aligned.m8n8.x{count}{transposed}.shared.b16 [%r9], {registers("%r", count)};
        bar.sync 0; ld.shared.v4.b32 {registers("%r", 4)}, [%r9]; {store_all("%r", 4)}"""
    matrices = run(body, fragments.reshape(32, 8), words=4, run_on=run_on).view(np.uint16).reshape(4, 8, 8)
    place = GROUP, MEMBER * 2 + np.arange(2)
    for index in range(count):
        assert (matrices[index][place[::-1] if transposed else place] == fragments[:, index]).all()


@pytest.mark.parametrize(("packing", "bits"), [("b4x16_p64", 4), ("b6x16_p32", 6)])
def test_ldmatrix_gives_each_narrow_element_a_byte(packing, bits, run_on):
    codes = np.random.default_rng(bits).integers(0, 1 << bits, (16, 16))
    rows = [sum(int(code) << bits * place for place, code in enumerate(row)) | 0xAB << 120 for row in codes]
    image = np.frombuffer(b"".join(row.to_bytes(16, "little") for row in rows), np.uint8).reshape(16, 16)
    body = f"""{into_shared(256)} and.b32 %r9, %t, 15; mad.lo.u32 %r9, %r9, 16, %shared;
        ldmatrix.sync.aligned.m8n16.x2.shared.b8x16.{packing} {{%r0, %r1}}, [%r9]; {store_all("%r", 2)}"""
    loaded, byte = run(body, image, words=2, run_on=run_on).view(np.uint8), np.arange(8)
    assert (loaded == codes[GROUP + 8 * (byte // 4), 4 * MEMBER + byte % 4]).all()


def test_bytes_are_transposed_on_their_way_in_and_out(run_on):
    image, byte = np.arange(256, dtype=np.uint8).reshape(16, 16), np.arange(8)
    address = f"{into_shared(256)} and.b32 %r9, %t, 15; mad.lo.u32 %r9, %r9, 16, %shared;"
    body = (
        f"{address} ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {{%r0, %r1}}, [%r9]; {store_all('%r', 2)}"
    )
    loaded = run(body, image, words=2, run_on=run_on).view(np.uint8)
    assert (loaded == image[4 * MEMBER + byte % 4, GROUP + 8 * (byte // 4)]).all()

    body = """ld.global.b32 %r0, [%in]; and.b32 %r9, %t, 7; mad.lo.u32 %r9, %r9, 16, %shared;
        stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [%r9], {%r0};
        bar.sync 0; mad.lo.u32 %r9, %t, 4, %shared; ld.shared.b32 %r0, [%r9]; st.global.b32 [%out], %r0;"""
    fragment, byte = image[:8].reshape(32, 4), np.arange(4)
    stored = run(body, fragment, run_on=run_on).view(np.uint8).reshape(8, 16)
    assert (stored[2 * MEMBER + byte % 2, GROUP + 8 * (byte // 2)] == fragment).all()


@pytest.mark.parametrize(
    ("kind", "types", "count", "selectors"),
    [
        ("mxf4nvf4", "e2m1 e2m1 ue4m3", 4, (0, 1, 0, 3)),
        ("mxf4", "e2m1 e2m1 ue8m0", 2, (2, 0, 0, 1)),
        ("mxf8f6f4", "e2m1 e4m3 ue8m0", 1, (3, 1, 1, 2)),
        ("mxf8f6f4", "e3m2 e2m3 ue8m0", 1, (0, 0, 2, 0)),
    ],
)
def test_block_scaled_mma(kind, types, count, selectors, run_on):
    random, k = np.random.default_rng(count), 32 if count == 1 else 64
    a_type, b_type, scale_type = types.split()
    a, b = (random.choice([-3, -1, -0.5, 0, 1, 1.5, 2, 4], shape) for shape in ((16, k), (k, 8)))
    scales = 2.0 ** random.integers(-2, 3, (2, 32, 4))

    def packed(name, values):
        if count > 1:
            return encode(ELEMENTS[name], values)
        return values.astype(DTYPES[name]).view(np.uint8) << (2 if name == "e2m1" else 0)

    per, i, j = k // 8, np.arange(k // 2), np.arange(k // 4)
    parts = [
        packed(a_type, a[GROUP + 8 * (i // per % 2), MEMBER * per + i % per + k // 2 * (i // (2 * per))]),
        packed(b_type, b[MEMBER * per + j % per + k // 2 * (j // per), GROUP]),
        *(encode(ELEMENTS[scale_type], each) for each in scales),
    ]
    a_byte, a_thread, b_byte, b_thread = selectors
    body = "".join(f"ld.global.b32 %r{index}, [%in+{4 * index}];" for index in range(8))
    body += f""".reg .f32 d<4>; mov.f32 d0, 0f3F800000;
        mma.sync.aligned.m16n8k{k}.row.col.kind::{kind}.block_scale.scale_vec::{count}X.f32.{a_type}.{b_type}.f32.{scale_type}
        {registers("d", 4)}, {registers("%r", 4)}, {{%r4, %r5}}, {{d0, d0, d0, d0}},
        %r6, {{{a_byte}, {a_thread}}}, %r7, {{{b_byte}, {b_thread}}}; {store_all("d", 4)}"""
    d = run(body, np.hstack(parts), words=4, run_on=run_on).view(np.float32)

    of_a = [scales[0, 4 * (row % 8) + 2 * a_thread + row // 8, a_byte:][:count] for row in range(16)]
    of_b = [scales[1, 4 * column + b_thread, b_byte:][:count] for column in range(8)]
    expected = (a * np.repeat(of_a, k // count, axis=1)) @ (b * np.repeat(of_b, k // count, axis=1).T) + 1
    assert (d == expected[GROUP + 8 * (np.arange(4) // 2), 2 * MEMBER + np.arange(4) % 2]).all()
