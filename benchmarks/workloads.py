"""The kernels that are measured."""

import csv
import runpy
from fnmatch import fnmatchcase
from pathlib import Path

from conformance.kernels.kernel import Kernel
from conformance.testgen.registry import parse_kernel

CHECKOUT = Path(__file__).parents[1]


def _upstream_rows(arch: int) -> list[dict[str, str]]:
    with (CHECKOUT / "tests" / "data" / f"upstream_sm{arch}.csv").open() as file:
        return list(csv.DictReader(file))


def upstream_f16() -> list[Kernel]:
    """The 23 kernels of CUTLASS's own gemm_f16_sm80.py."""
    return [
        parse_kernel(row["name"].removeprefix("test_") + "_streamk" * bool(row["stream_k"]))
        for row in _upstream_rows(80)
        if fnmatchcase(row["name"], "*_Gemm_f16?_f16?_*")
    ]


def upstream_hopper() -> list[Kernel]:
    """The first 16 of CUTLASS's own SM90 tests."""
    return [
        parse_kernel(row["name"].removeprefix("test_") + "_c_void" * bool(row["void_c"]))
        for row in _upstream_rows(90)[:16]
    ]


def ampere_sweep() -> list[Kernel]:
    """The first 200 of the nightly f16 sweep."""
    suite = runpy.run_path(str(CHECKOUT / "suites" / "nightly_sm80.py"))["half_precision"]
    return list(suite.kernels)[:200]
