"""Which 3.x GEMM kernels exist."""

from collections.abc import Iterator
from math import gcd, prod

from conformance.activations import Activation
from conformance.arch import SHARED_BYTES
from conformance.elements import FP8, bf16, f16, f32, s8, s32, u8
from conformance.kernels.families.collective.fields import CollectiveFields
from conformance.kernels.families.gemm.rules import epilogue_rules
from conformance.kernels.kernel import POWERS_OF_TWO, Rules
from conformance.kernels.nearest import Fields, one_axis_changed
from conformance.kernels.schedules import EpilogueSchedule, Schedule
from conformance.layouts import TNT, Layout

_OUTPUTS = {f32: (f32, f16, bf16, *FP8), f16: (f16,), s32: (s32, s8, u8)}
# Left free for the barriers, and for the tiles of a TMA epilogue.
_BARRIER_BYTES, _EPILOGUE_BYTES = 1 << 10, 16 << 10
_WIDEST_SWIZZLE_BYTES = 128
# In bytes, of where TMA puts a box in shared memory.
_BOX_ALIGNMENT = 128


def dense_rules(gemm: CollectiveFields) -> Rules:
    yield from type_rules(gemm)
    yield from output_rules(gemm)
    yield from pipeline_rules(gemm)


def type_rules(gemm: CollectiveFields) -> Rules:
    archs = " and ".join(f"SM{arch}" for arch in gemm.schedule_tags).replace(
        " and", ",", len(gemm.schedule_tags) - 2
    )
    yield gemm.arch in gemm.schedule_tags, f"a {type(gemm).__name__} is for {archs}"
    yield gemm.find_multiplier() is not None, f"a {type(gemm).__name__} does not multiply these types"
    yield gemm.accumulator in gemm.multiplier.accumulators, "these operands do not accumulate in this type"
    schedules = gemm.schedule_tags[gemm.arch]
    yield gemm.schedule in schedules, f"the schedules here are {', '.join(schedules)}"


def output_rules(gemm: CollectiveFields) -> Rules:
    outputs = (*_OUTPUTS[gemm.accumulator], *gemm.floats_from_integers)
    yield (
        gemm.result_type in outputs,
        "D has the accumulator's type or a narrower one of the same kind, or is a float for integer sums",
    )
    yield gemm.source_type in (*outputs, None), "C is void, or has one of the types that D can have"
    yield (
        not gemm.source_type or gemm.source_type.is_integer == gemm.result_type.is_integer,
        "C and D are both integers or both floats",
    )
    yield from epilogue_rules(gemm)
    yield gemm.alignment[2] in POWERS_OF_TWO, "alignments are powers of two"
    bits = gemm.alignment[2] * gemm.output.bits
    yield bits <= 128, "an access to D is at most 16 bytes wide"
    yield bits == 128 or not gemm.stores_by_tma, "a TMA epilogue needs D aligned to 16 bytes"
    if not gemm.stores_by_tma:
        yield gemm.activation is Activation.IDENTITY, "activations need the TMA epilogue"
        yield gemm.arch != 120, "SM120 has only the TMA epilogue"


def pipeline_rules(gemm: CollectiveFields) -> Rules:
    schedule, (m, n, k) = gemm.expected_schedule, gemm.tile
    yield all(count in POWERS_OF_TWO for count in gemm.cluster), "a cluster's extents are powers of two"
    yield gemm.cluster[2] == 1, "a cluster's K is 1"
    if not schedule.has("cpasync"):
        yield (
            gemm.alignment[:2] == gemm.tma_alignments,
            "TMA needs A and B aligned to 16 bytes, or to 128 elements where it unpacks FP6 or FP4",
        )
    yield k in POWERS_OF_TWO and k <= 256, "a tile's K is a power of two to 256"
    yield k * min(gemm.a.bits, gemm.b.bits) >= 256, "a tile's K spans at least one instruction: 32 bytes"
    yield from {90: _hopper_rules, 100: _sm100_rules, 120: _sm120_rules}[gemm.arch](gemm, schedule)

    stages = 2 if gemm.stages == "auto" else gemm.stages
    yield stages >= 2, "a mainloop has at least 2 stages"
    # An element that TMA unpacks takes a whole byte.
    a_bits, b_bits = (8 if schedule.has("q") else each.element.bits for each in gemm.operands)
    stage_bytes = (m * a_bits + n * b_bits) * k // 8 // (1 + schedule.has("2sm"))
    free = SHARED_BYTES[gemm.arch] - _BARRIER_BYTES - _EPILOGUE_BYTES * gemm.stores_by_tma
    yield stages * stage_bytes <= free, "the stages must fit in shared memory"


