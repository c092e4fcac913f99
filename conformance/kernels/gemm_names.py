"""The grammar of GEMM names, which follows CUTLASS's own Python tests."""

import re
from collections.abc import Mapping
from typing import Any

from conformance.activations import Activation
from conformance.kernels import grammar
from conformance.kernels.grammar import ALIGNMENTS, NUMBER, SHAPE, TYPE, Grammar
from conformance.kernels.multipliers import Math
from conformance.kernels.schedules import Schedule
from conformance.layouts import Layout

_CONJUGATE_LETTERS = {Layout.COLUMN_MAJOR: "c", Layout.ROW_MAJOR: "h"}
_PLAIN_LETTERS = {letter: layout.value for layout, letter in _CONJUGATE_LETTERS.items()}

_SCHEDULES = "|".join(sorted(Schedule, key=len, reverse=True))

_PARTS = {
    **grammar.head("SM80_Device_Gemm"),
    "A's type and layout, like f16t": rf"_(?P<a>{TYPE})(?P<layout_a>[ntch])",
    "B's type and layout, like f16n": rf"_(?P<b>{TYPE})(?P<layout_b>[ntch])",
    "D's type and layout, like f16t": rf"_(?P<output>{TYPE})(?P<layout_output>[nt])",
    "simt or tensorop": r"_(?P<opclass>simt|tensorop)",
    "the accumulator's type, like f32": rf"_(?P<accumulator>{TYPE})",
    "the tile, like 128x128x32": rf"_(?P<tile>{SHAPE})",
    "the cluster, like 1x1x1": rf"_(?P<cluster>{SHAPE})",
    "the number of stages, or auto": rf"_(?P<stages>{NUMBER}|auto)",
    "the alignments, like align8-8-8": rf"_align(?P<alignment>{ALIGNMENTS})",
}
_EXTRAS = {
    "a kernel schedule": rf"_(?P<schedule>{_SCHEDULES})",
    "epi_nosmem, epi_tma": r"_epi_(?P<epilogue>nosmem|tma)",
    "warpsMxNxK": rf"_warps(?P<warps>{SHAPE})",
    "instMxNxK": rf"_inst(?P<instruction>{SHAPE})",
    ", ".join([*Math][1:]): rf"_(?P<math>{'|'.join(Math)})",
    "c_TYPE, c_void": rf"_c_(?P<source>{TYPE}|void)",
    "compute_TYPE": rf"_compute_(?P<compute>{TYPE})",
    "swizzleN": rf"_swizzle(?P<swizzle>{NUMBER})",
    "streamk": r"_(?P<stream_k>streamk)",
    ", ".join([*Activation][1:]): rf"_(?P<activation>{'|'.join(Activation)})",
}


def grammar_with(own_extras: Mapping[str, str] | None = None) -> Grammar:
    """The grammar of all GEMMs, with the extras that only one family has."""
    return Grammar(_PARTS, {**_EXTRAS, **(own_extras or {})})


def layout_letter(layout: Layout, is_conjugated: bool) -> str:
    return _CONJUGATE_LETTERS[layout] if is_conjugated else layout.value


def parse_fields(name: str, of_family: Grammar) -> dict[str, Any]:
    """The arguments that a name spells."""
    found = of_family.read(name)
    letters = [found.pop(f"layout_{operand}") for operand in ("a", "b", "output")]
    found["layouts"] = [_PLAIN_LETTERS.get(letter, letter) for letter in letters]
    found["conjugate"] = tuple(letter in _PLAIN_LETTERS for letter in letters[:2])
    for key in found.keys() & {"scales", "output_scales"}:
        element, _, rest = found[key].rpartition("x")
        vector, *layout = re.split(r"(?=[nt])", rest)
        found[key] = (element, int(vector), *layout)
    return found


def is_for_3x(name: str) -> bool:
    """Whether a `Gemm` name means the 3.x API. As in CUTLASS's Python, SM90's SIMT and f64 ones do not."""
    is_recent = re.match(r"sm(9\d|\d{3})_", name, re.IGNORECASE)
    return bool(is_recent) and not re.search(r"_simt_|_tensorop_f64_", name, re.IGNORECASE)
