"""Hopper and Blackwell as far as they go with no GPU: the builds, the runs and the launch plans."""

from contextlib import closing
from dataclasses import replace
from math import prod
from types import SimpleNamespace

import numpy as np
import pytest

from conformance.arch import Target
from conformance.execution.device import Device
from conformance.execution.plan import Job
from conformance.execution.ptx.executor import CpuExecutor
from conformance.reporting.summary import summarise
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case, parse_cases
from conformance.testgen.family import BuildFacts
from conformance.testgen.registry import family_of
from conformance.verdict import CannotRun
from tests.kernels import HOPPER, NVFP4, prepare
from tests.planted import edited_headers
from tests.support import HAS_CORES, SMALL, conformance, read_junit

H100 = Device("H100", 132, 90, 232448)
# By CUtensorMapDataType. 13 is packed FP4; 14 and 15 are FP4 and FP6 that TMA unpacks.
TMA_BITS = {0: 8, 1: 16, 6: 16, 7: 32, 9: 16, 13: 4, 14: 4, 15: 6}


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smoke")
    options = ["--level=smoke", "--run-on=cpu", "--junitxml=junit.xml"]
    chosen = "(SM90 or SM100 or SM120) and (Device_Gemm or Blockwise or BlockScaled)"
    if not HAS_CORES:
        # NVRTC takes a minute for each of Hopper's kernels, so it gets the one that other tests need too.
        chosen += " and not (SM90 and nvrtc and not pingpong)"
    finished = conformance("run", "-k", chosen, *options, cwd=folder)
    assert finished.returncode == 0, finished.stdout
    results = {parse_cases(name)[0]: result for name, result in read_junit(folder / "junit.xml").items()}
    built = {case: result for case, result in results.items() if "not_built" not in result.properties}
    return SimpleNamespace(results=results, built=built, output=finished.stdout)


@pytest.mark.slow
def test_the_smoke_level_passes_on_the_cpu_and_says_what_that_is_worth(smoke):
    assert {(case.kernel.arch, case.compiler) for case in smoke.built} == {
        (90, "nvcc"),
        (90, "nvrtc"),
        (100, "nvcc"),
        (120, "nvcc"),
    }
    assert {case.kernel.arch for case in smoke.built if "BlockScaledGemm" in case.name} == {100, 120}
    for case, result in smoke.built.items():
        properties = result.properties
        assert (result.outcome, properties["ran_on"]) == ("passed", "cpu")
        assert properties["target"] == f"sm_{case.kernel.arch}a"
        assert int(properties["problems"]) >= 20
        assert int(properties["registers"]) > 0
    assert "never against the hardware" in smoke.output


@pytest.mark.slow
def test_no_assertion_is_left_to_serialise_the_tensor_cores(smoke):
    environment = Environment(Settings(run_on="none"), "run")
    for case in smoke.built:
        assert (
            "__assertfail"
            not in environment.builder.get(environment.units(case)[0]).files[".ptx"].read_text()
        )


@pytest.mark.slow
def test_what_cutlass_keeps_from_nvrtc_is_skipped_and_not_called_compiled(smoke):
    others = {case: result for case, result in smoke.results.items() if case not in smoke.built}
    assert {(case.kernel.arch, case.compiler, r.outcome) for case, r in others.items()} == {
        (100, "nvrtc", "skipped"),
        (120, "nvrtc", "skipped"),
    }
    assert "compiled and did not run" not in smoke.output
    assert "not built: CUTLASS 4.2.0 leaves out sm120_blockscaled_mma_builder.inl under nvrtc" in smoke.output


def test_the_headers_and_not_their_version_say_what_nvrtc_is_offered(tmp_path):
    guard = ("gemm/collective/collective_builder.hpp", r"#if !defined\(__CUDACC_RTC__\)", "#if 1")
    environment = Environment(Settings(cutlass=edited_headers(tmp_path, guard)), "run")
    assert environment.obstacle(Case(NVFP4, "nvrtc")) is None
    assert Environment(Settings(), "run").obstacle(Case(NVFP4, "nvrtc"))


