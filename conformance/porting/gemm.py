"""What CUTLASS's GEMM tests import from their `utils`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from conformance import layouts as our_layouts
from conformance.arch import SHARED_BYTES
from conformance.errors import UsageError
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.nearest import Fields
from conformance.kernels.schedules import DENSE_TAGS
from conformance.names.collective import epilogue_schedule as epilogue_of_tag
from conformance.porting.methods import add_methods, is_cutlass_enum, spelled
from conformance.running.environment import find_gpu

_HOPPER = 90
_LAYOUT_LETTERS = {"rowmajor": "t", "columnmajor": "n"}


class Layout:
    """T is row-major and N column-major."""

    N, T = our_layouts.Layout


class LayoutCombination:
    """The layouts of A, B and C."""

    NNN, NNT, NTN, NTT, TNN, TNT, TTN, TTT = our_layouts.ALL_LAYOUTS


@cache
def device_cc() -> int:
    """The GPU's compute capability. With no GPU it is 90, so that files up to Hopper's are not skipped."""
    try:
        return find_gpu().capability
    except UsageError:
        return _HOPPER


def add_test_gemm(
    cls: type,
    cc: int | None = None,
    element: Any = None,
    *,
    layouts: Any,
    alignments: Sequence[int],
    threadblock_shape: Sequence[int],
    element_output: Any = None,
    element_accumulator: Any = None,
    cluster_shape: Sequence[int] | None = (1, 1, 1),
    warp_count: Sequence[int] | None = None,
    stages: int | None = None,
    opclass: Any = "tensorop",
    swizzle: Any = None,
    kernel_schedule: Any = None,
    epilogue_schedule: Any = None,
    compilation_modes: Sequence[str] = ("nvcc", "nvrtc"),
    element_A: Any = None,
    element_B: Any = None,
    element_C: Any = None,
) -> None:
    """Gives `cls` a test method for each compiler."""
    elements = {
        "a": element_A,
        "b": element_B,
        "output": element_output,
        "accumulator": element_accumulator,
    }
    if isinstance(layouts, tuple | list):
        layouts = [_LAYOUT_LETTERS.get(str(spelled(each)), each) for each in layouts]
    given: Fields = {role: spelled(value or element) for role, value in elements.items()} | {
        "layouts": layouts,
        "alignment": alignments,
        "tile": threadblock_shape,
        "cluster": tuple(cluster_shape or (1, 1, 1)),
        "warps": warp_count,
        "stages": stages,
        "opclass": spelled(opclass or "tensorop"),
        "swizzle": _swizzle(swizzle),
        "schedule": kernel_schedule,
        "epilogue": epilogue_schedule,
        "source": spelled(element_C),
    }
    add_methods(cls, _kernel(cc, **given) if cc else _kernel_for_this_gpu(given), compilation_modes)


def _kernel_for_this_gpu(given: Fields) -> GemmKernel:
    """CUTLASS leaves `cc` out in its files for Hopper, and those must load on any GPU."""
    own = max(arch for arch in SHARED_BYTES if arch <= device_cc())
    if own == 89 and not str(given["a"]).startswith("e"):
        own = 80
    if given["warps"] and _is_3x(own, given["opclass"], given["accumulator"]):
        return _kernel(80, **given)
    with suppress(UsageError):
        return _kernel(own, **given)
    return _kernel(80 if given["warps"] else _HOPPER, **given)


def _is_3x(arch: int, opclass: str, accumulator: str) -> bool:
    return CollectiveGemm.reads_name(f"SM{arch}_Gemm_{opclass}_{accumulator}_")


def _kernel(arch: int, *, opclass: str, swizzle: Any, stages: int | None, **given: Any) -> GemmKernel:
    stream_k, warps, source = swizzle == "streamk", given.pop("warps"), given.pop("source")
    schedule, epilogue = given.pop("schedule"), given.pop("epilogue")
    if _is_3x(arch, opclass, given["accumulator"]):
        if warps or (swizzle and not stream_k):
            raise UsageError("a 3.x kernel has no choice of warp_count, and no swizzle but 'streamk'.")
        return CollectiveGemm(
            **given,
            arch=arch,
            stages=stages or "auto",
            stream_k=stream_k,
            source=source,
            schedule=_schedule(arch, schedule),
            epilogue=epilogue_of_tag(epilogue.name) if is_cutlass_enum(epilogue) else epilogue or "auto",  # type: ignore[arg-type]
        )
    has_schedule = any(each and spelled(each) != "scheduleauto" for each in (schedule, epilogue))
    if has_schedule or given.pop("cluster") != (1, 1, 1) or source not in (None, given["output"]):
        raise UsageError("a 2.x kernel has no schedules and no clusters, and its C has D's type.")
    return Gemm(
        **given,
        arch=arch,
        opclass=opclass,  # type: ignore[arg-type]
        warps=warps,
        swizzle=1 if stream_k else swizzle or 1,
        stages=stages or (3 if arch >= 80 and opclass != "simt" else 2),
        stream_k=stream_k,
    )


def _swizzle(given: Any) -> Any:
    """A width, "streamk" or None."""
    if not (isinstance(given, str) or is_cutlass_enum(given)):
        return given
    word = re.sub("[_-]", "", str(spelled(given)))
    if word == "streamk":
        return word
    if width := re.fullmatch("identity([1248])", word):
        return int(width[1])
    raise UsageError(f"swizzle takes 1, 2, 4, 8 or 'streamk', not {given!r}.")


def _schedule(arch: int, given: Any) -> Any:
    """A member of cutlass_library's KernelScheduleType is known by its C++ type."""
    if not is_cutlass_enum(given):
        return given or "auto"
    tag = import_module("cutlass_library").KernelScheduleTag.get(given)
    for schedule, ours in DENSE_TAGS.get(arch, {}).items():
        if tag == f"cutlass::gemm::{ours}":
            return schedule
    raise UsageError(f"a plain GEMM for SM{arch} has no kernel schedule {given}.")
