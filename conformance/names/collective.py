"""Our description of a profiler's kernel of the 3.x API."""

import re

from conformance.kernels.families.block_scaled.kernel import BlockScaledGemm
from conformance.kernels.families.blockwise.kernel import BlockwiseGemm
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.collective_conv.kernel import (
    CollectiveConv,
    CollectiveConv2d,
    CollectiveConv3d,
)
from conformance.kernels.families.grouped.kernel import GroupedGemm
from conformance.kernels.families.mixed_input.kernel import MixedInputGemm
from conformance.kernels.families.sparse.kernel import SparseGemm
from conformance.kernels.kernel import Kernel
from conformance.kernels.nearest import Fields
from conformance.kernels.schedules import EpilogueSchedule, Schedule
from conformance.names.instance import Instance, element, layout, number, require, shape, split

_EPILOGUE = (
    "arch opclass tile cluster epilogue_tile accumulator compute "
    "source layout_source align_source output layout_output align_output schedule"
)
_MAINLOOP = "a layout_a align_a b layout_b align_b accumulator tile cluster stages schedule"
_EPILOGUE_BUILDER = "epilogue::collective::CollectiveBuilder"
_NO_SPARSE = "we have no sparse kernels for Blackwell"
_NO_SCHEDULE = "we have no such kernel schedule for these operands"