def test_a_toolkit_that_is_too_old_for_a_kernel_is_no_compile_failure():
    environment = Environment(Settings(run_on="none"), "run")
    vars(environment.tools.toolkit)["capabilities"] = [50, 80, 90]
    assert "does not know sm_100a" in environment.obstacle(Case(NVFP4, "nvcc"))


@pytest.mark.slow
def test_junit_records_what_auto_became(smoke):
    recorded = {
        tuple(result.properties[name] for name in ("schedule", "epilogue_schedule", "stages"))
        for case, result in smoke.built.items()
        if case.kernel.schedule == "auto"
    }
    assert recorded == {
        ("warpspecialized_cooperative", "nosmem", "7"),
        ("cpasync_warpspecialized", "nosmem", "14"),
    }


@pytest.mark.parametrize(
    ("kernel", "capability", "asked", "expected"),
    [
        (SMALL, 100, None, "sm_100a"),
        (SMALL, 75, None, "sm_80"),
        (HOPPER, 100, None, "sm_90a"),
        (HOPPER, 90, "90", "sm_90a"),
        (NVFP4, 90, "90a", "sm_100a"),
        (NVFP4, 103, None, "sm_103a"),
        (NVFP4, 100, "100f", "sm_100f"),
        (NVFP4, 120, None, "sm_100a"),
    ],
    ids=lambda value: getattr(value, "arch", value),
)
def test_a_kernel_is_built_for_a_target_that_has_its_instructions(kernel, capability, asked, expected):
    environment = Environment(Settings(target=asked and Target.parse(asked)), "run")
    environment.device = Device("some", 100, capability)
    assert str(environment.units(Case(kernel, "nvcc"))[0].target) == expected


def _on_a_b200(smoke, **settings):
    environment = Environment(Settings(**settings), "run")
    environment.device = Device("B200", 148, 100, 232448)
    return environment, CaseRun(next(case for case in smoke.built if case.kernel.arch == 90), environment)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"run_on": "gpu"}, {"sanitize": "racecheck"}])
def test_a_later_gpu_does_not_run_hopper_s_kernels(smoke, settings):
    with pytest.raises(CannotRun, match=r"an SM90 GPU$"):
        _on_a_b200(smoke, **settings)[1].run()


@pytest.mark.slow
def test_what_the_gpu_cannot_run_goes_to_the_cpu_and_says_so(smoke):
    environment, run = _on_a_b200(smoke, run_on="auto")
    with closing(environment):
        run.run()
    assert [run.properties[name] for name in ("device", "ran_on", "needs")] == ["B200", "cpu", "an SM90 GPU"]
    summary = list(summarise([("passed", run.properties)]))
    assert "1 case went to the CPU, for lack of an SM90 GPU" in summary
    assert not any("Blackwell" in line for line in summary)


class Planner(CpuExecutor):
    """Takes down what the host code asks of a GPU, and runs nothing."""

    device = H100

    def begin(self, job):
        super().begin(job)
        self.maps, self.fills, self.launches, self.buffers = [], [], [], {}

    def place(self, buffer):
        address = super().place(buffer)
        self.buffers[address] = buffer
        return address

    def encode(self, tensor_map):
        self.maps.append(tensor_map)
        return super().encode(tensor_map)

    def write(self, address, content):
        self.fills.append(address)

    def launch(self, launch):
        self.launches.append(launch)


def plans(environment, case):
    binary, shim = map(environment.builder.get, environment.units(case))
    family, planner = family_of(case.kernel), Planner()
    for problem in family.problems(case.kernel, BuildFacts(binary.read_from_binary, H100.multiprocessors)):
        if problem.k and not (problem.may_be_refused or problem.needs_gpu):
            trial = prepare(case.kernel, problem, np.random.default_rng(0))
            files, symbol = binary.files | shim.files, case.kernel.symbol
            job = Job(files, symbol, trial.arguments, trial.buffers, trial.launches, None, 60, trial.refills)
            planner.run(replace(job, entry_points=binary.entry_points))
            if problem.null_c:
                # The epilogue describes C even then, at the address 0.
                planner.maps = [each for each in planner.maps if each.address]
            yield problem, planner


