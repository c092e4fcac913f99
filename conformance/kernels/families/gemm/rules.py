"""Which 2.x GEMM kernels exist."""

from collections.abc import Iterator
from itertools import product
from math import log2, prod

from conformance.activations import Activation
from conformance.arch import SHARED_BYTES, WARP_SIZE
from conformance.elements import FP8, Element, bf16, f16, f32, s4, s8, s32, tf32, u4, u8
from conformance.kernels.families.gemm.fields import ACCESS_BITS, GemmFields
from conformance.kernels.gemm_base import GemmKernel, Operand
from conformance.kernels.kernel import POWERS_OF_TWO, Rules, Shape, first_broken
from conformance.kernels.multipliers import DP4A, MULTIPLIERS, Math, OpClass, find_multiplier
from conformance.kernels.nearest import Fields, one_axis_changed
from conformance.layouts import TNN, TNT

_ARCHS = sorted({arch for row in MULTIPLIERS for arch in row.archs})
_OUTPUTS = {f32: (f32, f16, bf16, tf32), s32: (s32, s8, u8, s4, u4)}
MOST_PREDICATES = 64


def broken_type_rule(gemm: GemmFields) -> str | None:
    return first_broken(_type_rules(gemm))


def broken_option_rule(gemm: GemmFields) -> str | None:
    return first_broken(epilogue_rules(gemm), _pipeline_rules(gemm), _alignment_rules(gemm))


def broken_shape_rule(gemm: GemmFields, warps: Shape) -> str | None:
    by_class = _simt_rules if gemm.opclass is OpClass.SIMT else _tensor_op_rules
    return first_broken(_warp_rules(gemm, warps), by_class(gemm, warps))


def _type_rules(gemm: GemmFields) -> Rules:
    yield (
        gemm.arch < 90 or gemm.opclass is OpClass.SIMT or gemm.a.bits == 64,
        "from SM90 on, tensor ops other than f64 are a CollectiveGemm",
    )
    yield gemm.arch in _ARCHS, f"the 2.x architectures are SM{', SM'.join(map(str, _ARCHS))}"
    yield gemm.arch >= 70 or gemm.opclass is OpClass.SIMT, "tensor ops need SM70 or later"
    yield (
        find_multiplier(gemm.arch, gemm.opclass, gemm.a, gemm.b, gemm.math) is not None,
        "this architecture and operation class have no such math operation for these types of A and B",
    )
    yield gemm.accumulator in gemm.multiplier.accumulators, "these operands do not accumulate in this type"
    yield (
        gemm.output in (*_OUTPUTS.get(gemm.accumulator, (gemm.accumulator,)), *gemm.floats_from_integers)
        or {gemm.a, gemm.output} <= {*FP8},
        "D has the accumulator's type or a narrower one of the same kind, or is a float for integer sums, "
        "and is FP8 only for FP8 operands",
    )
    yield gemm.a.is_complex or not any(gemm.conjugate), "only complex operands can be conjugated"
    yield gemm.arch >= 80 or not any(gemm.conjugate), "conjugation needs SM80"


def compute_rule(
    compute: Element, default: Element, accumulator: Element, output: Element
) -> tuple[bool, str]:
    widens = accumulator == f16 or (accumulator == s32 and output != s32)
    return (
        compute in (default, f32 if widens else None),
        "the epilogue computes in the accumulator's type, or in f32 for f16 and narrow integer outputs; "
        "from integers to floats, only in f32",
    )


def epilogue_rules(gemm: GemmKernel) -> Rules:
    """The rules on D's type and on the activation, which the 2.x and the 3.x API share."""
    yield compute_rule(gemm.compute_type, gemm.default_compute, gemm.accumulator, gemm.output)
    identity, relu = gemm.activation is Activation.IDENTITY, gemm.activation is Activation.RELU
    yield identity or not gemm.a.is_complex, "complex values have no activations"
    yield identity or relu or not gemm.output.is_integer, "ReLU is the only activation for integers"
    yield gemm.output.bits >= 8 or gemm.opclass is OpClass.TENSOR_OP, "SIMT epilogues write whole bytes"


