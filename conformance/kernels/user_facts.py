"""Turns the facts of a user's built GEMM into a description that the problems can follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from conformance import elements
from conformance.activations import CustomEpilogue
from conformance.kernels.collective import CollectiveGemm
from conformance.kernels.gemm import Gemm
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
class _BuiltGemm(Gemm):
    """It has been built, so the rules about what can be built have no say."""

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
class _BuiltCollective(CollectiveGemm):
    custom_epilogue: CustomEpilogue | None = None

    def __post_init__(self) -> None:
        for name, value in {"compute_type": self.compute, "settled_source": self.source}.items():
            object.__setattr__(self, name, value)


def read_gemm(facts: Mapping[str, int], custom_epilogue: CustomEpilogue | None) -> Gemm:
    kernel = _BuiltGemm(
        **_common_fields(facts),
        opclass=OpClass.SIMT if facts["simt"] else OpClass.TENSOR_OP,
        math=Math(_pick(facts, "math", _MATHS)),
        conjugate=(bool(facts["conjugate_a"]), bool(facts["conjugate_b"])),
        swizzle=facts["swizzle"],
        warps=_shape(facts, "warps"),
        instruction=_shape(facts, "instruction"),
        custom_epilogue=custom_epilogue,
    )
    if not find_multiplier(kernel.arch, kernel.opclass, kernel.a, kernel.b, kernel.math):
        raise _cannot_judge(f"{kernel.opclass} products of {kernel.a} and {kernel.b} on SM{kernel.arch}")
    return kernel


def read_collective(facts: Mapping[str, int], custom_epilogue: CustomEpilogue | None) -> CollectiveGemm:
    fields = _common_fields(facts)
    source: Any = _pick(facts, "source", (*ELEMENTS, "void"))
    if source != "void":
        # The problems align C to as many bytes as D.
        *operands, output = fields["alignment"]
        widest = max(output, facts["alignment_source"] * source.bits // fields["output"].bits)
        fields["alignment"] = (*operands, widest)
    schedules = (each for each in DENSE_TAGS[facts["arch"]] if each is not Schedule.AUTO)
    kernel = _BuiltCollective(
        **fields,
        cluster=_shape(facts, "cluster"),
        schedule=next((each for each in schedules if each.traits.items() <= facts.items()), Schedule.AUTO),
        epilogue=EpilogueSchedule.TMA if facts["epi_tma"] else EpilogueSchedule.NO_SMEM,
        source=source,
        custom_epilogue=custom_epilogue,
    )
    if not kernel.find_multiplier():
        raise _cannot_judge(f"products of {kernel.a} and {kernel.b} on SM{kernel.arch}")
    return kernel


def _common_fields(facts: Mapping[str, int]) -> dict[str, Any]:
    matrices = ("a", "b", "output")
    return {
        **{role: _pick(facts, role, ELEMENTS) for role in (*matrices, "accumulator", "compute")},
        "layouts": Layouts(*(_pick(facts, f"layout_{role}", [*Layout]) for role in matrices)),
        "alignment": tuple(facts[f"alignment_{role}"] for role in matrices),
        "arch": facts["arch"],
        "tile": _shape(facts, "tile"),
        "stages": facts["stages"],
        "stream_k": bool(facts["stream_k"]),
    }


def _pick(facts: Mapping[str, int], label: str, choices: Sequence[_Choice]) -> _Choice:
    if not 0 < facts[label] <= len(choices):
        raise _cannot_judge(
            f"this type's {label}, which is none of {', '.join(dict.fromkeys(map(str, choices)))}"
        )
    return choices[facts[label] - 1]


def _shape(facts: Mapping[str, int], label: str) -> tuple[int, int, int]:
    return facts[f"{label}_m"], facts[f"{label}_n"], facts[f"{label}_k"]


def _cannot_judge(what: str) -> Failure:
    return Failure(FailureKind.VACUOUS, f"the harness has no reference for {what}")
