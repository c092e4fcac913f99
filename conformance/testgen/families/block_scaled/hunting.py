"""Random block-scaled GEMMs. Their problems are those of any 3.x GEMM."""

from collections.abc import Collection

from conformance.elements import FP8, e2m1, ue4m3, ue8m0
from conformance.kernels.families.block_scaled.kernel import BlockScaledGemm
from conformance.kernels.nearest import Fields
from conformance.layouts import Layout
from conformance.testgen.families.collective.hunting import collective_fields, random_problem
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.spaces import Space

__all__ = ["SPACES", "block_scaled_fields", "random_problem"]


def block_scaled_fields(choices: Choices, archs: Collection[int] = (100, 120)) -> Fields:
    fields = collective_fields(choices, BlockScaledGemm, archs)
    is_packed = fields["schedule"].has("o")
    if is_packed:
        fields |= {"a": e2m1, "b": e2m1}
    a, b = (32 if is_packed else 16 if fields[role].bits == 8 else 128 for role in "ab")
    scales = [(ue8m0, 32), *([(ue4m3, 16), (ue8m0, 16)] if is_packed else [])]
    tile = (
        choices.pick("scaled_tile_m", (128, 256)),
        choices.pick("scaled_tile_n", (64, 128, 128, 192, 256)),
        choices.pick("scaled_tile_k", (128, 256)),
    )
    return fields | {
        "alignment": (a, b, fields["alignment"][2]),
        "tile": tile,
        "scales": choices.pick("scales", scales),
    }


def _fields(choices: Choices) -> Fields:
    fields = block_scaled_fields(choices)
    if choices.flag("scales_d", 0.4):
        output = choices.pick("scaled_output", (e2m1, *FP8))
        kind, vector = choices.pick("sfd_type", (ue8m0, ue4m3)), choices.pick("sfd_vector", (16, 32))
        fields |= {
            "output": output,
            "alignment": (*fields["alignment"][:2], 128 // output.bits),
            "output_scales": (kind, vector, choices.pick("sfd_layout", Layout)),
        }
    return fields


SPACES = (Space(BlockScaledGemm, 3, _fields),)
