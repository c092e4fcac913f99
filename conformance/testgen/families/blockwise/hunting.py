"""Random GEMMs with scales for blocks of A and B. Their problems are those of any 3.x GEMM."""

from collections.abc import Collection

from conformance.kernels.families.blockwise.kernel import BlockwiseGemm
from conformance.kernels.nearest import Fields
from conformance.layouts import TNN, TNT
from conformance.testgen.families.collective.hunting import collective_fields, random_problem
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.spaces import Space

__all__ = ["SPACES", "blockwise_fields", "random_problem"]


def blockwise_fields(choices: Choices, archs: Collection[int] = (90, 100, 120)) -> Fields:
    fields = collective_fields(choices, BlockwiseGemm, archs)
    m, n, k = fields["tile"]
    granularity = (
        choices.pick("scale_m", (1, 1, 1, 2, 8, 32, 64, 128, m)),
        choices.pick("scale_n", (1, 1, 2, 4, 8, 32, 64, 128, n, n, n)),
        k,
    )
    return fields | {
        "layouts": choices.pick("layouts_along_k", (TNT, TNN)),
        "stages": "auto",
        "granularity": granularity,
        "scales_along_k": choices.flag("scales_along_k", 0.3),
    }


SPACES = (Space(BlockwiseGemm, 3, blockwise_fields),)
