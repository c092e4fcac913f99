"""Turns the answers of a user's built GEMM into the description of the shipped kernel that it is like."""

from enum import IntEnum
from typing import Any

from conformance.activations import Activation, CustomEpilogue
from conformance.arch import SHARED_BYTES
from conformance.elements import FP8, Element, bf16, f16, f32
from conformance.kernels.families.block_scaled.kernel import BlockScaledGemm
from conformance.kernels.families.blockwise.kernel import BlockwiseGemm
from conformance.kernels.families.classic_gemm.kernel import ClassicGemm, Variant
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.gather_scatter.kernel import GatherScatterGemm
from conformance.kernels.families.gemm.kernel import Gemm, ThreadblockGemm
from conformance.kernels.families.grouped.kernel import GroupedGemm, Grouping
from conformance.kernels.families.mixed_input.kernel import MixedInputGemm
from conformance.kernels.families.sparse.kernel import SparseCollective, SparseGemm, SparseThreadblock
from conformance.kernels.families.user_gemm.answers import ELEMENTS, Answers, as_it_is
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.kernel import Kernel
from conformance.kernels.multipliers import MULTIPLIERS, Math, OpClass, find_multiplier
from conformance.kernels.schedules import EpilogueSchedule, Schedule
from conformance.layouts import Layout, Layouts

OPERATORS = tuple(dict.fromkeys(row.operator for row in MULTIPLIERS))
"""The templates report a math operation by its place in this."""
_MATHS = tuple(next(row.math for row in MULTIPLIERS if row.operator == operator) for operator in OPERATORS)
_INDEXED = ("gather_a", "gather_b", "scatter_d")


class Kind(IntEnum):
    """The 2.x kernels that devices.cuh tells apart. The numbers below are the variants of `ClassicGemm`."""

    UNIVERSAL = 5
    STREAM_K = 6
    GROUPED = 7
    SPARSE = 8


def read_gemm(answers: Answers, custom: CustomEpilogue | None) -> Kernel:
    layouts = Layouts(*(answers.among(f"layout_{role}", [*Layout]) for role in ("a", "b", "output")))
    if answers["api"] == 3:
        gemm: GemmKernel = read_collective(answers, custom, layouts)
        is_sparse = bool(answers["sparse"])
    else:
        gemm, is_sparse = _read_device(answers, custom, layouts), answers["kind"] == Kind.SPARSE
    if "grouping" in answers:
        own = {"grouping": [*Grouping][answers["grouping"]]}
        return as_it_is(GroupedGemm, **vars(gemm), gemm=gemm, **own)
    return (
        as_it_is(SparseGemm, **vars(gemm), gemm=gemm, splits_k=bool(answers["splits"])) if is_sparse else gemm
    )


def _read_device(answers: Answers, custom: CustomEpilogue | None, layouts: Layouts) -> ThreadblockGemm:
    given, kind = threadblock_fields(answers, custom, layouts), answers["kind"]
    if kind < Kind.UNIVERSAL:
        return as_it_is(ClassicGemm, **given, variant=[*Variant][kind])
    if any(answers[flag] for flag in _INDEXED):
        return as_it_is(GatherScatterGemm, **given, **{flag: bool(answers[flag]) for flag in _INDEXED})
    return as_it_is(
        SparseThreadblock if kind == Kind.SPARSE else Gemm, **given, stream_k=kind == Kind.STREAM_K
    )


def threadblock_fields(answers: Answers, custom: CustomEpilogue | None, layouts: Layouts) -> dict[str, Any]:
    given = _common_fields(answers, custom, layouts)
    opclass, a, b = OpClass.SIMT if answers["simt"] else OpClass.TENSOR_OP, given["a"], given["b"]
    math = _MATHS[answers["math"] - 1] if answers["math"] else Math.DEFAULT
    if a == f32 and answers["multiplies"]:
        # A kernel keeps no tag for these two. Its instruction shows them.
        math = {f16: Math.FAST_F16, bf16: Math.FAST_BF16}.get(ELEMENTS[answers["multiplies"] - 1], math)
    # A later tag, such as Sm86, often stands on the instructions of an earlier one.
    archs = (arch for arch in sorted(SHARED_BYTES, reverse=True) if arch <= answers["arch"])
    if not (arch := next((each for each in archs if find_multiplier(each, opclass, a, b, math)), None)):
        raise answers.cannot_drive(f"has {opclass} products of {a} and {b}, for which there is no reference")
    along_m, along_n = answers["mainloop_alignment_a"], answers["mainloop_alignment_b"]
    operands = (along_n, along_m) if layouts.output is Layout.COLUMN_MAJOR else (along_m, along_n)
    return given | {
        "arch": arch,
        "opclass": opclass,
        "math": math,
        "alignment": (*operands, answers["alignment_output"]),
        "conjugate": (bool(answers["conjugate_a"]), bool(answers["conjugate_b"])),
        "swizzle": answers["swizzle"],
        "warp_count": answers.shape("warps"),
        "instruction_shape": answers.shape("instruction"),
    }


