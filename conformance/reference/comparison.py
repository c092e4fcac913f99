"""The comparison that decides whether a kernel was right."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conformance.buffers import Bytes
from conformance.layouts import Layout
from conformance.reference.casts import Values
from conformance.reference.expectation import OVERALL_LIMIT, Expectation
from conformance.reference.mismatch import wrong_elements
from conformance.verdict import Failure, FailureKind


@dataclass(frozen=True)
class Output:
    """A buffer that the kernel writes. Its values have the axes batch, row and column."""

    name: str
    expectation: Expectation
    decode: Callable[[Bytes], Values]
    tile: tuple[int, int]
    revise: Callable[[Mapping[str, Values]], Expectation] | None = None
    """Where it depends on the outputs before it: the expectation, given what those turned out to be."""
    layout: Layout = Layout.ROW_MAJOR
    within: tuple[str, slice] | None = None
    """If it shares a buffer with other outputs: that buffer's name, and its own bytes of the payload."""
    unwritten: Bytes | None = None
    """What its lines hold before a launch, if no element of that is right."""

    @property
    def place(self) -> tuple[str, slice]:
        return self.within or (self.name, slice(0, None))

    def values_after(self, launch: Mapping[str, Bytes]) -> Values:
        if not self.within:
            return self.decode(launch[self.name])
        buffer, span = self.within
        return self.decode(launch[buffer].ravel()[span])


def judge(outputs: Sequence[Output], launches: Sequence[Mapping[str, Bytes]]) -> list[Values]:
    """Raises a mismatch unless the first launch gave the expected outputs, and every later one the same bits.

    Returns the values of the outputs that were compared exactly. Those are the same on any right machine, so
    they go into the digest.
    """
    accepted: dict[str, Values] = {}
    for output in outputs:
        first, *later = map(output.values_after, launches)
        if output.revise:
            output = replace(output, expectation=output.revise(accepted))
        if output.unwritten is not None and np.array_equal(output.unwritten, launches[0][output.name]):
            raise Failure(FailureKind.MISMATCH, f"no kernel wrote to {output.name}")
        if failure := describe_mismatch(output, first):
            raise failure
        for values in later:
            if values.tobytes() != first.tobytes():
                headline = (
                    f"a second launch on the same workspace changed {np.sum(values != first):,} elements"
                )
                raise Failure(FailureKind.MISMATCH, f"{headline} of {output.name}")
        accepted[output.name] = first
    return [accepted[output.name] for output in outputs if output.expectation.is_exact]


def describe_mismatch(output: Output, actual: Values) -> Failure | None:
    """None if every element is right, and all errors together are no larger than rounding explains."""
    expectation = output.expectation
    if (rejected := expectation.rejects(actual)).any():
        return wrong_elements(output.name, output.tile, expectation, actual, rejected)
    if (ratio := expectation.overall_ratio(actual)) <= OVERALL_LIMIT:
        return None
    headline = f"the whole error of {output.name} is {ratio:.2f} times what rounding explains"
    hint = "each element is within its worst case: look for a wrong rounding mode or a narrow intermediate"
    return Failure(FailureKind.MISMATCH, f"{headline} (the limit is {OVERALL_LIMIT})", {"hint": hint})
