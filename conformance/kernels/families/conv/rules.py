"""Which convolutions exist. The rules of their implicit GEMM hold as well."""

from collections.abc import Iterator
from math import prod

from conformance.arch import WARP_SIZE
from conformance.elements import bf16, f16, f32, s8, s32, tf32, u8
from conformance.kernels.families.conv.fields import ConvFields, IteratorAlgorithm, SplitK
from conformance.kernels.kernel import POWERS_OF_TWO, Rules
from conformance.kernels.multipliers import DP4A, Math, OpClass
from conformance.kernels.nearest import Fields, one_axis_changed
from conformance.reference.families.conv import Operator

_MOST_SLICES = 16
_PREDICATE_BITS = 32


def option_rules(conv: ConvFields) -> Rules:
    yield conv.arch <= 80, "implicit-GEMM convolutions have the architecture tags up to SM80"
    yield (
        conv.a == conv.b and conv.a in (f16, bf16, tf32, f32, s8, u8),
        "A and B of a convolution are both f16, bf16, tf32, f32, s8 or u8",
    )
    yield conv.a.bits > 8 or conv.operator is Operator.FPROP, "only fprop takes 8-bit operands"
    yield conv.output.bits >= 8, "a convolution writes whole bytes"
    yield conv.math in (Math.DEFAULT, Math.FAST_F32), "a convolution's only other math operation is fast_f32"
    yield 1 <= conv.slices <= _MOST_SLICES, f"split-K has 1 to {_MOST_SLICES} slices"
    yield conv.slices > 1 or conv.split_k is SplitK.SERIAL, "parallel split-K has at least 2 slices"
    yield (
        conv.operator is Operator.DGRAD or not conv.strided,
        "only dgrad has a kernel of its own for strides",
    )
    yield conv.slices == 1 or not conv.strided, "a strided dgrad does not split K"
    yield (conv.rank, conv.strided, conv.swizzle) != (2, True, 2), "a strided 2-D dgrad has no swizzle of 2"
    if conv.iterator.packs_taps:
        yield (
            (conv.rank, conv.operator, conv.opclass) == (2, Operator.FPROP, OpClass.TENSOR_OP),
            "few_channels and fixed_channels are iterators of 2-D fprop on tensor cores",
        )
        yield conv.arch > 70, "few_channels and fixed_channels have no epilogue for Volta"
        yield conv.slices == 1, "few_channels and fixed_channels do not split K"
    if conv.rank == 3 and conv.operator is Operator.DGRAD:
        yield (
            conv.iterator is (IteratorAlgorithm.ANALYTIC if conv.strided else IteratorAlgorithm.OPTIMIZED),
            "a 3-D dgrad is either analytic and strided, or optimized and not",
        )
        yield conv.stages > 2 or conv.opclass is OpClass.SIMT, "a 3-D dgrad on tensor cores needs 3 stages"


def shape_rules(conv: ConvFields) -> Rules:
    gemm = conv.gemm
    yield gemm.instruction_shape != DP4A, "convolutions do not use dp4a"
    if conv.rank == 3:
        yield gemm.alignment[:2] == conv.default_alignment[:2], "a 3-D convolution loads whole vectors"
    if conv.iterator is IteratorAlgorithm.FIXED_CHANNELS:
        yield gemm.alignment[0] == gemm.alignment[1], "with fixed channels, both alignments are their number"
    if conv.expected_iterator is IteratorAlgorithm.OPTIMIZED:
        threads, vector = WARP_SIZE * prod(gemm.warp_count), conv.default_alignment[0]
        predicated = gemm.tile[0 if conv.operator is Operator.WGRAD else 1]
        yield (
            predicated * gemm.tile[2] < _PREDICATE_BITS * threads * vector,
            f"a thread of an optimized iterator loads fewer than {_PREDICATE_BITS} vectors of a tile",
        )


def alternatives(given: Fields) -> Iterator[Fields]:
    yield from ({name: None} for name in ("warps", "instruction", "compute", "alignment"))
    yield from ({"stages": count} for count in sorted(range(2, 9), key=lambda s: abs(s - given["stages"])))
    yield from ({"iterator": iterator} for iterator in ("optimized", "analytic"))
    yield from ({"strided": not given["strided"]}, {"slices": 1, "split_k": "serial"}, {"swizzle": 1})
    yield from one_axis_changed("tile", given["tile"], POWERS_OF_TWO[3:9])
    yield from ({"tile": (128, 128, k), "warps": None} for k in (8, 16, 32, 64))
    yield from ({"activation": "identity"}, {"math": "default"}, {"operator": "fprop"}, {"arch": 80})
    yield from ({"accumulator": element} for element in (f32, s32))
    yield from ({"output": given["accumulator"]}, {"b": given["a"]})
    yield from ({"opclass": opclass, "instruction": None} for opclass in OpClass)
