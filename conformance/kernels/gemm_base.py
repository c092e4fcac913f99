"""What all GEMM kernels have in common, whichever of CUTLASS's APIs builds them."""

from abc import abstractmethod
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

from conformance.activations import Activation, CustomEpilogue
from conformance.elements import Element, bf16, f16, f32
from conformance.errors import UsageError
from conformance.kernels import gemm_names
from conformance.kernels.gemm_keys import GemmKey, GemmPreference
from conformance.kernels.grammar import Grammar, join
from conformance.kernels.kernel import Kernel, Shape, spell
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.multipliers import Math, Multiplier, OpClass
from conformance.layouts import Layout, Layouts


class Operand(NamedTuple):
    """A or B as the mainloop sees it."""

    element: Element
    layout: Layout
    conjugate: bool
    alignment: int
    k_is_contiguous: bool


class Scaling(NamedTuple):
    """One scale multiplies each block of A, and each block of B."""

    element: Element
    granularity: Shape
    """A block's extents along M, N and K."""


@dataclass(frozen=True, kw_only=True)
class GemmKernel(Kernel):
    """D = activation(alpha*A*B + beta*C), where C has D's layout: the base of every family of GEMMs.

    It has the fields and the name format that they share. Its properties tell the common problems what they
    need to know, such as which extents are legal, and each family overrides those that differ.
    """

    key_type: ClassVar[type[FunctionalKey]] = GemmKey
    grammar: ClassVar[Grammar] = gemm_names.grammar_with()

    arch: int
    a: Element
    b: Element
    output: Element
    accumulator: Element
    layouts: Layouts
    alignment: Shape
    tile: Shape
    stages: int | Literal["auto"]
    activation: Activation = Activation.IDENTITY
    compute: Element | None = field(default=None, compare=False)

    # Equality uses the settled value, so a default equals the same value spelled out.
    compute_type: Element = field(init=False, repr=False)

    # Not fields here. A subclass that can vary one makes it a field.
    opclass = OpClass.TENSOR_OP
    math = Math.DEFAULT
    conjugate = (False, False)
    cluster = (1, 1, 1)
    stream_k = False
    # Only the description that is read from a user's type sets these.
    custom_epilogue: ClassVar[CustomEpilogue | None] = None
    fixed_beta: ClassVar[float | None] = None
    """The beta that its epilogue uses, whatever it is given."""

    @property
    @abstractmethod
    def multiplier(self) -> Multiplier: ...

    @property
    @abstractmethod
    def extras(self) -> dict[str, bool]:
        """The words that follow the alignments in its name, in order, and whether each is there."""

    @property
    @abstractmethod
    def fp8_span(self) -> float:
        """How many products in a row a tensor core sums with Ada's and Hopper's few bits; 0 for none."""

    @cached_property
    def name(self) -> str:
        extras = self.extras | {
            "streamk": self.stream_k,
            self.activation.value: self.activation is not Activation.IDENTITY,
        }
        parts = [
            f"SM{self.arch}_Device_{self.family_name}",
            *(
                f"{each.element}{gemm_names.layout_letter(each.layout, each.conjugate)}"
                for each in self.operands
            ),
            f"{self.output}{self.layouts.output}",
            f"{self.opclass}_{self.accumulator}_{spell(self.tile)}_{spell(self.cluster)}_{self.stages}",
            f"align{spell(self.alignment, '-')}",
        ]
        return join(parts, extras)

    @classmethod
    def from_name(cls, name: str) -> Self:
        given = gemm_names.parse_fields(name, cls.grammar)
        accepted = {field.name for field in fields(cls)}
        for key in given.keys() - accepted:
            if given.pop(key) != getattr(cls, key, None):
                raise UsageError(f"a {cls.__name__} of CUTLASS's {cls.api}.x API has no choice of {key}.")
        return cls(**given)

    @property
    def floats_from_integers(self) -> tuple[Element, ...]:
        """The float types that D may have although the accumulator is an integer."""
        return (f32, f16, bf16) if self.accumulator.is_integer else ()

    @property
    def default_compute(self) -> Element:
        return f32 if self.output in self.floats_from_integers else self.accumulator

    @property
    def source_type(self) -> Element | None:
        """C's type, or None if there is no C."""
        return self.output

    @property
    def result_type(self) -> Element:
        """The type to which the activation's value is rounded."""
        return self.output

    @property
    def scaling(self) -> Scaling | None:
        return None

    @property
    def output_tile(self) -> tuple[int, int]:
        """The rows and columns of D that one block computes."""
        return self.tile[:2]

    @property
    def partial_sums(self) -> int:
        """Into how many parts one block divides each sum."""
        return 1

    @property
    def source_alignment(self) -> int:
        """C's accesses are as many bytes wide as D's."""
        return max(1, self.alignment[2] * self.output.bits // (self.source_type or self.output).bits)

    @property
    def is_slow_to_run(self) -> bool:
        return self.stream_k

    @property
    def extent_steps(self) -> Shape:
        """Every legal M, N and K is a multiple of its step."""
        steps = [1, 1, 1]
        alignments = (*self.alignment[:2], max(self.alignment[2], self.source_alignment))
        for (row, column), layout, alignment in zip(
            ((0, 2), (2, 1), (0, 1)), self.layouts, alignments, strict=True
        ):
            contiguous = column if layout is Layout.ROW_MAJOR else row
            steps[contiguous] = max(steps[contiguous], alignment)
        return steps[0], steps[1], steps[2]

    @cached_property
    def operands(self) -> tuple[Operand, Operand]:
        layouts, conjugate, alignment = self.layouts, self.conjugate, self.alignment
        return (
            Operand(self.a, layouts.a, conjugate[0], alignment[0], layouts.a is Layout.ROW_MAJOR),
            Operand(self.b, layouts.b, conjugate[1], alignment[1], layouts.b is Layout.COLUMN_MAJOR),
        )

    @property
    def product_key_fields(self) -> dict[str, Any]:
        """The fields of its key that a convolution's key has too."""
        names = ("a", "b", "output", "accumulator", "math", "activation")
        settled = {"compute": self.compute_type, "narrows_to": self.multiplier.narrows_to}
        return {name: getattr(self, name) for name in names} | settled

    @property
    def key(self) -> GemmKey:
        return GemmKey(
            source=self.source_type, layouts=self.layouts, conjugate=self.conjugate, **self.product_key_fields
        )

    @property
    def preference(self) -> GemmPreference:
        return GemmPreference(self.arch, self.alignment)

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {
            **{role: getattr(self, role).name for role in ("a", "b", "output", "accumulator")},
            "layouts": repr(self.layouts),
            "alignment": spell(self.alignment, "-"),
            "tile": spell(self.tile),
            "cluster": spell(self.cluster),
            "stages": self.stages,
            "opclass": self.opclass.value,
            "math": self.math.value,
            "stream_k": self.stream_k,
            "activation": self.activation.value,
        }
