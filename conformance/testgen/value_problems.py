"""Problems that vary the scalars and the values of a family's base problem, and leave its sizes alone."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from conformance.activations import Activation
from conformance.elements import e4m3, e5m2, f16
from conformance.kernels.gemm_base import GemmKernel
from conformance.reference.combination import Arithmetic
from conformance.testgen.problem import Data, GemmProblem

_Problem = TypeVar("_Problem", bound=GemmProblem)


def arithmetic_of(kernel: GemmKernel) -> Arithmetic:
    return Arithmetic(
        kernel.accumulator,
        kernel.compute_type,
        kernel.result_type,
        kernel.activation,
        kernel.conjugate,
        kernel.custom_epilogue,
    )


def scalar_problems(base: _Problem) -> Iterator[_Problem]:
    yield replace(base, purpose="beta of 0 with NaN in C", alpha=-0.5, beta=0, nan_in_c=True)
    yield replace(base, purpose="alpha of 0", alpha=0, beta=0.5)
    yield replace(base, purpose="C and D in one buffer", alpha=1, beta=1, in_place=True)


def value_problems(base: _Problem, arithmetic: Arithmetic) -> Iterator[_Problem]:
    output, compute = arithmetic.output, arithmetic.compute
    # Partial results that pass through D's type must not round there.
    is_whole = base.slices_through_d == 1
    scales_down = output.is_integer and not compute.is_integer and is_whole
    wide = replace(base, alpha=2**-6 if scales_down else 1, beta=0)
    yield replace(wide, purpose="all the bits of A", data=Data.WIDE_A)
    yield replace(wide, purpose="all the bits of B", data=Data.WIDE_B)
    if arithmetic.activation.is_exact and output.precision < compute.precision and is_whole:
        if not compute.is_integer:
            alpha = 1 / 8 if output.is_integer else 17 / 16
            yield replace(base, purpose="rounding and ties", data=Data.ROUNDING, alpha=alpha, beta=-0.25)
        if overflowing := 1 if output.is_integer else {f16: 512, e5m2: 512, e4m3: 4}.get(output):
            yield replace(base, purpose="overflow of D", data=Data.SATURATING, alpha=overflowing)


def with_real_values(base: _Problem) -> _Problem:
    return replace(base, purpose="real values", data=Data.REAL, alpha=0.75, beta=-1.25)


def with_unrounded_values(base: _Problem) -> _Problem:
    return replace(with_real_values(base), purpose="operands that must be rounded", data=Data.UNROUNDED)


def with_scalars_for(kernel: GemmKernel, problem: _Problem) -> _Problem:
    # ReLU would turn a product that is never positive into 0, and so hide any error.
    if kernel.a.kind == kernel.b.kind == "unsigned" and kernel.activation is Activation.RELU:
        problem = replace(problem, alpha=abs(problem.alpha))
    return with_legal_scalars(
        problem if kernel.source_type else replace(problem, beta=0), arithmetic_of(kernel)
    )


def with_legal_scalars(problem: _Problem, arithmetic: Arithmetic) -> _Problem:
    output = arithmetic.output

    def legal(scalar: complex, imaginary: float) -> complex:
        value = scalar.real
        if output.is_complex and value not in (0, 1):
            return complex(value, imaginary)
        if arithmetic.compute.is_integer or (output.is_integer and problem.slices_through_d > 1):
            value = math.copysign(math.ceil(abs(value)), value)
        # Negative results would all saturate to 0, and so hide any error.
        return value if output.kind != "unsigned" or problem.data is Data.SATURATING else abs(value)

    return replace(problem, alpha=legal(problem.alpha, -1), beta=legal(problem.beta, 3))
