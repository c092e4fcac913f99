"""Random GEMMs with quantised weights, and their problems."""

from dataclasses import replace
from random import Random

from conformance.elements import bf16, f16
from conformance.kernels.families.mixed_input.kernel import MixedInputGemm
from conformance.kernels.nearest import Fields
from conformance.layouts import TNN, TNT
from conformance.testgen.families.collective import hunting as plain
from conformance.testgen.families.mixed_input import MixedProblem
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.spaces import Space


def _fields(choices: Choices) -> Fields:
    scale = choices.pick("scale", {None: 1, f16: 3, bf16: 3})
    return plain.collective_fields(choices, MixedInputGemm) | {
        "layouts": choices.pick("layouts_along_k", (TNT, TNN)),
        "scale": scale,
        "zeros": bool(scale) and choices.flag("zeros"),
    }


def random_problem(kernel: MixedInputGemm, pattern: MixedProblem, random: Random) -> MixedProblem:
    problem = plain.random_problem(kernel, pattern, random)
    return replace(problem, group_tiles=random.choice((0, 1, 1, 2, 3, 5))) if kernel.scale else problem


SPACES = (Space(MixedInputGemm, 3, _fields),)
