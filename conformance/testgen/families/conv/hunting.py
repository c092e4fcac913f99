"""Random 2.x convolutions, and random geometries for those of either API."""

from dataclasses import replace
from math import ceil, prod
from random import Random

from conformance.kernels.families.conv.fields import IteratorAlgorithm, SplitK
from conformance.kernels.families.conv.kernel import Conv, Conv2d, Conv3d
from conformance.kernels.multipliers import Math
from conformance.kernels.nearest import Fields
from conformance.reference.families.conv import Operator
from conformance.testgen.families.conv.problems import is_offered
from conformance.testgen.families.conv.sizes import ConvProblem, Sizes
from conformance.testgen.families.gemm.hunting import UP_TO_SM80, threadblock_fields
from conformance.testgen.gemms.problems import with_scalars_for
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.gemm_problems import MOST_STEPS
from conformance.testgen.hunting.problems import extent, takes_any_extents, with_random_options
from conformance.testgen.hunting.spaces import Space

_ITERATORS = dict.fromkeys(IteratorAlgorithm, 2) | {IteratorAlgorithm.AUTO: 1}
_MOST_ELEMENTS = 1 << 19


def _fields(choices: Choices) -> Fields:
    fields = threadblock_fields(
        choices,
        UP_TO_SM80,
        lambda row, a, b: a == b and 8 <= a.bits <= 32 and row.math in (Math.DEFAULT, Math.FAST_F32),
    )
    del fields["layouts"]
    operator = choices.theme("operator", Operator)
    slices = choices.pick("slices", {1: 10, 2: 2, 3: 2, 5: 1, 8: 0.5})
    return fields | {
        "operator": operator,
        "iterator": choices.pick("iterator", _ITERATORS),
        "strided": operator is Operator.DGRAD and choices.flag("strided"),
        "slices": slices,
        "split_k": choices.pick("split_k", SplitK) if slices > 1 else SplitK.SERIAL,
    }


def random_convolution(sizes: Sizes, pattern: ConvProblem, random: Random) -> ConvProblem | None:
    """It has strides or dilation only if the pattern has, since not every kernel takes them."""
    if not takes_any_extents(pattern):
        return None
    old = pattern.geometry

    def along_each_axis(*values: int) -> tuple[int, ...]:
        return tuple(random.choices(values, k=sizes.rank))

    inner = sizes.inner.step if sizes.fixes_channels else extent(sizes.inner, random.choice((1, 3)), random)
    width = extent(sizes.width, random.choice((1, 1, 3)), random)
    geometry = replace(
        old,
        images=random.choice((1, 1, 2, 3, 5)),
        image=along_each_axis(*range(1, 16 if sizes.rank == 2 else 8)),
        window=along_each_axis(1, 1, 2, 3, 3, 4, 5),
        padding=along_each_axis(0, 0, 1, 1, 2, 3),
        stride=along_each_axis(1, 2, 2, 3, 4) if max(old.stride) > 1 else old.stride,
        dilation=along_each_axis(1, 2, 2, 3) if max(old.dilation) > 1 else old.dilation,
        **dict(zip(sizes.channel_steps, (inner, width), strict=True)),  # type: ignore[arg-type]
    )
    if min(geometry.output) < 1:
        return None
    (m, n, k), (tile_m, tile_n, tile_k) = geometry.implicit_gemm, sizes.gemm.tile
    # Most mainloops start a new tile of K for each tap.
    depth = ceil(k / tile_k) if sizes.is_wgrad else prod(geometry.window) * ceil(inner / tile_k)
    steps = ceil(m / tile_m) * ceil(n / tile_n) * depth
    if steps > MOST_STEPS or max(map(prod, geometry.tensors)) > _MOST_ELEMENTS:
        return None
    return with_scalars_for(sizes.gemm, replace(with_random_options(pattern, random), geometry=geometry))


def random_problem(kernel: Conv, pattern: ConvProblem, random: Random) -> ConvProblem | None:
    problem = random_convolution(Sizes.of(kernel), pattern, random)
    return problem if problem and is_offered(kernel, problem.geometry) else None


SPACES = (Space(Conv2d, 2, _fields, weight=3), Space(Conv3d, 2, _fields, weight=1.5))
