"""Turns the facts of a user's built GEMM into a description that the problems can follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from conformance import elements
from conformance.activations import CustomEpilogue
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.multipliers import MULTIPLIERS, Math, OpClass, find_multiplier
from conformance.kernels.schedules import DENSE_TAGS, EpilogueSchedule, Schedule
from conformance.layouts import Layout, Layouts
from conformance.verdict import Failure, FailureKind

# The templates report a type by its place in one of these. FP6, FP4 and scales need tensors of scales.
ELEMENTS = tuple(
    element
    for element in elements.ELEMENTS.values()
    if element.kind != "scale" and (element.bits >= 8 or element.is_integer)
)
OPERATORS = tuple(dict.fromkeys(row.operator for row in MULTIPLIERS))
_MATHS = tuple(next(row.math for row in MULTIPLIERS if row.operator == operator) for operator in OPERATORS)

_Choice = TypeVar("_Choice")


@dataclass(frozen=True, kw_only=True)
class BuiltGemm(Gemm):
    """The description of a user's 2.x type, as read from its binary. It exists, so no rule is checked."""

    custom_epilogue: CustomEpilogue | None = None

    def __post_init__(self) -> None:
        settled = {
            "compute_type": self.compute,
            "warp_count": self.warps,
            "instruction_shape": self.instruction,
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True, kw_only=True)
class BuiltCollective(CollectiveGemm):
    """The description of a user's 3.x type, as read from its binary."""

    custom_epilogue: CustomEpilogue | None = None

    def __post_init__(self) -> None:
        for name, value in {"compute_type": self.compute, "settled_source": self.source}.items():
            object.__setattr__(self, name, value)


def read_gemm(read_from_binary: Mapping[str, int], custom_epilogue: CustomEpilogue | None) -> Gemm:
    kernel = BuiltGemm(
        **_common_fields(read_from_binary),
        opclass=OpClass.SIMT if read_from_binary["simt"] else OpClass.TENSOR_OP,
        math=Math(_pick(read_from_binary, "math", _MATHS)),
        conjugate=(bool(read_from_binary["conjugate_a"]), bool(read_from_binary["conjugate_b"])),
        swizzle=read_from_binary["swizzle"],
        warps=_shape(read_from_binary, "warps"),
        instruction=_shape(read_from_binary, "instruction"),
        custom_epilogue=custom_epilogue,
    )
    if not find_multiplier(kernel.arch, kernel.opclass, kernel.a, kernel.b, kernel.math):
        raise _cannot_judge(f"{kernel.opclass} products of {kernel.a} and {kernel.b} on SM{kernel.arch}")
    return kernel


def read_collective(
    read_from_binary: Mapping[str, int], custom_epilogue: CustomEpilogue | None
) -> CollectiveGemm:
    fields = _common_fields(read_from_binary)
    source: Any = _pick(read_from_binary, "source", (*ELEMENTS, "void"))
    if source != "void":
        # The problems align C to as many bytes as D.
        *operands, output = fields["alignment"]
        widest = max(output, read_from_binary["alignment_source"] * source.bits // fields["output"].bits)
        fields["alignment"] = (*operands, widest)
    schedules = (each for each in DENSE_TAGS[read_from_binary["arch"]] if each is not Schedule.AUTO)
    kernel = BuiltCollective(
        **fields,
        cluster=_shape(read_from_binary, "cluster"),
        schedule=next(
            (each for each in schedules if each.traits.items() <= read_from_binary.items()), Schedule.AUTO
        ),
        epilogue=EpilogueSchedule.TMA if read_from_binary["epi_tma"] else EpilogueSchedule.NO_SMEM,
        source=source,
        custom_epilogue=custom_epilogue,
    )
    if not kernel.find_multiplier():
        raise _cannot_judge(f"products of {kernel.a} and {kernel.b} on SM{kernel.arch}")
    return kernel


def _common_fields(read_from_binary: Mapping[str, int]) -> dict[str, Any]:
    matrices = ("a", "b", "output")
    return {
        **{role: _pick(read_from_binary, role, ELEMENTS) for role in (*matrices, "accumulator", "compute")},
        "layouts": Layouts(*(_pick(read_from_binary, f"layout_{role}", [*Layout]) for role in matrices)),
        "alignment": tuple(read_from_binary[f"alignment_{role}"] for role in matrices),
        "arch": read_from_binary["arch"],
        "tile": _shape(read_from_binary, "tile"),
        "stages": read_from_binary["stages"],
        "stream_k": bool(read_from_binary["stream_k"]),
    }


def _pick(read_from_binary: Mapping[str, int], label: str, choices: Sequence[_Choice]) -> _Choice:
    if not 0 < read_from_binary[label] <= len(choices):
        raise _cannot_judge(
            f"this type's {label}, which is none of {', '.join(dict.fromkeys(map(str, choices)))}"
        )
    return choices[read_from_binary[label] - 1]


def _shape(read_from_binary: Mapping[str, int], label: str) -> tuple[int, int, int]:
    return read_from_binary[f"{label}_m"], read_from_binary[f"{label}_n"], read_from_binary[f"{label}_k"]


def _cannot_judge(what: str) -> Failure:
    return Failure(FailureKind.VACUOUS, f"the harness has no reference for {what}")
