"""Random 2.x GEMMs and their problems. The other families with a 2.x mainloop start from these."""

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import product
from random import Random
from typing import TypeVar

from conformance.activations import Activation
from conformance.elements import FP8, Element, bf16, f16, f32, s4, s8, s32, tf32, u4, u8
from conformance.kernels.families.gemm.fields import ACCESS_BITS
from conformance.kernels.families.gemm.kernel import Gemm, ThreadblockGemm
from conformance.kernels.kernel import POWERS_OF_TWO, Shape
from conformance.kernels.multipliers import DP4A, MULTIPLIERS, Multiplier, OpClass
from conformance.kernels.nearest import Fields
from conformance.layouts import ALL_LAYOUTS
from conformance.testgen.families.gemm.problems import UniversalProblem, long_enough_to_split
from conformance.testgen.gemms.problems import axes, with_scalars_for
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.gemm_problems import varied
from conformance.testgen.hunting.problems import takes_any_extents
from conformance.testgen.hunting.spaces import Space

_P = TypeVar("_P", bound=UniversalProblem)

ACTIVATIONS = dict.fromkeys(Activation, 1) | {Activation.IDENTITY: 12, Activation.RELU: 2}
SLICES = (2, 2, 3, 4, 5, 7)
UP_TO_SM80 = (50, 60, 61, 70, 75, 80)
_ARCHS = {50: 2, 60: 1, 61: 2, 70: 4, 75: 6, 80: 24, 89: 3, 90: 3}
_OUTPUTS = {
    f32: {f32: 4, f16: 4, bf16: 3, tf32: 1},
    s32: {s32: 4, s8: 3, u8: 2, s4: 1, u4: 1, f32: 2, f16: 1, bf16: 1},
}
_EXTENTS = {8: 1, 16: 2, 32: 4, 64: 6, 128: 5, 256: 2}


def threadblock_fields(
    choices: Choices,
    archs: Collection[int] = tuple(_ARCHS),
    takes: Callable[[Multiplier, Element, Element], bool] = lambda multiplier, a, b: True,
) -> Fields:
    """The fields of a `ThreadblockGemm`. `takes` narrows the multipliers and the types of A and B."""
    arch = choices.theme("arch", {arch: _ARCHS[arch] for arch in archs})
    products = {
        (row, a, b): (3 if row.opclass is OpClass.TENSOR_OP else 1) * (2 if a.bits == 16 else 1) / count
        for row in MULTIPLIERS
        if arch in row.archs and (count := len(row.operands))
        for a, b in row.operands
        if takes(row, a, b)
    }
    multiplier, a, b = choices.theme("product", products)
    accumulator = choices.pick("accumulator", multiplier.accumulators)
    outputs = _OUTPUTS.get(accumulator, {accumulator: 1})
    output = choices.pick("output", outputs | dict.fromkeys(FP8, 2) if a in FP8 else outputs)
    instruction = choices.pick("instruction", multiplier.instructions)
    if multiplier.opclass is OpClass.SIMT or a.bits >= 64:
        alignment = (4, 4, 1) if instruction == DP4A else (1, 1, 1)
    else:
        alignment = alignments(choices, a, b, output)
    return {
        "arch": arch,
        "opclass": multiplier.opclass,
        "math": multiplier.math,
        "a": a,
        "b": b,
        "accumulator": accumulator,
        "output": output,
        "compute": choices.pick("compute", {None: 2, f32: 1}) if accumulator in (f16, s32) else None,
        "activation": choices.pick("activation", ACTIVATIONS),
        "layouts": choices.pick("layouts", ALL_LAYOUTS),
        "alignment": alignment,
        "instruction": instruction,
        "stages": choices.pick(
            "stages", {2: 3, 3: 5, 4: 3, 5: 2, 6: 1, 7: 1, 10: 0.5} if arch >= 80 else [2]
        ),
        "swizzle": choices.pick("swizzle", {1: 5, 2: 1, 4: 1, 8: 1}),
        **_tile_and_warps(choices, multiplier, a),
    }


def alignments(choices: Choices, *elements: Element) -> Shape:
    """Of A, B and D. The widest access is the likeliest."""
    a, b, d = (
        choices.pick(
            f"alignment_{role}",
            {
                count: 4 if count * element.bits == ACCESS_BITS else 1
                for count in POWERS_OF_TWO[:6]
                if count * element.bits <= ACCESS_BITS * (2 if role == "d" else 1)
            },
        )
        for role, element in zip("abd", elements, strict=True)
    )
    return a, b, d


def _tile_and_warps(choices: Choices, multiplier: Multiplier, a: Element) -> Fields:
    """A warp with more accumulators than registers takes minutes to compile, so none is drawn."""
    is_simt = multiplier.opclass is OpClass.SIMT
    most_for_a_warp = 2048 if a.bits >= 64 else 4096 if is_simt else 8192
    m = choices.pick("tile_m", _EXTENTS)
    n = choices.pick("tile_n", {n: weight for n, weight in _EXTENTS.items() if m * n <= 8 * most_for_a_warp})
    depths = (8, 16, 32) if is_simt or a.bits >= 64 else [bits // a.bits for bits in (256, 512, 1024, 2048)]
    counts = {
        (along_m, along_n, along_k): 1 if along_k > 1 else 3
        for along_m, along_n, along_k in product((1, 2, 4, 8), (1, 2, 4, 8), (1, 2, 4))
        if 64 <= m * n // (along_m * along_n) <= most_for_a_warp and along_m * along_n * along_k <= 16
    }
    warps = choices.pick("warps", counts) if choices.flag("names_warps", 0.8) else None
    return {"tile": (m, n, choices.pick("tile_k", depths)), "warps": warps}


def with_stream_k(choices: Choices, fields: Fields) -> Fields:
    return fields | {"stream_k": True, "swizzle": 1} if choices.flag("stream_k", 0.25) else fields


def _fields(choices: Choices) -> Fields:
    fields = with_stream_k(choices, threadblock_fields(choices))
    if fields["a"].is_complex:
        fields["conjugate"] = choices.flag("conjugate_a"), choices.flag("conjugate_b")
    return fields


def random_problem(kernel: ThreadblockGemm, pattern: _P, random: Random, takes_batches: bool = True) -> _P:
    problem = varied(kernel, pattern, random, takes_batches)
    if pattern.slices > 1 and takes_any_extents(pattern):
        sliced = replace(problem, slices=random.choice(SLICES))
        problem = replace(sliced, k=long_enough_to_split(sliced, axes(kernel)[2], kernel).k)
    if kernel.stream_k and takes_any_extents(pattern):
        problem = replace(problem, stream_k_multiprocessors=random.choice((-1, -1, 1, 2, 3, 4, 5, 7, 12, 16)))
    return with_scalars_for(kernel, problem)


SPACES = (Space(Gemm, 2, _fields, weight=4),)
