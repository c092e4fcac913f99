"""Random GEMMs with 2:4 sparsity, and their problems."""

from random import Random

from conformance.kernels.families.sparse.kernel import SparseGemm
from conformance.kernels.multipliers import OpClass
from conformance.kernels.nearest import Fields
from conformance.testgen.families.collective.hunting import collective_fields, problem_of_either_api
from conformance.testgen.families.gemm.hunting import threadblock_fields
from conformance.testgen.families.sparse import SparseProblem
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.spaces import Space


def _threadblock_fields(choices: Choices) -> Fields:
    fields = threadblock_fields(
        choices, [80], lambda row, a, b: row.opclass is OpClass.TENSOR_OP and a == b and a.bits in (8, 16)
    )
    vector, depth = (
        128 // fields["a"].bits,
        choices.pick("sparse_k_bits", (1024, 1024, 2048)) // fields["a"].bits,
    )
    return fields | {
        "instruction": None,
        "tile": (*fields["tile"][:2], depth),
        "alignment": (vector, vector, fields["alignment"][2]),
    }


def _collective_fields(choices: Choices) -> Fields:
    fields = collective_fields(choices, archs=[90])
    a, b, d = fields["alignment"]
    return fields | {"alignment": (2 * a, b, d)}


def random_problem(kernel: SparseGemm, pattern: SparseProblem, random: Random) -> SparseProblem | None:
    problem = problem_of_either_api(kernel.gemm, pattern, random, takes_batches_in_2x=False)
    # Each slice takes whole tiles of K.
    return problem if problem.slices == 1 or problem.k % (problem.slices * kernel.tile[2]) == 0 else None


SPACES = (Space(SparseGemm, 2, _threadblock_fields), Space(SparseGemm, 3, _collective_fields))
