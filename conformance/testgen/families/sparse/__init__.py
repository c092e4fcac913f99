"""How GEMMs with 2:4 sparsity are tested."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from conformance.buffers import Buffer
from conformance.kernels.families.sparse.kernel import SparseGemm
from conformance.kernels.gemm_base import GemmKernel
from conformance.reference.casts import Values
from conformance.reference.families.gemm import Scales
from conformance.reference.sums import Sum
from conformance.testgen.combination_problems import Data, Strides
from conformance.testgen.families.collective.either_api import EitherProblem, plain_problems, plainer_modes
from conformance.testgen.families.sparse.compression import Sparsity, compressed, metadata_words, sparsified
from conformance.testgen.family import BuildFacts, LeftOut, OfferedShape
from conformance.testgen.gemms.problems import axes, base_problem, with_scalars_for
from conformance.testgen.gemms.wrappers import WrapperFamily
from conformance.testgen.operands.destination import extended, with_strides
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.problem import ProblemClasses
from conformance.testgen.shrinking import changed
from conformance.testgen.trial import Trial

_ACCESS_BYTES = 16


@dataclass(frozen=True)
class SparseProblem(EitherProblem):
    """K counts A's elements as they are before compression."""

    CLASSES: ClassVar[ProblemClasses] = {
        **EitherProblem.CLASSES,
        "negative_zeros": lambda p: p.sparsity is Sparsity.NEGATIVE_ZEROS,
    }

    sparsity: Sparsity = Sparsity.FULL


class SparseFamily(WrapperFamily[SparseGemm, SparseProblem]):
    """Tests a `SparseGemm`. The reference multiplies the whole A, and knows of no compression."""

    kernel_type = SparseGemm
    problem_type = SparseProblem

    def problems(self, kernel: SparseGemm, built: BuildFacts) -> list[SparseProblem]:
        gemm, (_, _, k) = kernel.gemm, axes(kernel.gemm)
        every = [SparseProblem(**vars(problem)) for problem in plain_problems(gemm, built)]
        if kernel.api == 2:
            every = [each for each in every if _is_taken_compressed(gemm, each)]
            every = [each for each in every if kernel.splits_k or each.slices == 1]
        # The tensor cores skip the elements of B that meet A's gaps, where the reference multiplies by 0.
        every = [replace(p, ordinary="B") if p.data in (Data.NANS, Data.INFINITIES) else p for p in every]
        base = with_scalars_for(gemm, replace(base_problem(gemm, SparseProblem), k=k.extent(2, 1)))
        kinds = [Sparsity.FEWER, *([] if gemm.a.is_integer else [Sparsity.NEGATIVE_ZEROS])]
        return every + [replace(base, purpose=f"groups of {kind}", sparsity=kind) for kind in kinds]

    def trial(self, kernel: SparseGemm, problem: SparseProblem, random: np.random.Generator) -> Trial:
        drawing = self.plain.drawing(kernel.gemm, problem, random)

        def make_sum(a: Values, b: Values, scales: Scales | None) -> Sum:
            return drawing.make_sum(sparsified(a, problem.sparsity, random), b, scales)

        drawn = replace(drawing, make_sum=make_sum).draw(problem.has_any_scalars)
        trial = self.plain.lay_out(kernel.gemm, problem, *drawn)
        return replace(trial, refills=True) if kernel.api == 3 else _with_a_compressed(kernel, problem, trial)

    def simpler(self, kernel: SparseGemm, problem: SparseProblem) -> Iterator[SparseProblem]:
        yield from changed(problem, {"sparsity": Sparsity.FULL}, *plainer_modes(problem))
        # Each slice takes whole tiles of K.
        yield from (
            p for p in super().simpler(kernel, problem) if p.slices == 1 or p.k >= p.slices * kernel.tile[2]
        )

    def from_shape(self, kernel: SparseGemm, shape: OfferedShape) -> SparseProblem | LeftOut:
        return (
            LeftOut.UNSUPPORTED if kernel.api == 2 and shape.batch > 1 else super().from_shape(kernel, shape)
        )


def _is_taken_compressed(gemm: GemmKernel, problem: SparseProblem) -> bool:
    """`device::SparseGemm` has no batches, and its metadata have no layout for a misaligned M or K."""
    m, _, k = gemm.extent_steps
    has_metadata = problem.m % m == problem.k % k == 0 and problem.misaligned != "A"
    return problem.batch == 1 and not problem.parallel and has_metadata


def _with_a_compressed(kernel: SparseGemm, problem: SparseProblem, trial: Trial) -> Trial:
    a = np.zeros((1, problem.m, problem.spare_k)) if problem.spare_k else trial.operands["A"]
    values, places = compressed(a)
    packed = MatrixLayout(kernel.a, kernel.layouts.a, kernel.alignment[0], (1, problem.m, values.shape[2]))
    layout = with_strides("A", packed, problem.strides)
    # A word describes 32 bytes of the whole A.
    words = metadata_words(places[0], 256 // kernel.a.bits)
    line_bytes = words.shape[1] * words.itemsize
    stride = line_bytes + 5 * _ACCESS_BYTES * (problem.strides is not Strides.PACKED)
    lines = words.view(np.uint8).reshape(1, len(words), line_bytes)[..., : line_bytes * bool(len(words))]
    buffers = {
        "A": layout.input("A", layout.poison() if problem.spare_k else layout.encode(values)),
        "E": Buffer("E", lines, np.arange(len(words)) * stride, _ACCESS_BYTES),
    }
    strides = {"lda": layout.leading_dimension, "lde": stride // words.itemsize}
    trial = replace(trial, buffers=trial.buffers | buffers, grid_depth=problem.slices)
    return extended(trial, {}, strides, {"compressed_lda": strides["lda"], "lde": strides["lde"]})


FAMILIES = (SparseFamily(),)
