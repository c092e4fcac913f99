"""What CUTLASS's convolution tests import from their `conv2d_test_utils`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from conformance.elements import ELEMENTS
from conformance.errors import UsageError
from conformance.kernels.families.conv.kernel import Conv2d
from conformance.kernels.nearest import Fields
from conformance.porting.methods import add_methods, spelled

_ITERATORS = {"fewchannels": "few_channels", "fixedchannels": "fixed_channels"}


@dataclass(frozen=True)
class OurProblems:
    """Stands where CUTLASS has a list of sizes. A case makes its problems from its tile and alignment."""

    channels: int | None = None
    """A number of channels that the kernel must take, which limits its alignment."""


def get_conv_problems() -> OurProblems:
    """The problems that every convolution runs."""
    return OurProblems()


def conv2d_few_channel_problemsizes(channels: int) -> OurProblems:
    """The same, for a kernel whose alignment lets it take that many channels."""
    if not isinstance(channels, int) or channels < 1:
        raise UsageError(f"channels takes a whole number from 1 up, not {channels!r}.")
    return OurProblems(channels)


def add_test(
    cls: type,
    cc: int,
    conv_kind: Any,
    problem_sizes: OurProblems,
    element: Any,
    element_accumulator: Any,
    element_output: Any,
    opclass: Any,
    threadblock_shape: Sequence[int],
    warp_count: Sequence[int],
    instruction_shape: Sequence[int],
    stages: int,
    iterator_algorithm: Any = None,
    swizzle: int | None = None,
    split_k_mode: Any = "serial",
    split_k_slices: int = 1,
    activation: str = "identity",
    compilation_modes: Sequence[str] = ("nvcc", "nvrtc"),
) -> None:
    """Gives `cls` a test method for each compiler. A dgrad gets as many again, for its strided kernel."""
    if not isinstance(problem_sizes, OurProblems):
        raise UsageError(
            "a convolution makes its own problems, and would not run these. "
            "Pass get_conv_problems() or conv2d_few_channel_problemsizes(channels)."
        )
    iterator, mode = spelled(iterator_algorithm) or "auto", spelled(split_k_mode)
    fields: Fields = {
        "arch": cc,
        "operator": spelled(conv_kind),
        "a": spelled(element),
        "b": spelled(element),
        "output": spelled(element_output),
        "accumulator": spelled(element_accumulator),
        "opclass": str(spelled(opclass)).replace("_", ""),
        "tile": threadblock_shape,
        "warps": warp_count,
        "instruction": instruction_shape,
        "stages": stages,
        "iterator": _ITERATORS.get(iterator, iterator),
        "swizzle": swizzle or 1,
        # With one slice CUTLASS launches no reduction, so the kernel is the serial one.
        "split_k": "serial" if (mode, split_k_slices) == ("parallel", 1) else mode,
        "slices": split_k_slices,
        "activation": activation,
    }
    if (channels := problem_sizes.channels) and fields["opclass"] != "simt":
        fields["alignment"] = _alignment(channels, fields)
    add_methods(cls, Conv2d(**fields), compilation_modes)
    # CUTLASS picks this kernel for each problem that has strides, and leaves those out when K is split.
    if fields["operator"] == "dgrad" and split_k_slices == 1:
        add_methods(cls, Conv2d(**fields, strided=True), compilation_modes)


def _alignment(channels: int, fields: Fields) -> tuple[int, int, int] | None:
    """The widest that the channels allow. A and B have them in fprop, B and D in the gradients."""
    if not {fields["a"], fields["output"]} <= ELEMENTS.keys():
        return None  # The kernel's own error names the type.
    widest, of_d = 128 // ELEMENTS[fields["a"]].bits, min(8, 128 // ELEMENTS[fields["output"]].bits)
    step = channels & -channels
    if fields["operator"] == "fprop":
        return min(widest, step), min(widest, step), of_d
    return widest, min(widest, step), min(of_d, step)
