"""Problems that end in alpha*sum + beta*C, and the variations of scalars and values that all of them run."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import ClassVar, TypeVar

from conformance.elements import e4m3, e5m2, f16
from conformance.reference.epilogues import LinearEpilogue
from conformance.testgen.problem import LIMIT_CLASSES, Problem, ProblemClasses


class Data(StrEnum):
    """Which values a problem's operands have. Integers are compared exactly, and real values in a bound."""

    SMALL = "small integers"
    WIDE_A = "wide integers in A"
    WIDE_B = "wide integers in B"
    POSITIVE = "positive integers"
    ZERO_ROWS = "integers with rows of zeros in A"
    ROUNDING = "integers that round in D"
    SATURATING = "integers that overflow D"
    REAL = "real values"
    UNROUNDED = "real values that the mainloop rounds"
    NANS = "integers among which are NaNs and -0"
    INFINITIES = "integers among which are infinities and zeros"
    SUBNORMAL = "subnormal values"
    LARGEST = "largest finite values"


SPECIAL_CLASSES = {
    Data.NANS: "nans",
    Data.INFINITIES: "infinities",
    Data.SUBNORMAL: "subnormals",
    Data.LARGEST: "largest_values",
}


class Scalars(StrEnum):
    """How a kernel gets alpha and beta."""

    BY_VALUE = "by_value"
    BY_POINTER = "by_pointer"
    PER_BATCH = "per_batch"


BATCH_FACTORS = ((1, 0), (-1, 1), (1, -1))
"""Alpha and beta of each batch, as multiples of the problem's. The first batch alone does not read C."""


class Strides(StrEnum):
    """How matrices lie in memory. Far ones are gigabytes apart, so that a 32-bit offset overflows."""

    PACKED = "packed"
    PADDED = "padded"
    FAR_LINES = "far lines"
    FAR_BATCHES = "far batches"


@dataclass(frozen=True)
class CombinationProblem(Problem):
    """One D = alpha*sum + beta*C, in which D is M by N and each sum has K terms.

    GEMMs and convolutions extend it. A reduction and an epilogue alone use it as it is.
    """

    CLASSES: ClassVar[ProblemClasses] = {
        "k_zero": lambda p: p.k == 0,
        "far": lambda p: p.strides in (Strides.FAR_LINES, Strides.FAR_BATCHES),
        "saturating": lambda p: p.data is Data.SATURATING,
        "rounding": lambda p: p.data is Data.ROUNDING,
        "real_values": lambda p: p.has_real_values,
        **{name: partial(lambda data, p: p.data is data, data) for data, name in SPECIAL_CLASSES.items()},
        "non_finite": lambda p: p.data in (Data.NANS, Data.INFINITIES),
        "device_scalars": lambda p: p.scalars is not Scalars.BY_VALUE,
        "batch_scalars": lambda p: p.scalars is Scalars.PER_BATCH,
        "null_c": lambda p: p.null_c,
        **LIMIT_CLASSES,
    }

    m: int
    n: int
    k: int
    alpha: complex = 1.5
    beta: complex = -2
    data: Data = Data.SMALL
    strides: Strides = Strides.PADDED
    nan_in_c: bool = False
    in_place: bool = False
    launches: int = 1
    scalars: Scalars = field(default=Scalars.BY_VALUE, kw_only=True)
    null_c: bool = field(default=False, kw_only=True)
    ordinary: str = field(default="", kw_only=True)
    """The operands that keep plain integers where the others have special values."""
    misaligned: str = field(default="", kw_only=True)
    """The operand whose pointer or stride is `outside` its alignment, by half of it."""

    # Not fields here. A subclass that can vary one makes it a field.
    batch = 1
    slices = 1

    @property
    def has_real_values(self) -> bool:
        return self.data in (Data.REAL, Data.UNROUNDED)

    @property
    def slices_through_d(self) -> int:
        """How many partial results are rounded to D's type."""
        return self.slices

    def shape(self, operand: str) -> tuple[int, int, int]:
        """Batches, rows and columns. The sums run along A's columns and B's rows."""
        rows, columns = {"A": (self.m, self.k), "B": (self.k, self.n), "C": (self.m, self.n)}[operand]
        return self.batch, rows, columns


SPLIT_K_CLASSES: ProblemClasses = {
    "serial_split_k": lambda p: p.slices > 1 and not p.parallel,
    "parallel_split_k": lambda p: p.parallel,
}
"""For a subclass that has the fields `slices` and `parallel`."""

_Problem = TypeVar("_Problem", bound=CombinationProblem)


def scalar_problems(base: _Problem) -> Iterator[_Problem]:
    yield replace(base, purpose="beta of 0 with NaN in C", alpha=-0.5, beta=0, nan_in_c=True)
    yield replace(base, purpose="alpha of 0", alpha=0, beta=0.5)
    yield replace(base, purpose="C and D in one buffer", alpha=1, beta=1, in_place=True)
    yield replace(base, purpose="a null C", alpha=2, beta=0, null_c=True)
    yield replace(base, purpose="alpha and beta on the device", scalars=Scalars.BY_POINTER)


def value_problems(base: _Problem, epilogue: LinearEpilogue) -> Iterator[_Problem]:
    """Variations of `base` that use every bit of the operands, and that round and overflow in D."""
    output, compute = epilogue.output, epilogue.compute
    # Partial results that pass through D's type must not round there.
    is_whole = base.slices_through_d == 1
    scales_down = output.is_integer and not compute.is_integer and is_whole
    wide = replace(base, alpha=2**-6 if scales_down else 1, beta=0)
    yield replace(wide, purpose="all the bits of A", data=Data.WIDE_A)
    yield replace(wide, purpose="all the bits of B", data=Data.WIDE_B)
    if epilogue.activation.is_exact and output.precision < compute.precision and is_whole:
        if not compute.is_integer:
            # An FP8 tie has too few bits to be a multiple of 17.
            alpha = 1 / 8 if output.is_integer else 1 if output.bits <= 8 else 17 / 16
            yield replace(base, purpose="rounding and ties", data=Data.ROUNDING, alpha=alpha, beta=-0.25)
        if overflowing := 1 if output.is_integer else {f16: 512, e5m2: 512, e4m3: 4}.get(output):
            yield replace(base, purpose="overflow of D", data=Data.SATURATING, alpha=overflowing)


def with_real_values(base: _Problem) -> _Problem:
    return replace(base, purpose="real values", data=Data.REAL, alpha=0.75, beta=-1.25)


def with_unrounded_values(base: _Problem) -> _Problem:
    return replace(with_real_values(base), purpose="operands that must be rounded", data=Data.UNROUNDED)


def with_legal_scalars(problem: _Problem, epilogue: LinearEpilogue) -> _Problem:
    """Returns the problem with the nearest alpha and beta that the epilogue holds and that hide no error."""
    output = epilogue.output

    def legal(scalar: complex, imaginary: float) -> complex:
        value = scalar.real
        if output.is_complex and value not in (0, 1):
            return complex(value, imaginary)
        if epilogue.compute.is_integer or (output.is_integer and problem.slices_through_d > 1):
            value = math.copysign(math.ceil(abs(value)), value)
        # Negative results would all saturate to 0, and so hide any error.
        return value if output.kind != "unsigned" or problem.data is Data.SATURATING else abs(value)

    return replace(problem, alpha=legal(problem.alpha, -1), beta=legal(problem.beta, 3))
