"""Joins the trials of plain GEMMs into one trial of groups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np

from conformance.buffers import Address, Buffer
from conformance.kernels.families.grouped.kernel import GroupedGemm, Grouping
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.kernel import spell
from conformance.reference import casts
from conformance.reference.accumulation import ErrorRate
from conformance.testgen.combination_problems import Strides
from conformance.testgen.families.grouped.problems import GroupedProblem
from conformance.testgen.gemms.drawing import Drawn
from conformance.testgen.gemms.family import AnyGemmFamily
from conformance.testgen.gemms.problems import with_scalars_for
from conformance.testgen.operands.pools import Pool
from conformance.testgen.trial import Trial, describe

_PlainFamily = AnyGemmFamily[GemmKernel, GroupedProblem]

# Neighbours differ in both. One does not read C, while the groups beside it do.
_SCALARS = ((1.5, -2), (-1, 0.5), (2, 0), (0.5, 1), (-3, -1))
_MOST_SHOWN = 12


def grouped_trial(
    kernel: GroupedGemm, problem: GroupedProblem, plain: _PlainFamily, random: np.random.Generator
) -> Trial:
    """`plain` draws and lays out one group, or equal groups as its batches."""
    if problem.groups:
        trial, places = _joined(kernel, problem, plain, random)
    else:
        trial = plain.trial(kernel.gemm, problem, random)
        places = _places_of_batches(kernel.gemm, problem, trial)
    arrays = [_array("shapes", problem.shapes, np.int32)]
    arguments: dict[str, float] = {"groups": len(problem.shapes)}
    for group, shape in enumerate(problem.shapes):
        arguments |= {f"{axis}{group}": extent for axis, extent in zip("mnk", shape, strict=True)}
    for name, column in places.items():
        addresses, strides = zip(*column, strict=True)
        arrays.append(Buffer.of_addresses(f"pointers_to_{name}", addresses))
        if name in "ABCD":
            arrays.append(_array(f"strides_of_{name}", strides, np.int64))
            arguments[f"stride_of_{name}"] = strides[0]
    if problem.null_c and kernel.api == 2:
        # It reads each group's entry, where the 3.x API takes null for the whole array.
        arrays += [Buffer.of_nulls(name, len(problem.shapes)) for name in ("pointers_to_C", "strides_of_C")]
    buffers = trial.buffers | {array.name: array for array in arrays}
    return replace(trial, buffers=buffers, arguments=trial.arguments | arguments, grid_depth=None)


_Places = Mapping[str, Sequence[tuple[Address, int]]]
"""For each operand and each group, where it starts and its leading dimension."""


def _array(name: str, values: Sequence[object], kind: type[np.integer]) -> Buffer:
    numbers = np.array(values, kind)
    return Buffer.whole(name, numbers.view(np.uint8), numbers.itemsize)


def _leading_dimension(trial: Trial, name: str) -> int:
    return int(trial.arguments.get(f"ld{name.lower()}", 0))


def _places_of_batches(gemm: GemmKernel, problem: GroupedProblem, trial: Trial) -> _Places:
    """The arrays start at the second matrix and end with the first, so no stride can stand in for them."""
    elements = {"A": gemm.a, "B": gemm.b, "C": gemm.source_type or gemm.output, "D": gemm.output}
    places = {}
    for name, buffer in trial.buffers.items():
        if name.startswith("device_"):
            continue
        if name in elements:
            step = int(trial.arguments[f"stride_{name.lower()}"]) * elements[name].bits // 8
        else:
            step = buffer.lines.size // problem.batch
        leading = _leading_dimension(trial, name)
        places[name] = [(Address(name, batch * step), leading) for batch in (*range(1, problem.batch), 0)]
    return places


def _joined(
    kernel: GroupedGemm, problem: GroupedProblem, plain: _PlainFamily, random: np.random.Generator
) -> tuple[Trial, _Places]:
    singles = _single_problems(kernel, problem)
    drawn = {group: plain.draw(kernel.gemm, single, random) for group, single in singles.items()}
    if not problem.has_own_scalars:
        drawn = _with_one_alpha(drawn)
    parts = {group: plain.lay_out(kernel.gemm, single, *drawn[group]) for group, single in singles.items()}
    first = next(iter(parts.values()))
    # In place, C and D are one buffer and so become one pool.
    pools = {
        name: Pool({group: part.buffers[name] for group, part in parts.items()})
        for name, buffer in first.buffers.items()
        if buffer.name == name
    }
    buffers = {name: pools[buffer.name].buffer for name, buffer in first.buffers.items()}
    # An empty group gets the place of another, which the kernel must not touch on its behalf.
    stand_ins = [group if group in parts else next(iter(parts)) for group in range(len(problem.groups))]
    places = {
        name: [(pools[buffer.name].address(g), _leading_dimension(parts[g], name)) for g in stand_ins]
        for name, buffer in buffers.items()
    }
    shown: dict[str, object] = {"groups": len(problem.groups), "shapes": _spell_shapes(problem)}
    for name in ("alpha", "beta"):
        values = np.array([parts[group].arguments[name] for group in stand_ins], np.float64)
        shown[name] = ",".join(f"{each:g}" for each in (values if problem.has_own_scalars else values[:1]))
        if problem.has_own_scalars:
            size = kernel.gemm.compute_type.bits // 8
            buffers[name] = Buffer.whole(name, casts.encode(kernel.gemm.compute_type, values[::-1]), size)
            places[name] = [(Address(name, size * place), 0) for place in reversed(range(len(values)))]
    outputs = tuple(
        replace(part.outputs[0], name=f"D[{group}]", within=("D", pools["D"].payload(group)))
        for group, part in parts.items()
    )
    operands = {f"{name}[{g}]": values for g, part in parts.items() for name, values in part.operands.items()}
    description = describe(shown | problem.unusual_modes)
    return replace(
        first, description=description, buffers=buffers, outputs=outputs, operands=operands
    ), places


def _single_problems(kernel: GroupedGemm, problem: GroupedProblem) -> dict[int, GroupedProblem]:
    """A plain problem for each group that is not empty."""
    singles = {}
    for group, ((m, n, k), (alpha, beta)) in enumerate(zip(problem.groups, cycle(_SCALARS))):
        single = replace(problem, m=m, n=n, k=k, spare_k=0 if k else problem.spare_k, groups=())
        if group % 2 and kernel.grouping is not Grouping.ARRAY:
            # So groups of equal extents have unequal strides.
            single = replace(single, strides=Strides.PACKED)
        if problem.has_own_scalars:
            single = with_scalars_for(kernel.gemm, replace(single, alpha=alpha, beta=beta))
        if m and n:
            singles[group] = single
    return singles


def _with_one_alpha(drawn: Mapping[int, Drawn]) -> dict[int, Drawn]:
    """A draw may scale alpha down so that D can hold its sums. The smallest suits every group."""
    alpha = min((reference.alpha for reference, _ in drawn.values()), key=abs)
    shared = dict(drawn)
    for group, (reference, _) in drawn.items():
        if reference.alpha != alpha:
            scaled = replace(reference, alpha=alpha)
            # The sums are exact, so at most the epilogue rounds.
            bounded = replace(scaled.within(ErrorRate(0, 0), 1), noise=None)
            shared[group] = scaled, scaled.exact() if scaled.is_exact() else bounded
    return shared


def _spell_shapes(problem: GroupedProblem) -> str:
    return ",".join(map(spell, problem.groups[:_MOST_SHOWN])) + ",..." * (len(problem.groups) > _MOST_SHOWN)
