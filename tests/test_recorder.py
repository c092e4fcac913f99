"""Host code runs unedited on stand-ins for the CUDA runtime. What it asks is done, or refused."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Barrier

import numpy as np
import pytest

from conformance.execution.plan import Im2colMap, Job
from conformance.execution.ptx.executor import CpuExecutor
from conformance.execution.recorder import Recorder
from conformance.execution.shim import interface
from conformance.kernels.entry_points import EntryPoint
from conformance.reference.comparison import judge
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.verdict import CannotRun, Failure
from tests.support import CHECKOUT, needs_gpu
from tests.toy_family import Toy, ToyFamily, ToyProblem

IM2COL = """
  cuuint64_t const extents[] = {16, 5, 4, 1}, strides[] = {16, 80, 320};
  int const lower[] = {-1, -2}, upper[] = {0, -1};
  cuuint32_t const steps[] = {1, 2, 1, 1};
  CUtensorMap map;
  void* encode;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeIm2col", &encode, 12000, cudaEnableDefault, nullptr);
  ((decltype(&cuTensorMapEncodeIm2col))encode)(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 4,
      harness->allocate("image", 320), extents, strides, lower, upper, 16, 8, steps,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  cudaMemcpy(harness->allocate("descriptor", sizeof map), &map, sizeof map, cudaMemcpyDefault);
  LAUNCH(0)"""
ALLOW = "cudaFuncSetAttribute(add_rows<kThreads>, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000)"
WITH_ATTRIBUTE = """
  cudaLaunchAttribute attribute{%s};
  cudaLaunchConfig_t const config{8, kThreads, 0, nullptr, &attribute, 1};
  cudaLaunchKernelEx(&config, add_rows<kThreads>, count, rows, weights, length, d)"""

RIGHT = {
    "plain": "LAUNCH(0)",
    "allowed_shared_memory": f"{ALLOW}; LAUNCH(50000)",
    "overlapping_launch": WITH_ATTRIBUTE % "cudaLaunchAttributeProgrammaticStreamSerialization",
    "host_memory_reused": "on_the_host.assign(count, 0); LAUNCH(0)",
    "fill_of_words": "cuMemsetD32Async(CUdeviceptr(weights), 2, 1, 0);"
    "cuMemsetD16Async(CUdeviceptr(weights + 1), 3, 1, 0); LAUNCH(0)",
    "copy_by_address": "cudaMemset(d, 7, 4);"
    'cudaMemcpy(d, harness->buffer("C"), 4, cudaMemcpyDefault); LAUNCH(0)',
    "two_allocations": "void* more; cudaMalloc(&more, 64); cudaMemset(more, 0, 64); LAUNCH(0)",
}
WRONG = {
    "unknown_call": (
        "cudaGraph_t graph; cudaGraphCreate(&graph, 0)",
        "compile: the host code calls cudaGraphCreate",
    ),
    "result_read_back": (
        "LAUNCH(0); int sum; cudaMemcpy(&sum, d, 4, cudaMemcpyDeviceToHost)",
        "vacuous: .*to the host",
    ),
    "unknown_driver_call": (
        'void* f; cudaGetDriverEntryPointByVersion("cuStreamCreate", &f, 12000, 0, nullptr); LAUNCH(0)',
        "vacuous: the host code uses cuStreamCreate, which the recorder",
    ),
    "cooperative_launch": (
        WITH_ATTRIBUTE % "cudaLaunchAttributeCooperative",
        "vacuous: .*cudaLaunchAttributeID 2",
    ),
    "another_kernel": (
        "add_rows<7><<<1, 7>>>(count, rows, weights, length, d)",
        "name: .*none of the template's",
    ),
    "unasked_shared_memory": (
        "LAUNCH(50000)",
        "fault: .*50,000 bytes of shared memory, where CUDA allows 49,152",
    ),
    "fill_past_the_end": ("cudaMemset(weights, 0, 4 * count + 1); LAUNCH(0)", "out_of_bounds: "),
    "copy_past_the_end": (
        "cudaMemcpy(weights, d, 4 * count + 1, cudaMemcpyDeviceToDevice); LAUNCH(0)",
        "out_of_bounds: ",
    ),
    "fill_after_the_launch": ("LAUNCH(0); cudaMemset(d, 0, 4)", "mismatch: 1 of 20"),
    "no_launch": ("", "vacuous: .*launched no kernel"),
    "unknown_argument": (
        'harness->integer("width")',
        "vacuous: .*argument width, and the trial has only rows",
    ),
}
OTHERS = {
    "im2col": IM2COL,
    "attribute": "int most; cudaDeviceGetAttribute(&most, cudaDevAttrTextureAlignment, 0); LAUNCH(most)",
}
CODE = RIGHT | {label: code for label, (code, _) in WRONG.items()} | OTHERS


@dataclass(frozen=True, kw_only=True)
class Probe(Toy):
    template = CHECKOUT / "tests" / "probes" / "kernel.cu.j2"

    code: str


# Each has its own number of threads, and so a __global__ function of its own.
PROBES = {
    label: Probe(arch=80, threads=32 + place, code=code) for place, (label, code) in enumerate(CODE.items())
}


class Bench:
    def __init__(self, run_on):
        self.environment = Environment(Settings(run_on=run_on), "run", report=lambda line: None)
        self.environment.builder.build(unit for label in PROBES for unit in self._units(label))
        self.executor = CpuExecutor()
        if run_on == "gpu":
            from conformance.execution.gpu import GpuExecutor

            self.executor = GpuExecutor()

    def _units(self, label):
        return self.environment.units(Case(PROBES[label], "nvrtc"))

    def job(self, label, seed=0):
        kernel, (binary, shim) = PROBES[label], map(self.environment.builder.get, self._units(label))
        trial = ToyFamily().trial(kernel, ToyProblem("", 3 + seed % 4, 20), np.random.default_rng(seed))
        job = Job(binary.files | shim.files, kernel.symbol, trial.arguments, trial.buffers, 2, None, 60)
        return replace(job, entry_points=binary.entry_points), trial

    def run(self, label):
        job, trial = self.job(label)
        return judge(trial.outputs, self.executor.run(job))


@pytest.fixture(scope="module")
def bench(run_on):
    return Bench(run_on)


@pytest.mark.slow
@pytest.mark.parametrize("label", RIGHT)
def test_host_code_that_is_right_gives_the_right_result(bench, label):
    assert bench.run(label)


@pytest.mark.slow
@pytest.mark.parametrize("label", WRONG)
def test_host_code_that_is_wrong_or_cannot_be_recorded_fails_with_the_cause(bench, label):
    with pytest.raises(Failure, match=WRONG[label][1]):
        bench.run(label)


@pytest.mark.slow
def test_only_a_gpu_answers_any_attribute(bench):
    if bench.executor.device.is_gpu:
        assert bench.executor.attribute(14) == 512
        assert bench.run("attribute")
    else:
        with pytest.raises(CannotRun, match="cudaDeviceAttr 14"):
            bench.run("attribute")


@pytest.mark.slow
def test_parameters_of_other_sizes_than_the_kernel_s_are_never_passed(bench):
    job, _ = bench.job("plain")
    main = job.entry_points["main"]
    assert main.parameter_bytes == (2, 8, 8, 4, 8)
    with pytest.raises(Failure, match=r"fault: .*the kernel takes \[2, 8, 8, 8, 4\]"):
        bench.executor.run(replace(job, entry_points={"main": EntryPoint(main.name, (2, 8, 8, 8, 4))}))


@pytest.mark.slow
def test_an_im2col_descriptor_reaches_the_executor_whole(bench):
    class Noting(CpuExecutor):
        def encode(self, tensor_map):
            noted.append(replace(tensor_map, address=0))
            return bytes(range(128))

    noted = []
    first, _ = Noting().run(bench.job("im2col")[0])
    assert noted == [
        Im2colMap(0, (16, 5, 4, 1), (16, 80, 320), (1, 2, 1, 1), 0, 0, 0, 2, 0, (-1, -2), (0, -1), 16, 8)
    ]
    assert first["descriptor"].tobytes() == bytes(range(128))


@pytest.mark.slow
@needs_gpu
@pytest.mark.parametrize("run_on", ["gpu"], indirect=True)
def test_an_im2col_descriptor_is_the_one_that_the_driver_s_own_bindings_make_on_a_gpu(bench, monkeypatch):
    from cuda.bindings import driver

    if bench.executor.device.capability < 90:
        pytest.skip("needs a GPU with TMA")
    encode, addresses = bench.executor.encode, []
    monkeypatch.setattr(
        bench.executor, "encode", lambda given: addresses.append(given.address) or encode(given)
    )
    ours = bench.executor.run(bench.job("im2col")[0])[0]["descriptor"].tobytes()
    status, theirs = driver.cuTensorMapEncodeIm2col(
        driver.CUtensorMapDataType(0),
        4,
        addresses[0],
        [*map(driver.cuuint64_t, (16, 5, 4, 1))],
        [*map(driver.cuuint64_t, (16, 80, 320))],
        [-1, -2],
        [0, -1],
        16,
        8,
        [*map(driver.cuuint32_t, (1, 2, 1, 1))],
        driver.CUtensorMapInterleave(0),
        driver.CUtensorMapSwizzle(0),
        driver.CUtensorMapL2promotion(2),
        driver.CUtensorMapFloatOOBfill(0),
    )
    assert (status, ctypes.string_at(theirs.getPtr(), 64)) == (0, ours[:64])


@pytest.mark.slow
@pytest.mark.parametrize("run_on", ["cpu"], indirect=True)
def test_threads_that_are_inside_one_plan_at_once_each_get_their_own_steps(bench):
    together = Barrier(4, timeout=60)

    class Waiting(CpuExecutor):
        def place(self, buffer):
            # The plan's cudaMalloc, between its reading of the sizes and its launch.
            if buffer.is_workspace:
                together.wait()
            return super().place(buffer)

    jobs = [bench.job("plain", seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda each: judge(each[1].outputs, Waiting().run(each[0])), jobs))


def test_the_recorder_answers_every_member_of_the_interface():
    header = (CHECKOUT / "conformance" / "kernels" / "templates" / "harness.cuh").read_text()
    assert len(interface()) == header.count("(*")
    assert {call.name for call in interface()} == {
        name for name in vars(Recorder) if not name.startswith("_")
    }
