"""Random GEMMs that gather and scatter, and their problems."""

from dataclasses import replace
from random import Random

from conformance.kernels.families.gather_scatter.kernel import GatherScatterGemm
from conformance.kernels.nearest import Fields
from conformance.testgen.families.gather_scatter import IndexedProblem
from conformance.testgen.families.gather_scatter.indices import Indexing
from conformance.testgen.families.gemm import hunting as plain
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.spaces import Space


def _fields(choices: Choices) -> Fields:
    fields = plain.threadblock_fields(
        choices, plain.UP_TO_SM80, lambda _, a, b: a == b and a.bits >= 8 and not a.is_complex
    )
    return fields | {flag: choices.flag(flag) for flag in ("gather_a", "gather_b", "scatter_d")}


def random_problem(kernel: GatherScatterGemm, pattern: IndexedProblem, random: Random) -> IndexedProblem:
    indexing = random.choice((pattern.indexing, Indexing.PERMUTED))
    return replace(plain.random_problem(kernel, pattern, random), indexing=indexing)


SPACES = (Space(GatherScatterGemm, 2, _fields),)
