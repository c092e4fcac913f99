"""How a kernel behind a user's launch function is tested."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import psutil
from packaging.version import Version

from conformance.errors import UsageError
from conformance.kernels.families.user_kernel.kernel import UserKernel
from conformance.kernels.families.user_kernel.parts import Scalar
from conformance.kernels.fields import overridden
from conformance.testgen.families.user_kernel import problems
from conformance.testgen.families.user_kernel.drawing import Drawing, NoUsableInputs
from conformance.testgen.families.user_kernel.evaluation import Oracle
from conformance.testgen.families.user_kernel.problems import Data, SizedProblem
from conformance.testgen.families.user_kernel.trials import lay_out
from conformance.testgen.families.user_kernel.vacuity import check_every_input_counts
from conformance.testgen.family import BuildFacts, LeftOut, OfferedShape
from conformance.testgen.shapes.tables import GEMM_COLUMNS
from conformance.testgen.shrinking import changed, lower_extents
from conformance.testgen.trial import Trial
from conformance.testgen.users_family import UsersFamily
from conformance.verdict import Failure, FailureKind

# Of the free sizes together, and of the tensors' elements.
_MOST_WORK_ON_THE_CPU, _MOST_ELEMENTS_ON_THE_CPU = 2**27, 2**21
# A tracked array has four parts, and an expression has several arrays alive.
_BYTES_FOR_AN_ELEMENT = 300


class UserKernelFamily(UsersFamily[SizedProblem]):
    """Tests a `UserKernel`. Its description as built also has the `arithmetic` that its instructions show."""

    kernel_type = UserKernel
    problem_type = SizedProblem

    def as_built(
        self, kernel: UserKernel, read_from_binary: Mapping[str, int], cutlass: Version
    ) -> UserKernel:
        arithmetic, is_narrow = (
            kernel.arithmetic_of(read_from_binary),
            read_from_binary["computes_in_16_bits"],
        )
        return overridden(kernel, arithmetic=arithmetic, computes_in_16_bits=is_narrow)

    def problems(self, kernel: UserKernel, built: BuildFacts) -> list[SizedProblem]:
        """Which ones make sense shows only when the reference runs, so this tries it on a few."""
        base = problems.base_problem(kernel)
        drawing = _probe(kernel, base)
        drawn = drawing.draw()
        check_every_input_counts(drawing, drawn)
        optional = list(problems.zero_scalar_problems(kernel))
        if not drawn.evaluation.seen.is_curved:
            optional += problems.wide_problems(kernel)
        elif kernel.bound is None:
            optional.append(replace(base, purpose="large values", data=Data.LARGE))
        return [
            *problems.extent_problems(kernel),
            *problems.real_problems(kernel),
            *(each for each in optional if _is_defined(kernel, each)),
            *_many_blocks(kernel, built.multiprocessors),
        ]

    def trial(self, kernel: UserKernel, problem: SizedProblem, random: np.random.Generator) -> Trial:
        oracle = _oracle(kernel, problem)
        return lay_out(kernel, problem, oracle.sizes, Drawing(oracle, problem, random).draw())

    def simpler(self, kernel: UserKernel, problem: SizedProblem) -> Iterator[SizedProblem]:
        plain: list[dict[str, Any]] = [{"data": Data.INTEGERS, "wide_input": ""}, {"launches": 1}]
        yield from changed(problem, *plain, {"is_padded": False})
        for name, extent in problem.extents:
            size = kernel.free_sizes[name]
            yield from (
                problem.sized({name: size.nearest(each)}) for each in lower_extents(extent, size.multiple)
            )

    def shape_columns(self, kernel: UserKernel) -> tuple[str, ...]:
        own = tuple(name for name in kernel.free_sizes if name != "batch")
        return own if own and set(own) != set(GEMM_COLUMNS) else GEMM_COLUMNS

    def from_shape(self, kernel: UserKernel, shape: OfferedShape) -> SizedProblem | LeftOut:
        row = dict(shape.own_sizes) or {name: getattr(shape, name) for name in GEMM_COLUMNS}
        given = {name: row.get(name, row.get(name.lower())) for name in kernel.free_sizes}
        extents = {name: value for name, value in given.items() if value}
        if not extents or (shape.batch > 1 and "batch" not in kernel.free_sizes):
            return LeftOut.UNSUPPORTED
        extents |= {"batch": shape.batch} if "batch" in kernel.free_sizes else {}
        if any(value % kernel.free_sizes[name].multiple for name, value in extents.items()):
            return LeftOut.MISALIGNED
        if any(value != kernel.free_sizes[name].nearest(value) for name, value in extents.items()):
            return LeftOut.UNSUPPORTED
        scalars = tuple(
            (name, value)
            for name in ("alpha", "beta")
            if isinstance(kernel.inputs.get(name), Scalar) and (value := getattr(shape, name)) is not None
        )
        plain = replace(
            problems.base_problem(kernel), purpose=f"the shape {shape}", is_padded=False, scalars=scalars
        )
        problem = plain.sized(extents)
        return LeftOut.TOO_LARGE if _is_too_large(kernel, problem, shape.runs_on_gpu) else problem

    def can_draw_ahead(self, kernel: UserKernel) -> bool:
        # A user's functions need not be safe in threads.
        return False

    def advice(self, kernel: Any, failure: Failure) -> str | None:
        is_narrow = kernel.computes_in_16_bits and kernel.compute_type.bits > 16
        if kernel.bound is not None or not failure.is_slight:
            return None
        seen = ", and the kernel has some in 16 bits" * is_narrow
        return (
            f"The check is for arithmetic in {kernel.compute_type}{seen}. If it is meant to keep a value in "
            "a narrower type, say so with rounded() in the reference, or with compute."
        )


def _oracle(kernel: Any, problem: SizedProblem) -> Oracle:
    try:
        return Oracle(kernel, kernel.arithmetic, kernel.all_sizes(dict(problem.extents)))
    except UsageError as error:
        raise Failure(FailureKind.VACUOUS, str(error)) from None


def _probe(kernel: UserKernel, problem: SizedProblem) -> Drawing:
    """The data are the same under every seed, so that the list of problems is too."""
    return Drawing(_oracle(kernel, problem), problem, np.random.default_rng(0))


def _is_defined(kernel: UserKernel, problem: SizedProblem) -> bool:
    """Not so, for one, if a scalar of 0 is a divisor."""
    try:
        _probe(kernel, problem).draw()
    except NoUsableInputs:
        return False
    return True


def _many_blocks(kernel: UserKernel, multiprocessors: int) -> Iterator[SizedProblem]:
    """Along an output's first axis, unless the reference grows faster than that does, as attention's."""
    axes = (axis for tensor in kernel.outputs.values() for axis in tensor.axes if axis in kernel.free_sizes)
    if not (name := next(axes, None)):
        return

    def largest_array(tiles: int) -> int:
        problem = problems.with_tiles(kernel, name, tiles)
        return max(_probe(kernel, problem).draw().evaluation.seen.largest_array, _elements(kernel, problem))

    if largest_array(8) <= 3 * largest_array(4):
        many = problems.with_tiles(kernel, name, 2 * multiprocessors + 1)
        yield replace(many, purpose="more tiles than multiprocessors", is_sized_by_device=True)


def _elements(kernel: UserKernel, problem: SizedProblem) -> int:
    sizes = _oracle(kernel, problem).sizes
    return sum(prod(tensor.shape(sizes)) for tensor in kernel.tensors.values())


def _is_too_large(kernel: UserKernel, problem: SizedProblem, runs_on_gpu: bool) -> bool:
    elements, work = _elements(kernel, problem), prod(extent for _, extent in problem.extents)
    if not runs_on_gpu and (elements > _MOST_ELEMENTS_ON_THE_CPU or work > _MOST_WORK_ON_THE_CPU):
        return True
    return elements * _BYTES_FOR_AN_ELEMENT > psutil.virtual_memory().total


FAMILIES = (UserKernelFamily(),)
