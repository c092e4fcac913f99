"""How GEMMs that gather and scatter are tested."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from conformance.buffers import Buffer
from conformance.kernels.families.gather_scatter.kernel import GatherScatterGemm
from conformance.layouts import Layout
from conformance.reference.casts import Values
from conformance.reference.families.gemm import Scales
from conformance.reference.sums import Sum
from conformance.testgen.combination_problems import Strides
from conformance.testgen.families.gather_scatter.indices import (
    Indexing,
    Indices,
    draw_indices,
    first_with_same_index,
    moved,
)
from conformance.testgen.families.gemm.problems import UniversalProblem, universal_problems
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.family import AnyGemmFamily
from conformance.testgen.gemms.problems import axes, base_problem, with_scalars_for
from conformance.testgen.operands.destination import extended
from conformance.testgen.shrinking import changed
from conformance.testgen.trial import Trial


@dataclass(frozen=True)
class IndexedProblem(UniversalProblem):
    """M, N and K count the lines that are picked. The matrices in memory may have more."""

    indexing: Indexing = Indexing.SPARSE


class GatherScatterFamily(AnyGemmFamily[GatherScatterGemm, IndexedProblem]):
    """Tests a `GatherScatterGemm`. A line that no index picks is padding, and so is guarded as such."""

    kernel_type = GatherScatterGemm
    problem_type = IndexedProblem

    def problems(self, kernel: GatherScatterGemm, built: BuildFacts) -> list[IndexedProblem]:
        plain = [
            IndexedProblem(**vars(each)) for each in universal_problems(kernel, built) if not each.parallel
        ]
        # Only lines that are evenly spaced can lie gigabytes apart.
        every = [
            replace(p, indexing=Indexing.IN_ORDER) if p.strides is Strides.FAR_LINES else p for p in plain
        ]
        m, n, k = axes(kernel)
        several = replace(
            base_problem(kernel, IndexedProblem), m=m.extent(2, 1), n=n.extent(1, 1), k=k.extent(2, 1)
        )
        kinds = [Indexing.PERMUTED, *([Indexing.REPEATED, Indexing.ALL_ONE] if kernel.indexed != "D" else [])]
        own = [replace(several, purpose=f"indices that are {kind}", indexing=kind) for kind in kinds]
        own.append(replace(several, purpose="several tiles without C", beta=0))
        return every + [with_scalars_for(kernel, problem) for problem in own]

    def trial(self, kernel: GatherScatterGemm, problem: IndexedProblem, random: np.random.Generator) -> Trial:
        layouts = dict(zip("ABD", kernel.layouts, strict=True))
        line_axes = {name: 1 if layouts[name] is Layout.ROW_MAJOR else 2 for name in kernel.indexed}
        shape = replace(problem, k=problem.k + problem.spare_k).shape
        indices = {
            name: draw_indices(problem.indexing, shape(name.replace("D", "C"))[axis], name != "D", random)
            for name, axis in line_axes.items()
        }
        drawing = self.drawing(kernel, problem, random)

        def with_repeats(name: str, values: Values) -> Values:
            if name not in indices or not values.size:
                return values
            return values.take(first_with_same_index(indices[name]), line_axes[name])

        def make_sum(a: Values, b: Values, scales: Scales | None) -> Sum:
            return drawing.make_sum(with_repeats("A", a), with_repeats("B", b), scales)

        drawn = replace(drawing, make_sum=make_sum).draw(problem.has_any_scalars)
        trial = _with_indices(kernel, problem, self.lay_out(kernel, problem, *drawn), indices)
        return replace(trial, grid_depth=problem.batch * problem.slices)

    def simpler(self, kernel: GatherScatterGemm, problem: IndexedProblem) -> Iterator[IndexedProblem]:
        yield from changed(problem, {"slices": 1}, {"indexing": Indexing.IN_ORDER})
        yield from super().simpler(kernel, problem)


def _with_indices(
    kernel: GatherScatterGemm, problem: IndexedProblem, trial: Trial, indices: Mapping[str, Indices]
) -> Trial:
    """`trial` has every operand's lines in order."""
    buffers, arguments = dict(trial.buffers), dict(trial.arguments)
    for name, element in zip("ABCD", (kernel.a, kernel.b, kernel.output, kernel.output), strict=True):
        picked = indices.get(name.replace("C", "D"))
        if picked is None or name not in buffers or problem.indexing is Indexing.IN_ORDER:
            continue
        leading, stride = (int(arguments[f"{kind}{name.lower()}"]) for kind in ("ld", "stride_"))
        if stride and problem.strides is not Strides.FAR_BATCHES:
            stride += max(0, int(picked.max(initial=0)) + 1 - len(picked)) * leading
        arguments[f"stride_{name.lower()}"] = stride
        buffers[name] = moved(buffers[name], picked, leading * element.bits // 8, stride * element.bits // 8)
    if problem.in_place:
        buffers["C"] = buffers["D"]
    arrays = {f"indices_of_{name}": each.astype(np.int32) for name, each in indices.items()}
    trial = replace(trial, buffers=buffers, arguments=arguments, operands={**trial.operands, **arrays})
    guarded = {name: Buffer.whole(name, each.view(np.uint8), each.itemsize) for name, each in arrays.items()}
    return extended(trial, guarded, {}, {"indices": problem.indexing.replace(" ", "_")})


FAMILIES = (GatherScatterFamily(),)
