"""Random split-K reductions, and their problems."""

from dataclasses import replace
from random import Random

from conformance.elements import bf16, f16, f32, f64, s8, s32, u8
from conformance.kernels.families.reduction.kernel import Reduction
from conformance.kernels.nearest import Fields
from conformance.reference.epilogues import LinearEpilogue
from conformance.testgen.combination_problems import CombinationProblem, with_legal_scalars
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.problems import extent, takes_any_extents, with_random_options
from conformance.testgen.hunting.spaces import Space
from conformance.testgen.problem import Axis

_TYPES = (f16, bf16, f32, f64, s8, u8, s32)


def _fields(choices: Choices) -> Fields:
    return {
        "arch": choices.theme("arch", {50: 3, 70: 1, 80: 1, 90: 1}),
        "accumulator": choices.theme("accumulator", {f16: 1, f32: 4, f64: 1, s32: 2}),
        "workspace": choices.pick("workspace", _TYPES),
        "output": choices.pick("output", _TYPES),
        "compute": choices.pick("compute", (None, f32)),
        "alignment": choices.pick("alignment", (1, 2, 4, 8, 16)),
        "tile": (
            choices.pick("rows", (1, 2, 3, 4, 8, 16)),
            choices.pick("columns", (16, 32, 48, 64, 128, 256)),
        ),
        "partitions": choices.pick("partitions", (1, 2, 3, 4, 5, 8, 16)),
    }


def random_sum(
    m: Axis, n: Axis, epilogue: LinearEpilogue, pattern: CombinationProblem, random: Random
) -> CombinationProblem | None:
    if not takes_any_extents(pattern):
        return None
    problem = replace(with_random_options(pattern, random), m=extent(m, 3, random), n=extent(n, 3, random))
    return with_legal_scalars(problem, epilogue)


def random_problem(
    kernel: Reduction, pattern: CombinationProblem, random: Random
) -> CombinationProblem | None:
    m, n = Axis(kernel.tile[0], 1), Axis(kernel.tile[1], kernel.alignment)
    pattern = replace(pattern, k=extent(Axis(kernel.partitions, 1), 3, random))
    return random_sum(m, n, LinearEpilogue(kernel.compute_type, kernel.output), pattern, random)


SPACES = (Space(Reduction, 2, _fields, weight=0.4),)
