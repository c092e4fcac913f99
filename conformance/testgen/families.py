"""The problems and operands of each kind of kernel."""

from dataclasses import replace

import numpy as np

from conformance.kernels.block_scaled import BlockScaledGemm
from conformance.kernels.blockwise import BlockwiseGemm
from conformance.kernels.collective import CollectiveGemm
from conformance.kernels.conv import Conv
from conformance.kernels.epilogue import Epilogue
from conformance.kernels.gemm import Gemm
from conformance.kernels.kernel import Kernel
from conformance.kernels.reduction import Reduction
from conformance.kernels.tile_iterator import TileIterator
from conformance.testgen import (
    collective_problems,
    conv_problems,
    conv_trials,
    gemm_trials,
    scaled_trials,
    shrinking,
    sum_problems,
    sum_trials,
    tile_walks,
    universal_problems,
)
from conformance.testgen.operations import reference_for
from conformance.testgen.problem import CLASSES
from conformance.testgen.trial import Family, Problem, Trial

_COLLECTIVE = Family(collective_problems.problems, gemm_trials.prepare, CLASSES, shrinking.collective)
_FAMILIES: dict[type[Kernel], Family] = {
    Gemm: Family(universal_problems.problems, gemm_trials.prepare, CLASSES, shrinking.gemm),
    CollectiveGemm: _COLLECTIVE,
    BlockwiseGemm: replace(_COLLECTIVE, prepare=scaled_trials.prepare_blockwise),
    BlockScaledGemm: replace(_COLLECTIVE, prepare=scaled_trials.prepare_block_scaled),
    Conv: Family(conv_problems.problems, conv_trials.prepare, conv_problems.CLASSES, shrinking.conv),
    Reduction: Family(sum_problems.reduction_problems, sum_trials.prepare_reduction, CLASSES, shrinking.sums),
    Epilogue: Family(sum_problems.epilogue_problems, sum_trials.prepare_epilogue, CLASSES, shrinking.sums),
    TileIterator: Family(tile_walks.problems, tile_walks.prepare, tile_walks.CLASSES, shrinking.walk),
}

PROBLEM_CLASSES = sorted({name for family in _FAMILIES.values() for name in family.classes})


def family_of(kernel: Kernel) -> Family:
    return next(_FAMILIES[kind] for kind in type(kernel).__mro__ if kind in _FAMILIES)


def prepare(kernel: Kernel, problem: Problem, random: np.random.Generator, has_gpu: bool = False) -> Trial:
    return family_of(kernel).prepare(kernel, problem, random, reference_for(kernel, problem, has_gpu))
