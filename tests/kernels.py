"""Kernels for property tests: the shipped ones, and any that the rules allow."""

import random
import runpy
from contextlib import suppress
from dataclasses import fields, replace
from functools import cache, partial

from hypothesis import strategies as st

from conformance import (
    BlockScaledGemm,
    BlockwiseGemm,
    ClassicGemm,
    CollectiveGemm,
    Conv2d,
    Conv3d,
    Epilogue,
    Gemm,
    Reduction,
    Suite,
    TileIterator,
)
from conformance.activations import Activation
from conformance.elements import ELEMENTS
from conformance.kernels.kernel import ImpossibleKernel
from conformance.kernels.multipliers import MULTIPLIERS
from conformance.layouts import ALL_LAYOUTS
from conformance.testgen.family import BuildFacts
from conformance.testgen.registry import family_of
from tests.support import CHECKOUT

_SHARED = {"output": "bf16", "accumulator": "f32", "layouts": "TNT"}
HOPPER = CollectiveGemm(arch=90, a="f16", b="f16", alignment=(8, 8, 8), tile=(128, 128, 64), **_SHARED)
BLOCKWISE = BlockwiseGemm(arch=90, a="e4m3", b="e4m3", alignment=(16, 16, 8), tile=(128, 128, 128), **_SHARED)
NVFP4 = BlockScaledGemm(
    arch=100, a="e2m1", b="e2m1", alignment=(32, 32, 8), tile=(128, 128, 256), scales=("ue4m3", 16), **_SHARED
)
_HALVES = {"a": "f16", "b": "f16", "output": "f16", "accumulator": "f32", "tile": (64, 64, 32), "stages": 3}
FPROP, FPROP_3D = (kind(arch=80, operator="fprop", **_HALVES) for kind in (Conv2d, Conv3d))
CLASSIC = ClassicGemm(arch=80, layouts="TNT", alignment=(8, 8, 8), **_HALVES)
REDUCTION = Reduction(arch=50, workspace="f32", output="f16", accumulator="f32", alignment=4)
EPILOGUE = Epilogue(arch=70, output="f16", accumulator="f32", tile=(64, 64, 32), alignment=4)
WALK = TileIterator(arch=50, element="f32", tile=(32, 16), threads=64, alignment=2)
OTHER_FAMILIES = (Conv2d, Conv3d, Reduction, Epilogue, TileIterator)


def problems_of(kernel, multiprocessors=4):
    """Without a build, which alone knows what `auto` stages become."""
    return list(family_of(kernel).problems(kernel, BuildFacts({"stages": 3}, multiprocessors)))


def prepare(kernel, problem, random):
    return family_of(kernel).trial(kernel, problem, random)


@cache
def shipped_kernels():
    values = [value for file in CHECKOUT.glob("suites/*.py") for value in runpy.run_path(str(file)).values()]
    kernels = {kernel for value in values if isinstance(value, Suite) for kernel in value.kernels}
    return sorted(kernels, key=lambda kernel: kernel.name)


def random_gemm(seed):
    choose = random.Random(seed).choice
    row = choose(MULTIPLIERS)
    (a, b), accumulator = choose(row.operands), choose(row.accumulators)
    outputs = [accumulator, *(e for e in ELEMENTS.values() if e.is_integer == accumulator.is_integer)]
    while True:
        scalar = row.opclass == "simt" or a.bits >= 64
        with suppress(ImpossibleKernel):
            return Gemm(
                arch=choose(row.archs),
                opclass=row.opclass,
                math=row.math,
                instruction=choose(row.instructions),
                a=a,
                b=b,
                accumulator=accumulator,
                output=choose(outputs),
                compute=choose([None, None, "f32"]),
                layouts=choose(ALL_LAYOUTS),
                conjugate=[a.is_complex and choose([False, True]) for _ in "ab"],
                alignment=choose([(1, 1, 1), (4, 4, 1)])
                if scalar
                else [1 << choose(range(6)) for _ in "abc"],
                tile=(1 << choose(range(4, 9)), 1 << choose(range(4, 9)), 1 << choose(range(3, 9))),
                warps=choose([None, None, (choose([1, 2, 4]), choose([1, 2, 4]), choose([1, 1, 2]))]),
                stages=choose([2, 2, 3, 4, 5]),
                **choose([{}, {}, {"stream_k": True}, {"swizzle": choose([2, 4, 8])}]),
                activation=choose(["identity", choose(list(Activation))]),
            )


def any_gemm():
    return st.integers(0, 2**32).map(random_gemm)


def random_relative(kinds, seed):
    """A random walk from a shipped kernel, through values that other shipped kernels have."""
    choose = random.Random(seed).choice
    kernel = choose([kernel for kernel in shipped_kernels() if isinstance(kernel, kinds)])
    relatives = [other for other in shipped_kernels() if type(other) is type(kernel)]
    names = [field.name for field in fields(kernel) if field.init]
    for _ in range(30):
        with suppress(ImpossibleKernel):
            kernel = replace(
                kernel, **{name: getattr(choose(relatives), name) for name in (choose(names), choose(names))}
            )
    return kernel


def any_of(*kinds):
    return st.integers(0, 2**32).map(partial(random_relative, kinds))


def any_collective():
    return any_of(CollectiveGemm)