def _pipeline_rules(gemm: GemmFields) -> Rules:
    yield gemm.instruction_shape in gemm.multiplier.instructions, "these operands have no such instruction"
    yield all(extent in POWERS_OF_TWO for extent in gemm.tile), "a tile's extents are powers of two to 512"
    yield gemm.stages >= 2, "a mainloop has at least 2 stages"
    yield gemm.stages == 2 or gemm.arch >= 80, "more than 2 stages need SM80's cp.async"
    if gemm.arch == 90 and gemm.opclass is OpClass.SIMT:
        yield gemm.stages == 2, "CUTLASS gives SM90's SIMT kernels 2 stages, whatever is asked for"
    yield gemm.stages > 2 or gemm.arch != 89, "SM89's FP8 kernels need at least 3 stages"
    if gemm.opclass is OpClass.TENSOR_OP:
        yield (
            gemm.stages > 2 or (gemm.a == gemm.b and gemm.a.bits <= 16),
            "tensor ops on mixed operands, or on 32 bits and more, need at least 3 stages",
        )
    elif gemm.a.is_complex and gemm.arch >= 80:
        yield gemm.stages > 2, "SM80's complex kernels need at least 3 stages"
    yield gemm.stages * gemm.stage_bytes <= SHARED_BYTES[gemm.arch], "the stages must fit in shared memory"
    yield gemm.swizzle in (1, 2, 4, 8), "the identity swizzles are 1, 2, 4 and 8"
    yield gemm.swizzle == 1 or not gemm.stream_k, "stream-K takes the place of the identity swizzle"


def _alignment_rules(gemm: GemmFields) -> Rules:
    yield all(count in POWERS_OF_TWO for count in gemm.alignment), "alignments are powers of two"
    if gemm.instruction_shape == DP4A:
        yield gemm.alignment == (4, 4, 1), "dp4a kernels have the alignments 4, 4 and 1"
    elif gemm.opclass is OpClass.SIMT or gemm.a.bits >= 64:
        yield gemm.alignment == (1, 1, 1), "SIMT, f64 and complex kernels have alignment 1"
    for operand in gemm.operands:
        bits = operand.alignment * operand.element.bits
        yield 8 <= bits <= ACCESS_BITS, "an access to A or B is 1 to 16 bytes wide"
        yield gemm.stages == 2 or bits >= 32, "more than 2 stages need accesses of 4 bytes, for cp.async"
    yield gemm.alignment[2] * gemm.output.bits <= 256, "an access to D is at most 32 bytes wide"
    if gemm.opclass is OpClass.TENSOR_OP and gemm.output.bits <= 8:
        yield (
            gemm.alignment[2] <= 16 and gemm.alignment[2] * gemm.output.bits >= 32,
            "tensor ops write narrow types at least 4 bytes and at most 16 elements at a time",
        )
    else:
        yield gemm.alignment[2] <= 8, "an access to D holds at most 8 elements of 16 bits or more"
    if gemm.opclass is OpClass.TENSOR_OP and gemm.accumulator == s32 and gemm.output.bits == 16:
        yield gemm.alignment[2] == 8, "tensor ops write integer sums as f16 or bf16 8 elements at a time"