def _hopper_rules(gemm: CollectiveFields, schedule: Schedule) -> Rules:
    (m, n, k), (a, b), bits = gemm.tile, gemm.operands, gemm.a.bits
    yield m in (64, 128, 256), "on SM90 a tile's M is 64, 128 or 256"
    yield n % 8 == 0 < n <= 256, "on SM90 a tile's N is a multiple of 8 to 256"
    yield prod(gemm.cluster) <= 8, "on SM90 a cluster has at most 8 blocks"
    yield m >= 128 or not schedule.has("cooperative"), "cooperative schedules need a tile's M of 128 or more"
    accumulator_registers = (
        m * n * gemm.accumulator.bits // 32 // (256 if schedule.has("cooperative") else 128)
    )
    yield accumulator_registers <= 256, "a thread holds at most 256 registers of accumulators"
    yield schedule.has("cooperative") or not gemm.stream_k, "on SM90 stream-K needs a cooperative schedule"
    yield gemm.a in FP8 or not schedule.has("fastaccum"), "fast accumulation is for FP8"
    yield gemm.fp8_span != 128 or k <= 128, "FP8 sums are promoted every 128 of K, which the tile must divide"
    yield not (gemm.stores_by_tma and schedule is Schedule.TMA), "the TMA epilogue needs specialized warps"
    # Operands of unequal widths take a mainloop with rules of its own.
    if bits != 16 and bits == gemm.b.bits:
        yield b.k_is_contiguous, "on SM90 only 16-bit operands are built with a row-major B"
        if not a.k_is_contiguous:
            yield (
                schedule.has("warpspecialized") and not schedule.has("fastaccum") and k * bits >= 1024,
                "a column-major A that is not 16 bits wide goes through registers, "
                "which needs a plain warp-specialized schedule and a tile's K of 128 bytes",
            )
    yield from _hopper_narrow_rules(gemm, schedule)
    if schedule.has("cpasync"):
        yield gemm.cluster == (1, 1, 1), "cp.async schedules have no clusters"
        yield (
            bits != 8 or a.k_is_contiguous,
            "cp.async's mainloop with A in registers takes no 8-bit operands",
        )
        yield n in POWERS_OF_TWO, "with cp.async a tile's N is a power of two"
        loaders = 256 if schedule is Schedule.CP_ASYNC else 128
        for operand, extent in ((a, m), (b, n)):
            yield operand.alignment * bits in (32, 64, 128), "cp.async moves 4, 8 or 16 bytes at a time"
            yield (
                extent * k >= loaders * operand.alignment,
                "each thread must load a whole access of every tile",
            )


