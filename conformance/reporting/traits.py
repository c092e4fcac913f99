"""What some kernels have in common, in the words of pytest's `-m 'kernel(...)'`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from conformance.errors import UsageError
from conformance.testgen.registry import parse_kernel


class Traits:
    """Knows the traits of a report's kernels, such as `stages=3`, from their names."""

    def __init__(self, kernels: Iterable[str]) -> None:
        self._of_kernel = {kernel: _traits(kernel) for kernel in kernels}
        self._having = defaultdict[str, set[str]](set)
        for kernel, traits in self._of_kernel.items():
            for trait in traits:
                self._having[trait].add(kernel)

    def shared_by(self, kernels: Sequence[str]) -> list[str]:
        return [trait for trait in self._of_kernel[kernels[0]] if self._having[trait].issuperset(kernels)]

    def telling(self, shared: list[str], passing: set[str]) -> tuple[list[str], set[str]]:
        """Picks the few of `shared` that rule out the passing kernels. Also returns those that remain."""
        picked = []
        while shared and passing:
            best = min(shared, key=lambda trait: len(passing & self._having[trait]))
            if passing <= self._having[best]:
                break
            picked.append(best)
            passing = passing & self._having[best]
        return [trait for trait in shared if trait in picked], passing


def _traits(kernel: str) -> list[str]:
    try:
        keywords = parse_kernel(kernel.partition("_known_")[0]).keywords()
    except UsageError:
        # A user's kernel, or one of a family that is not installed here.
        start = re.match(r"SM(\d+)_Device_([^_]+)", kernel)
        keywords = {"family": start[2], "arch": start[1]} if start else {}
    return [f"{name}={value}" for name, value in keywords.items()]
