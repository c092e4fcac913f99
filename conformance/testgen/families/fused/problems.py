"""The problems of a fused GEMM: those of its plain GEMM, as far as its kernel and its tree take them."""

from dataclasses import dataclass, replace
from typing import ClassVar

from conformance.fusions import TOP_K, Op
from conformance.kernels.families.fused.kernel import FusedGemm, Fuser
from conformance.testgen.combination_problems import Data, Scalars
from conformance.testgen.families.collective.either_api import EitherProblem, plain_problems
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.problems import axes
from conformance.testgen.problem import ProblemClasses


@dataclass(frozen=True)
class FusedProblem(EitherProblem):
    """A plain problem, with the classes that the faults of fused kernels need."""

    CLASSES: ClassVar[ProblemClasses] = {
        **EitherProblem.CLASSES,
        "much_shared_tiles": lambda p: p.may_share_a_tile_widely,
    }

    may_share_a_tile_widely: bool = False
    """Whether the 2.x API's stream-K may give a tile to over two blocks. Others then add up their parts."""


def fused_problems(kernel: FusedGemm, built: BuildFacts) -> list[FusedProblem]:
    gemm = kernel.gemm
    every = [FusedProblem(**vars(problem)) for problem in plain_problems(gemm, built)]
    m, n, k = axes(gemm)
    # A reduction's tiles of one batch meet in memory, and must not meet those of the next.
    tiled = FusedProblem(
        "batches of several tiles", m.extent(1, 1), n.extent(1, 1), k.step, batch=2, launches=2
    )
    negative = FusedProblem(
        "sums that are all negative", m.extent(1, -1), n.extent(1, -1), k.step, alpha=-1, beta=-1
    )
    every += [tiled, replace(negative, data=Data.POSITIVE)]
    if kernel.api == 2 and kernel.stream_k:
        # The second block then runs the epilogue itself. With more, other blocks do.
        every.append(replace(tiled, purpose="a long K over two blocks", k=k.extent(13, 1), batch=1, slices=2))
    return [for_tree(kernel, problem) for problem in every if _is_taken(kernel, problem)]


def _is_taken(kernel: FusedGemm, problem: FusedProblem) -> bool:
    tree = kernel.tree
    # Stream-K adds its slices before the epilogue. The visitors' other kernel says that it does not split K.
    # The others have no second kernel to fuse, and a tree has no bound for partial results that round in D.
    has_no_slices = kernel.fuser is Fuser.VISITORS or problem.parallel or problem.has_real_values
    if problem.slices > 1 and not kernel.stream_k and has_no_slices:
        return False
    if problem.data is Data.NANS:
        # CUTLASS does not say what a maximum makes of a NaN.
        has_floats = not kernel.gemm.a.is_integer or bool(tree.having(Op.C))
        return has_floats and not tree.having(Op.ROW_MAX, Op.COLUMN_MAX, Op.AMAX, *TOP_K)
    if problem.data is Data.SUBNORMAL:
        return tree.can_be_scaled and not kernel.fuser.summed_operand
    # A tree's bounds need finite steps, and its reference would take seconds for a D of a million elements.
    if problem.data in (Data.INFINITIES, Data.LARGEST) or (
        problem.needs_gpu and min(problem.m, problem.n) > 512
    ):
        return False
    if problem.scalars is not Scalars.BY_VALUE:
        return problem.scalars is Scalars.BY_POINTER and bool(tree.having(Op.ALPHA, Op.BETA))
    if problem.null_c:
        return kernel.fuser is not Fuser.VISITORS
    if problem.misaligned == "C":
        return bool(tree.having(Op.C))
    if problem.data in (Data.ROUNDING, Data.SATURATING):
        return not tree.is_curved and tree.can_be_scaled
    if problem.data is Data.POSITIVE and problem.alpha.real < 0:
        # It is for maxima, whose identity is not 0. An activation would make it flat.
        return bool(tree.having(Op.ROW_MAX, Op.COLUMN_MAX, Op.AMAX)) and not any(
            each.op.activation for each in tree
        )
    if problem.in_place or problem.alpha == 0:
        return bool(tree.having(Op.C)) and (problem.in_place or bool(tree.having(Op.ALPHA)))
    return True


def for_tree(kernel: FusedGemm, problem: FusedProblem) -> FusedProblem:
    """The nearest problem that the tree can take."""
    if kernel.fuser is Fuser.VISITORS:
        # A tree multiplies as it is written, so a beta of 0 does not hide a NaN.
        problem = replace(problem, nan_in_c=False)
    if kernel.api == 2 and kernel.stream_k:
        # By the scheduler's costs, a third block pays only from 12 tiles of K and 3 multiprocessors.
        is_free = problem.slices == 1 and problem.stream_k_multiprocessors not in (1, 2)
        is_long = is_free and problem.k > 11 * kernel.tile[2]
        problem = replace(problem, may_share_a_tile_widely=is_long or problem.slices > 2)
    if problem.data is Data.SUBNORMAL:
        # Beside the tree's other tensors, a subnormal result would not show.
        problem = replace(problem, ordinary="CD")
    if kernel.tree.op in TOP_K:
        problem = replace(problem, n=min(problem.n, kernel.tile[1]))
    return problem if kernel.tree.having(Op.C) else replace(problem, beta=0)
