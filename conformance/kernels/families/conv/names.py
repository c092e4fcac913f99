"""Convolutions' names, in the format of CUTLASS's own Python tests, and their parser."""

import re
from functools import cache
from typing import Any

from conformance.activations import Activation
from conformance.errors import unknown
from conformance.kernels import grammar
from conformance.kernels.families.conv.fields import ConvFields, IteratorAlgorithm, SplitK
from conformance.kernels.grammar import ALIGNMENTS, NUMBER, SHAPE, TYPE, Grammar
from conformance.kernels.kernel import spell
from conformance.kernels.multipliers import MULTIPLIERS, Math, OpClass
from conformance.reference.families.conv import Operator

_INSTRUCTIONS = {spell(shape, ""): shape for row in MULTIPLIERS for shape in row.instructions}


def format_name(conv: ConvFields) -> str:
    gemm = conv.gemm
    parts = [
        f"SM{conv.arch}_Device_{conv.family_name}_{conv.operator}",
        "AUTO" if conv.iterator is IteratorAlgorithm.AUTO else conv.iterator.value,
        "ImplicitGemm",
        *(f"{element}{conv.layout}" for element in (conv.a, conv.b, conv.output)),
        "simt" if conv.opclass is OpClass.SIMT else "tensor_op",
        f"{conv.accumulator}_{spell(conv.tile)}_{spell(gemm.warp_shape)}_{spell(gemm.instruction_shape, '')}",
        f"stage{conv.stages}_swizzle{conv.swizzle}_{conv.split_k}{conv.slices}_{conv.activation}",
    ]
    extras = {
        f"align{spell(gemm.alignment, '-')}": gemm.alignment != conv.default_alignment,
        "strided": conv.strided,
        conv.math.value: conv.math is not Math.DEFAULT,
        f"compute_{gemm.compute_type}": gemm.compute_type != gemm.default_compute,
    }
    return grammar.join(parts, extras)


def parse_fields(name: str, layout: str) -> dict[str, Any]:
    found = _grammar(layout).read(name)
    if (digits := str(found["instruction"])) not in _INSTRUCTIONS:
        raise unknown("instruction", digits, _INSTRUCTIONS)
    warps = grammar.warps_of(found["tile"], found.pop("warp_tile"))
    opclass = found["opclass"].replace("_", "")
    return found | {"warps": warps, "instruction": _INSTRUCTIONS[digits], "opclass": opclass}


def is_for_3x(name: str) -> bool:
    """A name of the 2.x API has an iterator after the operator."""
    return bool(re.match(r"sm(9\d|\d{3})_device_conv.d_[a-z]+_implicitgemm", name, re.IGNORECASE))


def one_of(field: str, choices: Any) -> dict[str, str]:
    return {f"one of {', '.join(choices)}": rf"_(?P<{field}>{'|'.join(choices)})"}


def tensor_parts(layout: str) -> dict[str, str]:
    return {
        "ImplicitGemm": "_implicitgemm",
        f"A's type and layout, like f16{layout}": rf"_(?P<a>{TYPE}){layout}",
        f"B's type and layout, like f16{layout}": rf"_(?P<b>{TYPE}){layout}",
        f"D's type and layout, like f16{layout}": rf"_(?P<output>{TYPE}){layout}",
    }


@cache
def _grammar(layout: str) -> Grammar:
    parts = {
        **grammar.head("SM80_Device_Conv2d"),
        **one_of("operator", Operator),
        **one_of("iterator", IteratorAlgorithm),
        **tensor_parts(layout),
        "simt or tensor_op": r"_(?P<opclass>simt|tensor_?op)",
        "the accumulator's type, like f32": rf"_(?P<accumulator>{TYPE})",
        "the tile, like 128x128x64": rf"_(?P<tile>{SHAPE})",
        "the warp's tile, like 64x64x64": rf"_(?P<warp_tile>{SHAPE})",
        "the instruction, like 16816": r"_(?P<instruction>[0-9]{3,6})",
        "the stages, like stage3": rf"_stage(?P<stages>{NUMBER})",
        "the swizzle, like swizzle1": rf"_swizzle(?P<swizzle>{NUMBER})",
        "split-K, like serial1 or parallel3": rf"_(?P<split_k>{'|'.join(SplitK)})(?P<slices>{NUMBER})",
        **one_of("activation", Activation),
    }
    extras = {
        "alignA-B-C": rf"_align(?P<alignment>{ALIGNMENTS})",
        "strided": r"_(?P<strided>strided)",
        "fast_f32": rf"_(?P<math>{'|'.join(Math)})",
        "compute_TYPE": rf"_compute_(?P<compute>{TYPE})",
    }
    return Grammar(parts, extras)
