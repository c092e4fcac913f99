"""The description of a kernel that a user launches with a host function of their own."""

import keyword
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from conformance.elements import Element, f32, f64
from conformance.errors import UsageError, unknown
from conformance.kernels.families.user_kernel.extents import extent, split_axes
from conformance.kernels.families.user_kernel.parts import Scalar, Size, Tensor, element_named, names_taken_by
from conformance.kernels.families.user_kernel.signature import Argument, Kind, check_signature
from conformance.kernels.fields import overridden
from conformance.kernels.kernel import PLACES_IN_A_BATCH
from conformance.kernels.users_code import IDENTIFIER, UsersCode, cpp_expression
from conformance.reference.tracking import Arithmetic

FOR_MAKING_VALUES = ("random", "shape")
"""What a tensor's `values` may ask for, besides the sizes and the inputs before it."""
_WITHOUT_A_VALUE = {"stream": Kind.STREAM, "null": Kind.NULL}
_RESERVED = (*FOR_MAKING_VALUES, *_WITHOUT_A_VALUE, "multiprocessors")
_MOST_ARGUMENTS = 100

_Part = TypeVar("_Part")


class _Named(dict[str, _Part]):
    """A description is frozen, and is a key in dictionaries."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))


@dataclass(frozen=True, kw_only=True)
class UserKernel(UsersCode):
    """Whatever a user's host function launches, with a NumPy function that says what is right.

    The harness calls the function as its owner would, and records the launches. So the kernels are known only
    once nvcc has built the host code, and NVRTC is then asked for the same ones by their names.
    docs/launch-functions.md has the fields.
    """

    family_name: ClassVar[str] = "UserKernel"
    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    has_one_source: ClassVar[bool] = True
    launched: ClassVar[Mapping[str, str]] = {}
    """For each kernel of nvcc's build, C++ for its address. `knowing_host_code` sets it."""

    function: str
    sizes: Mapping[str, Any]
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    reference: Callable[..., Any]
    workspaces: Mapping[str, Tensor] = field(default_factory=dict)
    arguments: str | Sequence[str] = ()
    compute: Element | str | None = None
    bound: float | Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        self._settle(
            function=cpp_expression("function", self.function, "my::softmax"),
            arguments=split_axes(self.arguments),
            **{
                name: _named(name, getattr(self, name))
                for name in ("sizes", "inputs", "outputs", "workspaces")
            },
        )
        self._check_parts()
        self._check_names()
        self._check_functions()
        self._check_extents()
        super().__post_init__()

    @property
    def subject(self) -> str:
        return self.function

    def promised_by_name(self) -> dict[str, int]:
        return {}

    @property
    def build_weight(self) -> int:
        """Every kernel in its binary counts as its own, so it shares that with no other."""
        return PLACES_IN_A_BATCH

    def knowing_host_code(self, read_from_shim: Mapping[str, int], entries: Mapping[str, str]) -> Self:
        check_signature(self.function, self.call, read_from_shim)
        return overridden(self, launched=entries)

    def arithmetic_of(self, read_from_binary: Mapping[str, int]) -> Arithmetic:
        """The tensor cores' instructions show how they round. A stated `compute` holds the kernel to more."""
        is_open = self.compute is None or self.compute_type != f32
        return Arithmetic(
            self.compute_type,
            multiplies_tf32=is_open and bool(read_from_binary["multiplies_tf32"]),
            sums_fp8_coarsely=bool(read_from_binary["multiplies_fp8"])
            and read_from_binary["capability"] <= 90,
            sums_in_f16=is_open and bool(read_from_binary["sums_in_f16"]),
            approximates_tanh=bool(read_from_binary["approximates_tanh"]),
        )

    def chosen_by_cutlass(self, read_from_binary: Mapping[str, int]) -> dict[str, str | int]:
        return {
            "arithmetic": str(self.arithmetic_of(read_from_binary)) if self.bound is None else "stated bound"
        }

    def why_nvrtc_cannot_build(self, first_error: str) -> str | None:
        if first_error.startswith("kernel.cu"):
            return f"NVRTC cannot name a kernel that nvcc built: {first_error}"
        return f"its header needs nvcc: {first_error}"

    @cached_property
    def compute_type(self) -> Element:
        is_double = any(each.element == f64 for each in self.tensors.values())
        return element_named(self.compute) if self.compute else f64 if is_double else f32

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """With the scalars. One that is updated in place is both an input and an output, and comes once."""
        return {**self.inputs, **self.outputs, **self.workspaces}

    @cached_property
    def free_sizes(self) -> dict[str, Size]:
        return {name: size for name, size in self.sizes.items() if isinstance(size, Size)}

    def all_sizes(self, chosen: Mapping[str, int]) -> dict[str, int]:
        """`chosen` has the free sizes. Each of the others follows from those and the ones before it."""
        sizes = dict(chosen)
        for name, size in self.sizes.items():
            if callable(size):
                value = size(**{each: sizes[each] for each in names_taken_by(size, sizes)})
                if not hasattr(value, "__index__"):
                    raise UsageError(f"the size {name} must be a whole number, and is {value!r}.")
                sizes[name] = int(value)
            elif name not in self.free_sizes:
                sizes[name] = extent(str(size), sizes)
        return {name: sizes[name] for name in self.sizes}

    @cached_property
    def call(self) -> list[Argument]:
        """What the function is given, in order."""
        kinds = dict(self._everything())
        names = self.arguments or kinds
        return [Argument(name, (kinds | _WITHOUT_A_VALUE)[name]) for name in names]

    def _everything(self) -> Iterator[Argument]:
        for name, tensor in self.tensors.items():
            by_value = Kind.INTEGER if tensor.element.is_integer else Kind.REAL
            yield Argument(name, by_value if isinstance(tensor, Scalar) else Kind.POINTER)
            yield from (Argument(stride, Kind.INTEGER) for stride in tensor.strides)
        yield from (Argument(name, Kind.INTEGER) for name in self.sizes)

    def _check_parts(self) -> None:
        for name, size in self.sizes.items():
            if not (isinstance(size, Size | int | str) or callable(size)):
                raise UsageError(
                    f"the size {name} takes a Size, a number, a formula or a function, not {size!r}."
                )
        for role in ("inputs", "outputs", "workspaces"):
            for name, tensor in getattr(self, role).items():
                if not isinstance(tensor, Tensor):
                    raise UsageError(
                        f"{name} of {role} takes a Tensor, like Tensor('f16', 'm k'), not {tensor!r}."
                    )
                if role != "inputs" and isinstance(tensor, Scalar):
                    raise UsageError(f"{name} of {role} cannot be a Scalar. Make it a Tensor with no axes.")
                if tensor.values is not None and name not in self.inputs:
                    raise UsageError(f"{name} has values, so it must be among the inputs too.")
        if not (self.inputs and self.outputs):
            raise UsageError("a UserKernel needs at least one input and one output.")
        for name in self.inputs.keys() & self.outputs.keys():
            if not self.inputs[name].lies_as(self.outputs[name]):
                raise UsageError(f"{name} is updated in place, so inputs and outputs must describe it alike.")
        if self.compute_type.kind != "float" or self.compute_type.bits < 16:
            raise UsageError(f"compute takes f16, bf16, tf32, f32 or f64, not {self.compute_type}.")

    def _check_names(self) -> None:
        strides = {stride for tensor in self.tensors.values() for stride in tensor.strides}
        names = [*self.sizes, *{**self.inputs, **self.outputs}, *self.workspaces, *strides]
        if len(names) > _MOST_ARGUMENTS:
            raise UsageError(f"a UserKernel has at most {_MOST_ARGUMENTS} sizes, tensors and strides.")
        for name in names:
            if not (isinstance(name, str) and re.fullmatch(IDENTIFIER, name)) or keyword.iskeyword(name):
                raise UsageError(f"{name!r:.200} cannot be the name of a Python parameter. Choose another.")
            if name in _RESERVED or names.count(name) > 1:
                raise UsageError(f"the name {name} already means something else. Choose another.")
        for name in self.arguments:
            if name not in (*names, *_WITHOUT_A_VALUE):
                raise unknown("argument", name, [*names, *_WITHOUT_A_VALUE])
        # A size may be a constant of the kernel.
        if left_out := [name for name in self.tensors if self.arguments and name not in self.arguments]:
            raise UsageError(f"arguments leaves out {left_out[0]}, so the function could not use it.")

    def _check_functions(self) -> None:
        if not callable(self.reference):
            raise UsageError("reference takes a function of the inputs, which returns the outputs.")
        names_taken_by(self.reference, [*self.inputs, *self.sizes])
        for place, tensor in enumerate(self.inputs.values()):
            if callable(tensor.values):
                names_taken_by(tensor.values, [*FOR_MAKING_VALUES, *self.sizes, *[*self.inputs][:place]])
        if callable(self.bound):
            names_taken_by(self.bound, [*self.inputs, *self.outputs, *self.sizes])
        elif not (self.bound is None or (isinstance(self.bound, Real) and 0 <= self.bound < float("inf"))):
            raise UsageError(f"bound takes a number from 0 up, or a function, not {self.bound!r}.")

    def _check_extents(self) -> None:
        for sizes in self.first_sizes:
            spelled = " ".join(f"{name}={value}" for name, value in sizes.items())
            for name, tensor in self.tensors.items():
                shape = tensor.shape(sizes)
                if min(shape, default=1) < 1:
                    raise UsageError(f"with {spelled}, {name} has the shape {shape}. Give a size a `least`.")
                if (shape or (1,))[-1] * tensor.element.bits % 8 and not isinstance(tensor, Scalar):
                    raise UsageError(
                        f"with {spelled}, a line of {name} ends within a byte. Give a size a `multiple`."
                    )

    @cached_property
    def first_sizes(self) -> list[dict[str, int]]:
        """The smallest legal sizes, and the same with each one a step larger."""
        smallest = {name: size.smallest for name, size in self.free_sizes.items()}
        stepped = ({name: size.nearest(size.smallest + 1)} for name, size in self.free_sizes.items())
        return [self.all_sizes(smallest | change) for change in ({}, *stepped)]


def _named(role: str, given: Any) -> _Named[Any]:
    if not isinstance(given, Mapping):
        raise UsageError(f"{role} takes a dictionary from names to their descriptions, not {given!r:.200}.")
    return _Named(given)