def read_collective(answers: Answers, custom: CustomEpilogue | None, layouts: Layouts) -> CollectiveGemm:
    given, source = _common_fields(answers, custom, layouts), answers.optional_element("source")
    # The problems align C to as many bytes as D.
    of_source = answers["alignment_source"] * source.bits // given["output"].bits if source else 0
    kind, own = _collective_kind(answers, given)
    gemm = as_it_is(
        kind,
        **given | own,
        arch=answers["arch"],
        alignment=(
            answers["alignment_a"],
            answers["alignment_b"],
            max(answers["alignment_output"], of_source),
        ),
        cluster=answers.shape("cluster"),
        stream_k=bool(answers["stream_k"]),
        schedule=_schedule(answers, kind, given["a"]),
        epilogue=EpilogueSchedule.TMA if answers["epi_tma"] else EpilogueSchedule.NO_SMEM,
        settled_source=source or "void",
    )
    if not gemm.find_multiplier():
        products = f"products of {gemm.a} and {gemm.b} on SM{gemm.arch}"
        raise answers.cannot_drive(f"has {products}, for which there is no reference")
    return gemm


def _collective_kind(answers: Answers, given: dict[str, Any]) -> tuple[type[CollectiveGemm], dict[str, Any]]:
    """The class, and the fields that only it has."""
    if answers["sf"]:
        own: dict[str, Any] = {"scales": (answers.element("sf"), answers["sf_vector"])}
        if answers["sfd"]:
            layout = Layout.ROW_MAJOR if answers["sfd_in_rows"] else Layout.COLUMN_MAJOR
            own["output_scales"] = (answers.element("sfd"), answers["sfd_vector"], layout)
        return BlockScaledGemm, own
    if answers["scale_k"]:
        each = (bool(answers["sfa_along_k"]), bool(answers["sfb_along_k"]))
        own = {"granularity": answers.shape("scale"), "each_along_k": each, "scales_along_k": all(each)}
        return BlockwiseGemm, own
    if given["a"].bits != given["b"].bits and answers["arch"] == 90:
        scale = answers.optional_element("weight_scales") if answers["weight_scales"] else None
        return MixedInputGemm, {"scale": scale, "zeros": bool(answers["zeros"])}
    return SparseCollective if answers["sparse"] else CollectiveGemm, {}


def _schedule(answers: Answers, kind: type[CollectiveGemm], a: Element) -> Schedule:
    named = [each for each in kind.schedule_tags.get(answers["arch"], ()) if each is not Schedule.AUTO]
    if answers["sf"]:
        word = f"vs{answers['sf_vector']}" if answers["instruction_k"] == 64 else "q"
        named = [each for each in named if each.has(word)]
    traits = {word: answers[word] for word in Schedule.AUTO.traits}
    # A mainloop of the user's own has none of CUTLASS's tags. Nothing says that it promotes FP8 sums.
    is_foreign = not any(traits.values()) and "FP8" not in answers.text("mainloop")
    if is_foreign and a in FP8 and kind is CollectiveGemm and answers["arch"] == 90:
        traits["fastaccum"] = True
    fitting = (each for each in named if each.traits == traits)
    return next(fitting, Schedule.AUTO)


def _common_fields(answers: Answers, custom: CustomEpilogue | None, layouts: Layouts) -> dict[str, Any]:
    is_known = answers["activation"] and not custom
    return {
        **{role: answers.element(role) for role in ("a", "b", "output", "accumulator")},
        "compute_type": answers.element("compute"),
        "layouts": layouts,
        "tile": answers.shape("tile"),
        "stages": answers["stages"],
        "activation": answers.among("activation", [*Activation]) if is_known else Activation.IDENTITY,
        "custom_epilogue": custom,
        "fixed_beta": 1 if answers["adds_c"] else 0 if answers["ignores_c"] else None,
    }
