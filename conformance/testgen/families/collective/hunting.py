"""Random 3.x GEMMs and their problems. The other families with a 3.x mainloop start from these."""

from collections.abc import Collection
from dataclasses import replace
from math import prod
from random import Random
from typing import Any, TypeVar

from conformance.activations import Activation
from conformance.elements import FP8, bf16, f16, f32, s8, s32, u8
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.gemm.kernel import ThreadblockGemm
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.nearest import Fields
from conformance.kernels.schedules import EpilogueSchedule
from conformance.layouts import ALL_LAYOUTS, TNN, TNT
from conformance.testgen.families.collective.either_api import EitherProblem
from conformance.testgen.families.collective.problems import (
    ALONG_M,
    ALONG_N,
    DATA_PARALLEL,
    SPLIT_K,
    STREAM_K,
    CollectiveProblem,
    Scheduling,
    classified,
)
from conformance.testgen.families.gemm import hunting as threadblock
from conformance.testgen.gemms.problems import with_scalars_for
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.gemm_problems import varied
from conformance.testgen.hunting.problems import takes_any_extents
from conformance.testgen.hunting.spaces import Space

_P = TypeVar("_P", bound=CollectiveProblem)
_Either = TypeVar("_Either", bound=EitherProblem)

_ARCHS = {90: 6, 100: 3, 120: 1}
_OUTPUTS = {
    f32: {f32: 3, f16: 3, bf16: 3, **dict.fromkeys(FP8, 1)},
    s32: {s32: 3, s8: 2, u8: 1, f32: 2, f16: 1, bf16: 1},
}
_TILE_M = {64: 5, 128: 6, 192: 1, 256: 2, 384: 0.5, 512: 0.5}
_TILE_N = dict.fromkeys(range(8, 257, 8), 0.3) | {8: 1, 16: 2, 32: 3, 64: 6, 128: 4, 192: 1, 256: 1}
_CLUSTERS = {(1, 1): 8, (2, 1): 3, (1, 2): 3, (2, 2): 2, (4, 1): 1, (1, 4): 1, (4, 2): 1, (2, 4): 1}
_ODD_CLUSTERS = dict.fromkeys(((8, 1), (1, 8), (4, 4), (3, 1), (1, 3), (3, 2), (2, 3)), 0.3)
_LAYOUTS = dict.fromkeys(ALL_LAYOUTS, 1) | {TNT: 2, TNN: 2}
_TMA_BITS = 128


def collective_fields(
    choices: Choices, kind: type[CollectiveGemm] = CollectiveGemm, archs: Collection[int] = tuple(_ARCHS)
) -> Fields:
    """The fields that `kind` has from `CollectiveGemm`, by its own tables of multipliers and schedules."""
    arch = choices.theme("arch", {arch: _ARCHS[arch] for arch in archs if arch in kind.schedule_tags})
    products = {
        (row, a, b): 1 / len(row.operands)
        for row in kind.multipliers
        if arch in row.archs
        for a, b in row.operands
    }
    multiplier, a, b = choices.theme("product", products)
    accumulator = choices.pick("accumulator", multiplier.accumulators)
    outputs = _OUTPUTS.get(accumulator, {accumulator: 1})
    output = choices.pick("output", outputs)
    schedule = choices.theme("schedule", list(kind.schedule_tags[arch]))
    epilogue = choices.pick("epilogue", EpilogueSchedule)
    may_use_tma = epilogue is EpilogueSchedule.TMA or (epilogue is EpilogueSchedule.AUTO and arch > 90)
    narrowed = [1, 1, 2, 4] if schedule.has("cpasync") or schedule.has("auto") else [1]
    alignment = (
        _TMA_BITS // a.bits // choices.pick("narrower_a", narrowed),
        _TMA_BITS // b.bits // choices.pick("narrower_b", narrowed),
        max(
            1,
            _TMA_BITS // output.bits // choices.pick("narrower_d", [1] if may_use_tma else [1, 1, 2, 4, 16]),
        ),
    )
    depth = choices.pick("tile_k_bits", {256: 1, 512: 2, 1024: 5, 2048: 2}) // max(a.bits, b.bits)
    sources: dict[Any, float] = {None: 6, "void": 2, **dict.fromkeys(outputs, 0.5)}
    return {
        "arch": arch,
        "a": a,
        "b": b,
        "accumulator": accumulator,
        "output": output,
        "source": choices.pick("source", sources),
        "compute": choices.pick("compute", (None, f32)) if accumulator in (f16, s32) else None,
        "activation": choices.pick(
            "activation", threadblock.ACTIVATIONS if may_use_tma else [Activation.IDENTITY]
        ),
        "layouts": choices.pick("layouts", _LAYOUTS),
        "alignment": alignment,
        "tile": (choices.pick("tile_m", _TILE_M), choices.pick("tile_n", _TILE_N), depth),
        "cluster": (*choices.pick("cluster", _CLUSTERS | _ODD_CLUSTERS), 1),
        "stages": choices.pick("stages", {"auto": 8, 2: 2, 3: 2, 4: 2, 5: 1, 7: 1}),
        "schedule": schedule,
        "epilogue": epilogue,
        "stream_k": choices.flag("stream_k", 0.4),
    }


def random_scheduling(kernel: CollectiveGemm, pattern: CollectiveProblem, random: Random) -> Scheduling:
    """Few clusters, so that each takes tile after tile, and so that all fit on any GPU at once."""
    clusters = random.choice((0, 0, 1, 2, 3, 4, 5, 7))
    scheduling = replace(
        pattern.scheduling,
        scheduled_multiprocessors=clusters * prod(kernel.cluster),
        active_clusters=random.choice((0, 0, random.randint(0, clusters))),
        raster=random.choice((0, ALONG_M, ALONG_N)),
        max_swizzle=random.choice((1, 1, 2, 4, 8)),
    )
    # Special values need not come through partial sums as they come through one.
    if not (kernel.stream_k and takes_any_extents(pattern)):
        return scheduling
    decomposition = random.choice((0, DATA_PARALLEL, SPLIT_K, SPLIT_K, STREAM_K, STREAM_K))
    splits = random.choice(threadblock.SLICES) if decomposition == SPLIT_K else 1
    return replace(scheduling, decomposition=decomposition, splits=splits)


def random_problem(kernel: CollectiveGemm, pattern: _P, random: Random) -> _P:
    scheduling = random_scheduling(kernel, pattern, random)
    problem = with_scalars_for(kernel, replace(varied(kernel, pattern, random), scheduling=scheduling))
    return replace(problem, divides_ragged_k=classified(kernel, problem).divides_ragged_k)


def problem_of_either_api(
    gemm: GemmKernel, pattern: _Either, random: Random, takes_batches_in_2x: bool = True
) -> _Either:
    if isinstance(gemm, CollectiveGemm):
        return random_problem(gemm, pattern, random)
    assert isinstance(gemm, ThreadblockGemm)
    return threadblock.random_problem(gemm, pattern, random, takes_batches_in_2x)


SPACES = (Space(CollectiveGemm, 3, collective_fields, weight=5),)