def _hopper_narrow_rules(gemm: CollectiveFields, schedule: Schedule) -> Rules:
    """What a small N, or one with few factors of two, must still hold."""
    (_, n, k), (a, b) = gemm.tile, gemm.operands
    if gemm.has_fine_n:
        yield (
            not schedule.has("cpasync") and (a.k_is_contiguous or a.element.bits == 16),
            "with cp.async, or with A through registers, a tile's N is a multiple of 16",
        )
    if gemm.stores_by_tma and gemm.layouts.output is Layout.ROW_MAJOR:
        yield (
            all(n * each.bits % 128 == 0 for each in (gemm.output, gemm.source_type or gemm.output)),
            "a TMA epilogue moves the rows of C and D 16 bytes at a time",
        )
    if gemm.a.bits != gemm.b.bits:
        return
    along, across = (k, n) if b.k_is_contiguous else (n, k)
    line_bytes = gcd(along * b.element.bits // 8, _WIDEST_SWIZZLE_BYTES)
    # CuTe slices a stage out of the swizzled layout as if the swizzle counted elements.
    period, has_even_stages = 8 * line_bytes, gemm.stages != "auto" and gemm.stages % 2 == 0
    # Unless N is a power of two, that must also hold for each strip of the swizzle's width.
    elements = n * k if n in POWERS_OF_TWO or not b.k_is_contiguous else n * line_bytes * 8 // b.element.bits
    yield (
        elements % period == 0 or (2 * n * k == period and has_even_stages),
        "a stage of B holds whole periods of its swizzle, or half of one if the stages are an even number",
    )
    yield (
        across * line_bytes % (_BOX_ALIGNMENT * gemm.cluster[0]) == 0,
        "the blocks along a cluster's M each load a multiple of 128 bytes of B",
    )


def plain_gemm_rule(gemm: CollectiveFields) -> tuple[bool, str]:
    """For the families that add to a dense GEMM, with further tiles that such an N may not suit."""
    return (
        not gemm.has_fine_n,
        "only a plain Gemm has a tile's N that is no multiple of 16 on SM90, or under 64 on SM100",
    )


def _sm100_rules(gemm: CollectiveFields, schedule: Schedule) -> Rules:
    m, n, _ = gemm.tile
    yield max(gemm.cluster) <= 4, "on SM100 a cluster's extents are at most 4"
    if schedule.has("2sm"):
        yield (
            m in (128, 256) and gemm.cluster[0] > 1,
            "two SMs share a tile's M of 128 or 256, and a cluster's M",
        )
    else:
        yield m in (64, 128), "one SM takes a tile's M of 64 or 128"
    yield n in (16, 32, 64, 128, 192, 256), "on SM100 a tile's N is 16, 32, 64, 128, 192 or 256"
    if gemm.has_fine_n:
        yield n >= 32 or not schedule.has("2sm"), "two SMs share a tile's N of at least 32"
        yield (
            gemm.operands[1].k_is_contiguous and gemm.b.bits <= 16,
            "on SM100 a tile's N under 64 needs a column-major B of at most 16 bits",
        )


def _sm120_rules(gemm: CollectiveFields, schedule: Schedule) -> Rules:
    yield gemm.cluster == (1, 1, 1), "SM120 has no multicast, so its cluster is 1x1x1"
    yield set(gemm.tile[:2]) <= {64, 128}, "on SM120 a tile's M and N are 64 or 128"
    yield (
        gemm.tile[0] == 128 or not schedule.has("cooperative"),
        "cooperative schedules need a tile's M of 128 or more",
    )
    yield (
        all(operand.k_is_contiguous for operand in gemm.operands),
        "SM120 needs row-major A and column-major B",
    )
    yield schedule.has("cooperative") or not gemm.stream_k, "on SM120 stream-K needs a cooperative schedule"


def alternatives(given: Fields) -> Iterator[Fields]:
    yield from ({"stages": "auto"}, {"compute": None}, {"source": None}, {"source": "void"})
    yield from ({"epilogue": epilogue} for epilogue in EpilogueSchedule)
    yield from ({"schedule": schedule} for schedule in Schedule)
    yield from one_axis_changed("cluster", given["cluster"], (1, 2))
    yield {"cluster": (1, 1, 1)}
    yield from one_axis_changed("alignment", given["alignment"], POWERS_OF_TWO[:8])
    yield {
        "alignment": [
            128 // given[role].bits if given[role].bits != 6 else 128 for role in ("a", "b", "output")
        ]
    }
    yield from one_axis_changed("tile", given["tile"], POWERS_OF_TWO[5:9])
    yield from ({"layouts": TNT._replace(output=given["layouts"].output)}, {"activation": "identity"})
    yield from ({"accumulator": element} for element in (f32, s32))
    yield from ({"output": given["accumulator"]}, {"b": given["a"]}, {"stream_k": False})