def check_plan(kernel, problem, plan):
    assert len(plan.launches) == problem.launches
    launch = plan.launches[0]
    assert launch.cluster == kernel.cluster
    assert not np.any(np.remainder(launch.grid, launch.cluster))
    if any(
        words in problem.purpose
        for words in ("split-K", "over 4 blocks", "span tiles", "waves", "K in batches")
    ):
        assert len(plan.fills) == problem.launches, "K is not divided, so there are no locks to clear"
    if "on one cluster" in problem.purpose and kernel.arch == 90 and kernel.expected_schedule.has("pingpong"):
        assert prod(launch.grid) == prod(kernel.cluster)
    for tensor_map in plan.maps:
        # The limits that the driver API documents for cuTensorMapEncodeTiled.
        bits = TMA_BITS[tensor_map.data_type]
        alignment = 32 if tensor_map.data_type >= 14 else 16
        assert all(size % alignment == 0 for size in (tensor_map.address, *tensor_map.strides))
        assert max(tensor_map.strides) < 2**40
        # TMA reads and writes all that the descriptor spans, and no more.
        buffer = plan.buffers[tensor_map.address]
        first, *others = tensor_map.extents
        end = first * bits // 8 + sum(
            (count - 1) * step for count, step in zip(others, tensor_map.strides, strict=True)
        )
        assert buffer.describe(end) == f"0 bytes past the end of {buffer.name}"


@pytest.mark.slow
def test_cutlass_accepts_every_problem_and_its_tma_descriptors_span_the_operands(smoke):
    environment, described = Environment(Settings(run_on="none"), "run"), set()
    for case in (case for case in smoke.built if case.compiler == "nvcc"):
        for problem, plan in plans(environment, case):
            check_plan(case.kernel, problem, plan)
            described |= {plan.buffers[tensor_map.address].name for tensor_map in plan.maps}
    assert described == {"A", "B", "C", "D", "SFA", "SFB"}


PINGPONG = replace(HOPPER, tile=(64, 64, 64), schedule="warpspecialized_pingpong", stages=4)
MISBUILT = replace(PINGPONG, stages=3)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    headers = edited_headers(
        folder,
        # The same 64 bytes, spelled so that the workaround for NVRTC cannot reach them.
        ("../cute/arch/copy_sm90_desc.hpp", r"alignas\(64\)", "__attribute__((aligned(64)))"),
        (
            "gemm/collective/builders/sm90_gmma_builder.inl",
            r"(MainloopSm90TmaGmmaWarpSpecialized<PipelineStages, ClusterShape_MNK, )(KernelScheduleType)",
            r"\1cute::conditional_t<PipelineStages == 3, KernelTmaWarpSpecialized, \2>",
        ),
    )
    names = [f"{kernel.name}_nvrtc" for kernel in (PINGPONG, MISBUILT)]
    conformance("run", *names, f"--cutlass={headers}", "--junitxml=junit.xml", cwd=folder)
    return read_junit(folder / "junit.xml")


@pytest.mark.slow
def test_params_that_the_host_and_the_kernel_lay_out_differently_fail_before_any_launch(planted):
    result = planted[f"test_{PINGPONG.name}_nvrtc"]
    assert [result.properties[name] for name in ("failure", "problems", "ran_on")] == ["fault", "0", "none"]
    assert "params_alignment is 128 on the host and 64 in the kernel" in result.text


@pytest.mark.slow
def test_a_builder_that_ignores_the_schedule_fails_the_name(planted):
    result = planted[f"test_{MISBUILT.name}_nvrtc"]
    assert result.properties["failure"] == "name"
    assert "pingpong is 0, not 1" in result.text
