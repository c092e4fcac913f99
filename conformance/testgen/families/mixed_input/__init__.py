"""How Hopper's GEMM with quantised weights is tested."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from conformance.buffers import Buffer
from conformance.kernels.families.mixed_input.kernel import SCALE_ALIGNMENT, MixedInputGemm
from conformance.layouts import Layout
from conformance.reference.casts import Values, round_to
from conformance.reference.epilogues import Combination
from conformance.reference.expectation import Expectation
from conformance.reference.families.gemm import Scales
from conformance.reference.families.mixed_input import MixedSum, Weights
from conformance.testgen.combination_problems import Data
from conformance.testgen.families.collective.problems import (
    SPLIT_K,
    CollectiveProblem,
    Scheduling,
    collective_problems,
)
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.drawing import Drawing
from conformance.testgen.gemms.family import AnyGemmFamily
from conformance.testgen.gemms.problems import axes, base_problem, real_problem, with_scalars_for
from conformance.testgen.operands.destination import extended, with_strides
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.shrinking import changed
from conformance.testgen.trial import Trial

# Each has scales of its own.
_MOST_SCALED_BATCHES = 1000


@dataclass(frozen=True)
class MixedProblem(CollectiveProblem):
    """A 3.x GEMM's problem with the size of the groups that share a scale."""

    group_tiles: int = 1
    """How many tiles of K a group spans. 0 is all of K, which gives each channel one scale."""

    def group_size(self, kernel: MixedInputGemm) -> int:
        return self.group_tiles * kernel.tile[2] or max(1, self.k)


class MixedInputFamily(AnyGemmFamily[MixedInputGemm, MixedProblem]):
    """Tests a `MixedInputGemm`. Its weights have one right dequantised value, which the sums then take."""

    kernel_type = MixedInputGemm
    problem_type = MixedProblem

    def problems(self, kernel: MixedInputGemm, built: BuildFacts) -> list[MixedProblem]:
        plain = [MixedProblem(**vars(problem)) for problem in collective_problems(kernel, built)]
        if kernel.scale:
            # Scaled weights are codes, and a scale would take the largest values past the accumulator's.
            plain = [
                replace(each, ordinary=kernel.weights)
                for each in plain
                if each.data is not Data.LARGEST and each.batch < _MOST_SCALED_BATCHES
            ]
        groups = _group_sizes(kernel) if kernel.scale else ()
        return plain + [with_scalars_for(kernel, problem) for problem in groups]

    def drawing(self, kernel: MixedInputGemm, problem: MixedProblem, random: np.random.Generator) -> Drawing:
        drawing = super().drawing(kernel, problem, random)
        return (
            replace(drawing, make_sum=partial(_with_scales, kernel, problem, random))
            if kernel.scale
            else drawing
        )

    def lay_out(
        self, kernel: MixedInputGemm, problem: MixedProblem, reference: Combination, expectation: Expectation
    ) -> Trial:
        trial = replace(super().lay_out(kernel, problem, reference, expectation), refills=True)
        if not kernel.scale:
            return trial
        given = {name: reference.operands[name] for name in ("scales", "zeros") if name in reference.operands}
        batches, rows, groups = given["scales"].shape
        packed = MatrixLayout(kernel.scale, Layout.COLUMN_MAJOR, SCALE_ALIGNMENT, (batches, rows, groups))
        layout = with_strides("aux", packed, problem.strides)
        buffers: dict[str, Buffer] = {
            name: layout.input(name, layout.encode(values)) for name, values in given.items()
        }
        shown = {"group_size": problem.group_size(kernel), "ld_scales": layout.leading_dimension}
        return extended(trial, buffers, shown | {"stride_scales": layout.batch_stride}, shown)

    def simpler(self, kernel: MixedInputGemm, problem: MixedProblem) -> Iterator[MixedProblem]:
        yield from changed(problem, {"scheduling": Scheduling()}, {"group_tiles": 1})
        yield from super().simpler(kernel, problem)


def _group_sizes(kernel: MixedInputGemm) -> Iterator[MixedProblem]:
    base, (_, _, k) = base_problem(kernel, MixedProblem), axes(kernel)
    yield replace(base, purpose="groups of two tiles", k=k.extent(6), group_tiles=2)
    yield replace(
        base, purpose="groups of three tiles, and a short last one", k=k.extent(7, 1), group_tiles=3, batch=2
    )
    yield replace(base, purpose="a group longer than K", group_tiles=4)
    yield replace(base, purpose="one scale for each channel", k=k.extent(3, 1), group_tiles=0)
    yield replace(
        real_problem(kernel, base), purpose="real values with one scale for each channel", group_tiles=0
    )
    if kernel.stream_k:
        split = Scheduling(16 * kernel.cluster[0] * kernel.cluster[1], decomposition=SPLIT_K, splits=3)
        yield replace(
            base, purpose="slices that start within a group", k=k.extent(9), group_tiles=2, scheduling=split
        )


def _with_scales(
    kernel: MixedInputGemm,
    problem: MixedProblem,
    random: np.random.Generator,
    a: Values,
    b: Values,
    _: Scales | None,
) -> MixedSum:
    assert kernel.scale
    codes, size = a if kernel.weights == "A" else b.swapaxes(1, 2), problem.group_size(kernel)
    shape = (problem.batch, codes.shape[1], -(-problem.k // size))
    if problem.has_real_values:
        scales = 2 ** random.uniform(-4, -1, shape)
        zeros = random.uniform(-1, 1, shape)
    else:
        scales = random.integers(1, 5, shape).astype(np.float64)
        zeros = random.choice([-3.0, -2, -1, 1, 2, 3], shape)
    scales, zeros = (round_to(kernel.scale, each) for each in (scales, zeros))
    weights = Weights(codes, kernel.scale, scales, zeros if kernel.zeros else None, size)
    if not weights.has_one_value:
        weights = replace(weights, scales=2 ** np.floor(np.log2(scales)))
    return MixedSum(kernel.accumulator, kernel.wide_type, a, b, weights, kernel.weights == "A")


FAMILIES = (MixedInputFamily(),)
