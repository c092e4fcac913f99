"""Which of our kernels a kernel of the profiler is.

The answer is read from the C++ that the profiler is built from, and not from the name, which omits the warps,
the swizzle and much else.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from conformance.errors import UsageError
from conformance.kernels.kernel import ImpossibleKernel, Kernel
from conformance.names import collective, threadblock
from conformance.names.instance import Instance, NotTestable

_READERS: dict[str, Callable[[Instance, str], Kernel]] = {
    "gemm::kernel::DefaultGemmUniversal": threadblock.universal,
    "gemm::kernel::DefaultGemmGrouped": threadblock.grouped,
    "gemm::device::SparseGemm": threadblock.sparse,
    **{
        f"conv::kernel::DefaultConv{rank}d{operator}": threadblock.convolution
        for rank in (2, 3)
        for operator in ("Fprop", "Dgrad", "Wgrad")
    },
    "gemm::kernel::GemmUniversal": collective.gemm,
    "conv::kernel::ConvUniversal": collective.convolution,
}
_ABSENT_FAMILIES = {
    "syr2?k|her2?k|trmm|symm|hemm": "we have no rank-k updates, and no triangular or symmetric products",
    "planar_complex": "we have no planar complex GEMMs",
    "group|depthwise": "we have no grouped or depthwise convolutions",
}


@dataclass(frozen=True)
class Match:
    """A name of the profiler, with our kernel or else the reason why we have none."""

    name: str
    kernel: Kernel | None = None
    reason: str = ""


def translate(instance: Instance) -> Match:
    try:
        return Match(instance.name, _kernel_of(instance))
    except ImpossibleKernel as impossible:
        return Match(instance.name, reason=f"by our rules, {impossible.rule}")
    except UsageError as error:
        return Match(instance.name, reason=str(error))


def _kernel_of(instance: Instance) -> Kernel:
    for template in instance.templates.keys() & _READERS.keys():
        return _READERS[template](instance, template)
    absent = (reason for words, reason in _ABSENT_FAMILIES.items() if re.search(words, instance.name))
    raise NotTestable(next(absent, "we have no family for it"))


def reasons(matches: Iterable[Match], most: int | None = None) -> Iterator[str]:
    """A line for each reason, with how many kernels it keeps out. The commonest comes first."""
    counts = Counter(match.reason for match in matches if not match.kernel).most_common()
    yield from (f"{count:>8,}  {reason}" for reason, count in counts[:most])
    if rest := counts[len(counts[:most]) :]:
        yield f"{sum(count for _, count in rest):>8,}  for {len(rest)} other reasons"
