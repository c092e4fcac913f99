"""Asks nvcc whether our kernel is the very type that the profiler's generator writes."""

import re
import subprocess

from conformance.kernels.source import render
from conformance.toolchain.headers import UTILITIES, find_cutlass
from conformance.toolchain.toolkit import find_toolkit

_VERDICT = "another type: "
_SPARSE_DEVICE = '#include "cutlass/gemm/device/gemm_sparse.h"'


def differing(pairs, folder):
    """The names of the pairs of an instance and a kernel whose types differ."""
    preludes = "".join(dict.fromkeys(render(kernel, "device").prelude for _, kernel in pairs))
    lines = [*dict.fromkeys(re.findall(r'^#include "cut.*', preludes, re.M)), _SPARSE_DEVICE]
    for instance, kernel in pairs:
        theirs = (
            f"{instance.name}_base" if "_base" in instance.cpp else f"Operation_{instance.name}::GemmKernel"
        )
        lines += [
            re.sub("using Reduction = .*", "", render(kernel, "device").body.partition('extern "C"')[0]),
            instance.cpp.partition("// Define named type")[0],
            f'static_assert(std::is_same_v<Kernel, {theirs}>, "{_VERDICT}{instance.name}");\n}}',
        ]
    (folder / "types.cu").write_text("\n".join(lines))
    include = find_cutlass(None).include
    options = ["-std=c++17", "-ptx", "-arch=sm_90a", "-w", "--expt-relaxed-constexpr"]
    command = [find_toolkit(None).nvcc, *options, f"-I{include}", f"-I{include / UTILITIES}", "types.cu"]
    finished = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    errors = re.findall(r"error: (.*)", finished.stderr)
    assert all(_VERDICT in error for error in errors), errors[:5]
    assert errors or finished.returncode == 0, finished.stderr
    return [re.search(rf"{_VERDICT}(\w+)", error)[1] for error in errors]