def gemm(instance: Instance, template: str) -> Kernel:
    frame = instance.arguments(template, "problem mainloop epilogue scheduler")
    epilogue = instance.arguments(_EPILOGUE_BUILDER, f"{_EPILOGUE} fusion")
    mainloop = instance.arguments("gemm::collective::CollectiveBuilder", f"arch opclass {_MAINLOOP}")
    require("Sparse" not in mainloop["opclass"] or mainloop["arch"] == "arch::Sm90", _NO_SPARSE)
    require("Reordered" not in instance.cpp, "we have no mixed-input kernels with shuffled weights")
    require(frame["scheduler"] in ("void", "gemm::StreamKScheduler"), "we have no such tile scheduler")
    fields = _shared_fields(mainloop, epilogue)
    kind, own = _kind_of(instance, mainloop, epilogue)
    fields |= own | {
        "layouts": [layout(_first(each)) for each in (mainloop["layout_a"], mainloop["layout_b"])]
        + [layout(epilogue["layout_output"])],
        "alignment": (int(mainloop["align_a"]), int(mainloop["align_b"]), int(epilogue["align_output"])),
        "source": "void" if epilogue["source"] == "void" else element(epilogue["source"]),
        "schedule": _schedule(kind, fields["arch"], mainloop["schedule"]),
        "epilogue": epilogue_schedule(epilogue["schedule"]),
        "stream_k": frame["scheduler"] != "void",
    }
    if "Sparse" in mainloop["opclass"] or (kind is BlockwiseGemm and fields["arch"] == 120):
        # These builders only check that TMA can load A and B. Every alignment that passes gives one type.
        a_bits = 256 if "Sparse" in mainloop["opclass"] else 128
        fields["alignment"] = (a_bits // fields["a"].bits, 128 // fields["b"].bits, fields["alignment"][2])
    is_grouped = "GroupProblemShape" in frame["problem"]
    if is_grouped or "Sparse" in mainloop["opclass"]:
        require(kind is not MixedInputGemm, "our groups and sparse kernels have operands of one width")
        require("output_scales" not in fields, "our groups write no scales for D")
        wrapper = GroupedGemm(**fields) if is_grouped else SparseGemm(**fields)
        assert isinstance(wrapper.gemm, CollectiveGemm)
        _check_epilogue(epilogue, wrapper.gemm, is_grouped)
        return wrapper
    kernel = kind(**fields)
    _check_epilogue(epilogue, kernel)
    return kernel


def convolution(instance: Instance, template: str) -> CollectiveConv:
    frame = instance.arguments(template, "problem mainloop epilogue scheduler")
    epilogue = instance.arguments(_EPILOGUE_BUILDER, _EPILOGUE)
    mainloop = instance.arguments("conv::collective::CollectiveBuilder", f"arch opclass operator {_MAINLOOP}")
    require(mainloop["arch"] == "arch::Sm90", "we have no convolutions for Blackwell")
    require(frame["scheduler"] == "void", "we have no such tile scheduler")
    require(mainloop["schedule"] == "conv::KernelImplicitTmaWarpSpecializedSm90", _NO_SCHEDULE)
    require(epilogue["source"] == epilogue["output"], "in our convolutions C has D's type")
    kind = CollectiveConv3d if "NDHWC" in mainloop["layout_a"] else CollectiveConv2d
    operator = mainloop["operator"].rpartition("::k")[2].lower()
    kernel = kind(**_shared_fields(mainloop, epilogue), operator=operator)  # type: ignore[arg-type]
    require(epilogue["schedule"] == _epilogue_tag(kernel.gemm), "our wgrad has no TMA epilogue")
    return kernel


def _first(text: str) -> str:
    """An operand with scales is a tuple that starts with its own type or layout."""
    return split(text)[1][0] if text.startswith("tuple<") else text


def _shared_fields(mainloop: dict[str, str], epilogue: dict[str, str]) -> Fields:
    require(mainloop["arch"] != "arch::Sm103", "we have no kernels for SM103")
    require("Simt" not in mainloop["opclass"], "we have no SIMT kernels of the 3.x API")
    require("int" not in mainloop["cluster"], "we have no clusters whose shape is chosen at run time")
    require(epilogue["epilogue_tile"].endswith("EpilogueTileAuto"), "we leave the epilogue's tile to CUTLASS")
    return {
        "arch": number(mainloop["arch"]),
        **{role: element(_first(mainloop[role])) for role in ("a", "b", "accumulator")},
        **{role: element(epilogue[role]) for role in ("output", "compute")},
        "tile": shape(mainloop["tile"]),
        "cluster": shape(mainloop["cluster"]),
        "stages": "auto" if "StageCountAutoCarveout" in mainloop["stages"] else number(mainloop["stages"]),
    }


def _kind_of(
    instance: Instance, mainloop: dict[str, str], epilogue: dict[str, str]
) -> tuple[type[CollectiveGemm], Fields]:
    """The family of the plain GEMM, and the fields that only it has."""
    fusion, scaling = split(epilogue["fusion"])
    if "BlockScaled" in mainloop["opclass"]:
        scale = element(split(mainloop["a"])[1][1])
        own: Fields = {"scales": (scale, 16 if "Nvf4" in mainloop["schedule"] else 32)}
        if fusion.endswith("LinCombBlockScaleFactor"):
            own["output_scales"] = (element(scaling[3]), int(scaling[0]), layout(scaling[4]))
        return BlockScaledGemm, own
    require(fusion.endswith("::LinearCombination"), "we have no such fusion")
    for template, arguments in instance.templates.items():
        if template.endswith("BlockwiseScaleConfig"):
            require(len(arguments) == 3, f"it gives {template} other arguments than we know")
            return BlockwiseGemm, {"granularity": tuple(map(int, arguments))}
    a, b = (element(_first(mainloop[role])) for role in "ab")
    if a.bits == b.bits or mainloop["arch"] != "arch::Sm90":
        return CollectiveGemm, {}
    scales = split(mainloop["a" if a.bits < b.bits else "b"])[1][1:]
    require("Array" not in str(scales), "we have no mixed-input kernels with packed tables of scales")
    return MixedInputGemm, {"scale": element(scales[0]) if scales else None, "zeros": len(scales) == 2}


def _schedule(kind: type[CollectiveGemm], arch: int, text: str) -> Schedule:
    # A group's tags are the plain ones with another word, and Hopper's blockwise ones have two names.
    tag = re.sub(r"FP8Blockwise$", "FP8BlockScaledAccum", text.removeprefix("gemm::").replace("PtrArray", ""))
    found = [schedule for schedule, ours in kind.schedule_tags.get(arch, {}).items() if ours == tag]
    require(found, _NO_SCHEDULE)
    return found[0]


def epilogue_schedule(tag: str) -> EpilogueSchedule:
    """From its C++ type, or its name in `cutlass_library`."""
    require(
        re.search("Auto|NoSmem|Tma", tag) and "FastF32" not in tag,
        "we have no such epilogue schedule for these operands",
    )
    if "Auto" in tag:
        return EpilogueSchedule.AUTO
    return EpilogueSchedule.NO_SMEM if "NoSmem" in tag else EpilogueSchedule.TMA


def _epilogue_tag(gemm: CollectiveGemm, is_grouped: bool = False) -> str:
    """The one that our template passes to the builder."""
    schedule, start = gemm.expected_schedule, "epilogue::" + "PtrArray" * is_grouped
    sms = "" if gemm.arch != 100 else "2Sm" if schedule.has("2sm") else "1Sm"
    if gemm.epilogue is EpilogueSchedule.AUTO:
        return "epilogue::collective::EpilogueScheduleAuto"
    if gemm.epilogue is EpilogueSchedule.NO_SMEM:
        return f"{start}NoSmemWarpSpecialized{sms}"
    is_pingpong = is_grouped and schedule.has("pingpong")
    ending = "Cooperative" if schedule.has("cooperative") else "Pingpong" if is_pingpong else sms
    return f"{start}TmaWarpSpecialized{ending}"


def _check_epilogue(epilogue: dict[str, str], gemm: CollectiveGemm, is_grouped: bool = False) -> None:
    """What follows from other fields in our descriptions, and the profiler may have chosen otherwise."""
    require(
        epilogue["schedule"] == _epilogue_tag(gemm, is_grouped), "we pair its mainloop with another epilogue"
    )
    if gemm.source_type:
        require(epilogue["layout_source"] == epilogue["layout_output"], "our C has D's layout")
        require(
            int(epilogue["align_source"]) == gemm.source_alignment,
            "our accesses to C are as many bytes wide as those to D",
        )
