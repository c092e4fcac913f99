"""For test files in the style of CUTLASS's own Python tests."""

import uuid
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import closing
from enum import Enum
from typing import Any
from unittest import SkipTest

from conformance.errors import UsageError, unknown
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.gemm_base import GemmKernel
from conformance.layouts import ALL_LAYOUTS
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment, find_gpu
from conformance.running.options import read_settings
from conformance.testgen.cases import Case
from conformance.verdict import CannotRun, NotOffered

__all__ = ["LayoutCombination", "add_test_gemm", "device_cc"]


class LayoutCombination:
    """The layouts of A, B and C. T is row-major and N column-major."""

    NNN, NNT, NTN, NTT, TNN, TNT, TTN, TTT = ALL_LAYOUTS


def device_cc() -> int:
    """The GPU's compute capability. With no GPU it is 90, so that files up to Hopper's are not skipped."""
    try:
        return find_gpu().capability
    except UsageError:
        return 90


def add_test_gemm(
    *,
    cls: type,
    cc: int,
    element: Any,
    layouts: Any,
    alignments: Sequence[int],
    threadblock_shape: Sequence[int],
    element_output: Any = None,
    element_accumulator: Any = None,
    cluster_shape: Sequence[int] = (1, 1, 1),
    warp_count: Sequence[int] | None = None,
    stages: int | None = None,
    opclass: Any = "tensorop",
    swizzle: int | str | None = None,
    kernel_schedule: Any = None,
    epilogue_schedule: Any = None,
    compilation_modes: Sequence[str] = ("nvcc", "nvrtc"),
    element_A: Any = None,
    element_B: Any = None,
    element_C: Any = None,
) -> None:
    """Gives `cls` a test method for each compiler."""
    stream_k = isinstance(swizzle, str)
    if stream_k and str(swizzle).lower().replace("_", "").replace("-", "") != "streamk":
        raise UsageError(f"swizzle takes 1, 2, 4, 8 or 'streamk', not {swizzle!r}.")
    elements = {
        "a": element_A or element,
        "b": element_B or element,
        "output": element_output or element,
        "accumulator": element_accumulator or element,
    }
    fields: dict[str, Any] = {role: _spelled(value) for role, value in elements.items()}
    fields |= {"arch": cc, "layouts": layouts, "alignment": alignments, "tile": threadblock_shape}
    of_3x = {"schedule": kernel_schedule, "epilogue": epilogue_schedule}
    kernel: GemmKernel
    if CollectiveGemm.reads_name(f"SM{cc}_Gemm_{_spelled(opclass)}_{fields['accumulator']}_"):
        if warp_count or (swizzle and not stream_k):
            raise UsageError("a 3.x kernel has no choice of warp_count, and no swizzle but 'streamk'.")
        fields |= {name: value for name, value in (of_3x | {"source": _spelled(element_C)}).items() if value}
        fields["cluster"] = cluster_shape
        kernel = CollectiveGemm(**fields, stages=stages or "auto", stream_k=stream_k)
    else:
        if (
            any(of_3x.values())
            or tuple(cluster_shape) != (1, 1, 1)
            or _spelled(element_C) not in (None, fields["output"])
        ):
            raise UsageError("a 2.x kernel has no schedules and no clusters, and its C has D's type.")
        fields |= {
            "opclass": _spelled(opclass),
            "warps": warp_count,
            "swizzle": 1 if stream_k else swizzle or 1,
        }
        kernel = Gemm(
            **fields,
            stages=stages or (3 if cc >= 80 and fields["opclass"] != "simt" else 2),
            stream_k=stream_k,
        )
    if not compilation_modes:
        raise UsageError("compilation_modes is empty, so this would test nothing.")
    for mode in [compilation_modes] if isinstance(compilation_modes, str) else compilation_modes:
        if mode.lower() not in kernel.compilers:
            raise unknown("compilation mode", mode, kernel.compilers)
        case = Case(kernel, mode.lower())
        setattr(cls, case.name, _test_method(case))


def _spelled(value: Any) -> str | None:
    """Members of cutlass_library's DataType and OpcodeClass have our spellings as their names."""
    return None if value is None else str(value.name if type(value).__base__ is Enum else value).lower()


def _test_method(case: Case) -> Callable[[Any], None]:
    def test(self: Any) -> None:
        """Runs only without the plugin, which puts an ordinary case in its place."""
        with closing(Environment(read_settings(Namespace()), uuid.uuid4().hex)) as environment:
            environment.check()
            try:
                CaseRun(case, environment).run()
            except CannotRun as need:
                raise SkipTest(f"compiled, not run: needs {need}") from None
            except NotOffered as cause:
                raise SkipTest(f"not built: {cause}") from None

    vars(test)["conformance_case"] = case
    return test
