"""How the GEMM with scales for blocks of A and B is tested."""

from collections.abc import Mapping
from dataclasses import replace

from packaging.version import Version

from conformance.buffers import Buffer
from conformance.elements import f32
from conformance.kernels.families.blockwise.kernel import BlockwiseGemm
from conformance.kernels.fields import overridden
from conformance.reference import casts
from conformance.reference.epilogues import Combination
from conformance.reference.expectation import Expectation
from conformance.testgen.families.collective import AnyCollectiveFamily
from conformance.testgen.families.collective.problems import CollectiveProblem
from conformance.testgen.trial import Trial


class BlockwiseFamily(AnyCollectiveFamily[BlockwiseGemm]):
    """Tests a `BlockwiseGemm`: a 3.x GEMM whose trials also hold the f32 scales of A and B."""

    kernel_type = BlockwiseGemm

    def as_built(
        self, kernel: BlockwiseGemm, read_from_binary: Mapping[str, int], cutlass: Version
    ) -> BlockwiseGemm:
        return overridden(kernel, takes_whole_tiles_of_k=True) if cutlass < Version("4.2") else kernel

    def lay_out(
        self,
        kernel: BlockwiseGemm,
        problem: CollectiveProblem,
        reference: Combination,
        expectation: Expectation,
    ) -> Trial:
        trial = super().lay_out(kernel, problem, reference, expectation)
        along_k = {"SFA": reference.operands["SFA"], "SFB": reference.operands["SFB"].swapaxes(1, 2)}
        buffers = {
            name: Buffer.whole(name, casts.encode(f32, each if keeps else each.swapaxes(1, 2)), 4 * count)
            for (name, each), keeps, count in zip(
                along_k.items(), kernel.each_along_k, kernel.scale_alignments, strict=True
            )
        }
        return replace(trial, buffers=trial.buffers | buffers)


FAMILIES = (BlockwiseFamily(),)
