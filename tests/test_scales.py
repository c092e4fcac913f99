"""Our packing, scale layouts and reference, against CUTLASS's own host reference on the same bytes."""

import ctypes
import subprocess
from dataclasses import replace

import jinja2
import numpy as np
import pytest

from conformance.buffers import GUARD_BYTES
from conformance.reference.comparison import judge
from conformance.toolchain.headers import find_cutlass
from conformance.toolchain.toolkit import find_toolkit
from conformance.verdict import Failure
from tests.kernels import BLOCKWISE, NVFP4, prepare, problems_of
from tests.support import CHECKOUT

MXFP8 = replace(NVFP4, a="e4m3", b="e5m2", alignment=(16, 16, 8), scales=("ue8m0", 32), tile=(128, 128, 128))
TO_FP4 = replace(
    NVFP4, output="e2m1", source="bf16", alignment=(32, 32, 32), output_scales=("ue4m3", 16, "t")
)
KERNELS = {
    "nvfp4": NVFP4,
    "mxfp4": replace(NVFP4, scales=("ue8m0", 32), output="f32", alignment=(32, 32, 4), layouts="TNN"),
    "mxfp6": replace(MXFP8, a="e2m3", b="e3m2", alignment=(128, 128, 8), layouts="NNT"),
    "mxfp8": replace(MXFP8, layouts="NTT"),
    "row_scales": TO_FP4,
    "column_scales": replace(TO_FP4, layouts="TNN", output_scales=("ue8m0", 32, "n")),
    "fp8_with_scales": replace(
        MXFP8, output="e4m3", alignment=(16, 16, 16), output_scales=("ue8m0", 32, "t")
    ),
    "blockwise": BLOCKWISE,
    "blockwise_along_k": replace(BLOCKWISE, granularity=(64, 8, 128), scales_along_k=True),
}


@pytest.fixture(scope="module")
def gett(tmp_path_factory):
    folder, include = tmp_path_factory.mktemp("gett"), find_cutlass(None).include
    template = jinja2.Template((CHECKOUT / "tests" / "data" / "gett.cpp.j2").read_text())
    (folder / "gett.cpp").write_text(template.render(kernels=KERNELS.values()))
    includes = (include, include.parent / "tools" / "util" / "include", *find_toolkit(None).include_folders)
    options = [
        "-std=c++17",
        "-O1",
        "-w",
        "-fpermissive",
        "-shared",
        "-fPIC",
        *(f"-I{each}" for each in includes),
    ]
    subprocess.run(["g++", *options, "gett.cpp", "-o", "gett.so"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "gett.so"))


def _trial(kernel, problem):
    return prepare(kernel, problem, np.random.default_rng(0))


def _run(gett, kernel, trial):
    windows = {buffer: buffer.content.copy() for buffer in trial.buffers.values()}
    pointers = {name: windows[buffer].ctypes.data + GUARD_BYTES for name, buffer in trial.buffers.items()}
    given = trial.arguments
    gett[kernel.symbol](
        *(given[name] for name in ("m", "n", "k", "batch")),
        (ctypes.c_long * 8)(*(given[f"{kind}{name}"] for name in "abcd" for kind in ("ld", "stride_"))),
        *(ctypes.c_float(given[name]) for name in ("alpha", "beta")),
        *(ctypes.c_void_p(pointers.get(name)) for name in ("A", "B", "C", "D", "SFA", "SFB", "SFD", "norm")),
    )
    return {buffer.name: buffer.payload_after(content) for buffer, content in windows.items()}


def _problem(kernel, purpose):
    return next(problem for problem in problems_of(kernel) if problem.purpose == purpose)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_cutlass_s_host_reference_passes_every_problem(gett, kernel):
    # It needs plain memory, a K to lay scales out along, a C that it may read, and one alpha and beta.
    unfit = {"far", "k_zero", "null_c", "batch_scalars", "outside_limits"}
    every = [p for p in problems_of(kernel) if not (p.classes & unfit or p.nan_in_c or p.needs_gpu)]
    assert len(every) >= 20
    for problem in every:
        trial = _trial(kernel, problem)
        try:
            judge(trial.outputs, [_run(gett, kernel, trial)])
        except Failure as failure:
            pytest.fail(f"{problem.purpose}: {failure} {failure.details}")


@pytest.mark.parametrize("tensor", ["SFA", "SFB"])
@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_a_scale_from_the_next_place_is_caught(gett, kernel, tensor):
    trial = _trial(kernel, _problem(kernel, "several tiles"))
    buffer = trial.buffers[tensor]
    shifted = replace(buffer, lines=np.roll(buffer.lines, kernel.scaling.element.bits // 8))
    with pytest.raises(Failure, match="differ"):
        judge(trial.outputs, [_run(gett, kernel, replace(trial, buffers=trial.buffers | {tensor: shifted}))])


@pytest.mark.parametrize("kernel", [KERNELS["row_scales"], KERNELS["column_scales"]], ids=["ue4m3", "ue8m0"])
@pytest.mark.parametrize(("name", "cause"), [("SFD", "of SFD differ"), ("D", "of D differ")])
def test_one_wrong_step_in_an_output_with_scales_is_caught(gett, kernel, name, cause):
    trial = _trial(kernel, _problem(kernel, "one whole tile"))
    outputs = _run(gett, kernel, trial)
    outputs[name][0, 0, 0] ^= 1
    with pytest.raises(Failure, match=f"1 of .* {cause}"):
        judge(trial.outputs, [outputs])


def test_d_is_held_to_the_scales_that_the_kernel_chose():
    scales, d = _trial(TO_FP4, _problem(TO_FP4, "one whole tile")).outputs
    chosen = scales.expectation.rounded
    assert np.array_equal(d.revise({"SFD": 2 * chosen}).ideal, d.revise({"SFD": chosen}).ideal / 2)
