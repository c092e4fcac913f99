"""Problems for the way in which any 2.x GEMM maps its tiles to blocks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from conformance.kernels.families.gemm.kernel import ThreadblockGemm
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.problems import GemmProblem, axes

_P = TypeVar("_P", bound=GemmProblem)


def many_tiles(kernel: ThreadblockGemm, base: _P, built: BuildFacts) -> _P:
    m, n, _ = axes(kernel)
    sized = replace(base, m=m.extent(2 * built.multiprocessors + 1, -1), n=n.extent(0, 3))
    return replace(sized, purpose="more tiles than multiprocessors", is_sized_by_device=True)


def several_waves(kernel: ThreadblockGemm, base: _P, built: BuildFacts) -> _P:
    """Returns `base` with one row of more tiles than run at once. The caller splits its K.

    The slices of a small grid run in step on a GPU, which hides one that waits for the wrong tile. Here a
    whole wave of first slices starts after another has ended, and before any second slice.
    """
    m, n, _ = axes(kernel)
    columns = n.extent(2 * built.multiprocessors * built.most_blocks + 1, -1)
    return replace(base, m=m.step, n=columns, alpha=2, beta=-1, is_sized_by_device=True)


def swizzle_problems(kernel: ThreadblockGemm, base: _P) -> Iterator[_P]:
    if kernel.swizzle > 1:
        m, n, _ = axes(kernel)
        # CUTLASS uses a swizzle only with enough tiles along the kernel's N, which is D's M when transposed.
        rows, columns = (kernel.swizzle, 2) if kernel.is_transposed else (2, kernel.swizzle)
        yield replace(base, purpose="a full swizzle and more", m=m.extent(rows, 1), n=n.extent(columns, 1))