def _warp_rules(gemm: GemmFields, warps: Shape) -> Rules:
    yield all(count in POWERS_OF_TWO for count in warps), "warp counts are powers of two"
    yield prod(warps) <= 16, "a block has at most 16 warps"
    if gemm.arch >= 80 and (gemm.a.is_complex or (gemm.a.bits == 64 and gemm.opclass is OpClass.TENSOR_OP)):
        yield prod(warps) > 1, "SM80's complex kernels and f64 tensor ops need at least 2 warps"
    yield (
        gemm.tile[2] // warps[2] >= 2 * gemm.instruction_shape[2],
        "a warp's share of the tile's K holds at least two instructions",
    )
    for operand, extent in zip(gemm.mainloop_operands, gemm.tile[:2], strict=True):
        yield (
            extent * gemm.tile[2] <= MOST_PREDICATES * operand.alignment * WARP_SIZE * prod(warps),
            f"a thread makes at most {MOST_PREDICATES} accesses to each tile of A and of B",
        )
    if warps[2] > 1:
        yield (
            gemm.opclass is OpClass.TENSOR_OP and gemm.a == gemm.b and gemm.a.bits == 16,
            "only 16-bit tensor ops divide K among warps",
        )
        yield gemm.arch >= 75, "Volta's warps do not divide K"
        yield gemm.tile[2] // warps[2] >= 32, "warps divide K into shares of at least 32"


