"""Runs in which nothing failed, and which still did not show what they were asked to."""

from collections.abc import Iterator, Sequence

from conformance.reporting.junit import Result, Status
from conformance.running.record import SHAPES
from conformance.testgen.family import LeftOut


def unproven(results: Sequence[Result]) -> Iterator[str]:
    """Why these results of one run must not count as green."""
    if any(result.status is Status.FAILED for result in results):
        return
    # A witness is there to fail, and may be run alone.
    excused = [each for each in results if each.status is Status.KNOWN and "_known_" not in each.name]
    if excused and not any(result.status.is_pass for result in results):
        issues = ", ".join(sorted({result.headline.partition(":")[0] for result in excused}))
        yield f"no case passed: every one that ran failed as a known issue ({issues})"
    given_shapes = [each for each in results if each.properties.keys() & {SHAPES, *LeftOut}]
    if given_shapes and all(result.properties.get(SHAPES, "0") == "0" for result in given_shapes):
        yield "no shape of --problems ran in any case"
