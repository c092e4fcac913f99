"""The steps by which a failing convolution becomes a small and plain one."""

from collections.abc import Iterator
from dataclasses import replace

from conformance.testgen.families.conv.sizes import ConvProblem, Sizes
from conformance.testgen.shrinking import PLAIN_VALUES, changed, lower_extents, may_shrink, smaller


def simpler_convolutions(sizes: Sizes, problem: ConvProblem) -> Iterator[ConvProblem]:
    yield from changed(problem, {"uneven": ""}, {"far": ""}, {"derives_output": False}, *PLAIN_VALUES)
    if not may_shrink(problem):
        return
    geometry, steps = problem.geometry, {"images": 1} | sizes.channel_steps
    if sizes.fixes_channels:
        del steps["channels"]
    options = [*changed(geometry, {"flipped": False}, {"cropped": False}), *smaller(geometry, steps)]
    for name, least in {"stride": 1, "dilation": 1, "padding": 0, "window": 1, "image": 1}.items():
        extents = getattr(geometry, name)
        for axis, extent in enumerate(extents):
            lower = (value - 1 + least for value in lower_extents(extent + 1 - least, 1))
            changes = ({name: (*extents[:axis], value, *extents[axis + 1 :])} for value in lower)
            options += changed(geometry, *changes)
    yield from (replace(problem, geometry=option) for option in options if min(option.output) > 0)
