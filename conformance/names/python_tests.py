"""The few names of CUTLASS's Python tests that are not also ours."""

import re

from conformance.kernels.kernel import Kernel
from conformance.testgen.registry import parse_kernel


def is_python_test(name: str) -> bool:
    """A test that leaves `cc` out has `SMNone`. Parallel split-K in one slice is no split-K."""
    is_gemm = re.match(r"(?i)(.*::)?(test_)?SM(None_Device_Gemm_|\d+_Device_Gemm_\w+_void[nt]_)", name)
    return bool(is_gemm or re.match(r"(?i)(.*::)?(test_)?SM\d+_Device_Conv2d_\w+_parallel1_", name))


def nearest_to_python_test(name: str) -> Kernel:
    """Such a GEMM's name has C's type where ours has D's, so D's is a guess."""
    ours = re.sub(r"^(.*::)?(test_)?", "", name.lower()).replace("smnone", "sm90")
    ours = ours.replace("_parallel1_", "_serial1_")
    ours = re.sub(r"(_gemm_([a-z0-9]+)[nt]_[a-z0-9]+_)void(.*)", r"\1\2\3_c_void", ours)
    # Four elements at a time suggest a D of f32 beside a C of f16.
    ours = (
        re.sub(r"_f16([nt]_tensorop_f32_\w+_align8-8-4.*)", r"_f32\1_c_f16", ours) if "sm90" in ours else ours
    )
    return parse_kernel(ours)