def _simt_rules(gemm: GemmFields, warps: Shape) -> Rules:
    m, n, k = gemm.tile
    warp_m, warp_n = m // warps[0], n // warps[1]
    lanes_m = 8 if warp_m > warp_n else 4
    per_lane = (warp_m // lanes_m, warp_n * lanes_m // WARP_SIZE)
    depth = gemm.instruction_shape[2]
    yield min(per_lane) >= max(2, depth), "each SIMT thread computes at least 2x2 elements, or 4x4 with dp4a"
    yield n >= WARP_SIZE and warps[1] <= lanes_m, "the SIMT epilogue needs N of 32 and few warps along it"
    yield 8 <= k <= 32, "a SIMT tile's K is 8, 16 or 32"
    if gemm.stages > 2 and any(operand.k_is_contiguous for operand in gemm.operands):
        yield k <= 16, "with more than 2 stages, SIMT transposes an operand only if the tile's K is 8 or 16"
    for operand, extent, count in zip(gemm.mainloop_operands, (m, n), per_lane, strict=True):
        yield extent * k >= WARP_SIZE * prod(warps) * depth**2, _TOO_MANY_WARPS
        if depth > 1 and not operand.k_is_contiguous:
            yield (
                extent <= depth * WARP_SIZE * prod(warps),
                "dp4a needs a thread for every 4 lines of an operand that runs along M or N",
            )
        bits = operand.element.bits
        if operand.k_is_contiguous and depth == 1 and not operand.element.is_complex:
            padding = WARP_SIZE // k * 32 // bits
            yield (
                padding % min(ACCESS_BITS // bits, count) == 0,
                "the padding of a transposed SIMT operand must be a whole number of shared-memory accesses",
            )


def _tensor_op_rules(gemm: GemmFields, warps: Shape) -> Rules:
    m, n, k = gemm.tile
    for operand, extent, count in zip(gemm.mainloop_operands, (m, n), warps[:2], strict=True):
        bits = operand.element.bits
        yield (
            operand.k_is_contiguous or bits >= 16,
            "tensor ops under 16 bits need row-major A and column-major B",
        )
        yield extent // count >= 16, "a warp's tile is at least 16x16"
        access_bits = 64 if bits == 64 else ACCESS_BITS
        yield extent * k * bits >= WARP_SIZE * prod(warps) * access_bits, _TOO_MANY_WARPS
        if gemm.arch == 70:
            yield k == 32 and extent // count in (32, 64), "a Volta warp's M and N are 32 or 64, and K is 32"
            yield operand.k_is_contiguous or extent >= 64, "on Volta, an operand spans 64 along M or N"
        else:
            yield from _shared_layout_rules(gemm, operand, extent, count)
        if bits == 64 and not operand.k_is_contiguous:
            yield prod(warps) <= 8, "at most 8 warps load a 64-bit operand that runs along M or N"
        if bits == 128 and operand.k_is_contiguous:
            yield (
                extent >= 8 * prod(warps),
                "each warp loads at least 8 lines of a cf64 operand that runs along K",
            )
    if gemm.math in (Math.FAST_F16, Math.FAST_BF16):
        yield m // warps[0] >= 32, "rounding f32 operands to 16 bits needs a warp's M of at least 32"
    if gemm.a != gemm.b:
        yield gemm.layouts in (TNN, TNT), "mixed operands need row-major A and column-major B"
    rows_at_once, warps_sharing = (4, 1) if gemm.arch == 70 else (8, warps[1] * warps[2])
    yield (
        warps_sharing <= 8 and rows_at_once * n >= WARP_SIZE * warps_sharing * gemm.alignment[2],
        "the tile's N must give each thread of the epilogue a whole access to D",
    )


def _shared_layout_rules(gemm: GemmFields, operand: Operand, extent: int, warps: int) -> Rules:
    """What the swizzled shared-memory layouts of Turing and Ampere can hold."""
    bits, k, depth = operand.element.bits, gemm.tile[2], gemm.instruction_shape[2]
    if bits >= 64:
        yield (
            k == 16 or (k, bits) == (8, 128) or (k, gemm.arch) == (32, 90),
            "a 64-bit tensor-op tile's K is 16, or 8 for cf64, or 32 on SM90",
        )
    elif operand.k_is_contiguous:
        yield 256 <= k * bits <= 1024, "a tile's K spans 32 to 128 bytes of an operand that runs along K"
    else:
        yield (
            extent // warps >= 32 or (warps, bits, depth) == (1, 16, 16),
            "a warp spans at least 32 of an operand that runs along M or N, or all of it with 16x8x16",
        )


_TOO_MANY_WARPS = "each thread must load a whole access of A and of B from every tile"


def choose_warps(gemm: GemmFields) -> Shape:
    """The warp count that a name means when it gives none. Names depend on it: keep it stable."""
    m, n, _ = gemm.tile
    # 64x64 to a warp, as in CUTLASS's own tests, and less where accumulators take more registers.
    wanted = (64, 64)
    if gemm.a.is_complex or gemm.math is Math.FAST_F32:
        wanted = (32, 32)
    elif gemm.a.bits == 64 and gemm.opclass is OpClass.TENSOR_OP:
        wanted = (min(32, max(16, m // 2)), 64 if n >= 128 else 32)

    def distance(warps: Shape) -> tuple[bool, float]:
        # Wider warps meet a fault in some tensor-op epilogues: see the known issues.
        too_wide = gemm.opclass is OpClass.TENSOR_OP and n // warps[1] > 64
        return too_wide, log2(m / warps[0] / wanted[0]) ** 2 + log2(n / warps[1] / wanted[1]) ** 2

    # Eight warps can launch however many registers each thread takes.
    counts = [(along_m, along_n, 1) for along_m, along_n in product((8, 4, 2, 1), repeat=2)]
    counts = sorted((warps for warps in counts if prod(warps) <= 8), key=distance)
    return next((warps for warps in counts if not broken_shape_rule(gemm, warps)), counts[0])


def alternatives(given: Fields) -> Iterator[Fields]:
    yield from ({name: None} for name in ("warps", "instruction", "compute"))
    yield from ({"stages": count} for count in sorted(range(2, 9), key=lambda s: abs(s - given["stages"])))
    yield from ({"swizzle": 1}, {"conjugate": (False, False)}, {"math": Math.DEFAULT})
    elements: list[Element] = [given["a"], given["b"], given["output"]]
    widest = [max(1, min(16, ACCESS_BITS // element.bits)) for element in elements]
    yield from one_axis_changed("alignment", given["alignment"], POWERS_OF_TWO[:6])
    yield from ({"alignment": widest}, {"alignment": (1, 1, 1)})
    yield from one_axis_changed("tile", given["tile"], POWERS_OF_TWO[3:9])
    yield from ({"tile": (128, 128, k)} for k in (8, 16, 32, 64, 128))
    yield from ({"layouts": TNT._replace(output=given["layouts"].output)}, {"activation": "identity"})
    yield from ({"accumulator": element} for element in (f32, s32, given["a"]))
    yield from ({"output": given["accumulator"]}, {"b": given["a"]}, {"arch": 80})
    yield from ({"opclass": opclass} for opclass in OpClass)
