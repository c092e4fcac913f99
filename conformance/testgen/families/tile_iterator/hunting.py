"""Random tile iterators, and random walks for them."""

from dataclasses import replace
from random import Random

from conformance.elements import bf16, f16, f32, f64, s8, s32, u8
from conformance.kernels.families.tile_iterator.kernel import Advance, TileIterator
from conformance.kernels.nearest import Fields
from conformance.layouts import Layout
from conformance.testgen.families.tile_iterator.problems import Walk, walk_axes
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.problems import extent
from conformance.testgen.hunting.spaces import Space

_EXTENTS = (1, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256)


def _fields(choices: Choices) -> Fields:
    alignment = choices.pick("alignment", (1, 2, 4, 8, 16))
    return {
        "arch": choices.theme("arch", {50: 3, 70: 1, 80: 1, 90: 1}),
        "element": choices.theme("element", (f16, bf16, f32, f64, s8, u8, s32)),
        "tile": (choices.pick("rows", _EXTENTS), choices.pick("columns", _EXTENTS)),
        "threads": choices.pick("threads", (1, 8, 24, 32, 64, 96, 128, 192, 256, 512)),
        "alignment": alignment,
        "vector": alignment * choices.pick("accesses", (1, 1, 2, 4)),
        "layout": choices.pick("layout", Layout),
        "advance": choices.pick("advance", Advance),
    }


def random_problem(kernel: TileIterator, pattern: Walk, random: Random) -> Walk:
    along, across = walk_axes(kernel)
    length = extent(along, 5, random)
    start = random.randrange(0, length, along.step) if random.random() < 0.4 else 0
    return replace(pattern, along=length, across=extent(across, 3, random), start=start)


SPACES = (Space(TileIterator, 2, _fields, weight=0.4),)
