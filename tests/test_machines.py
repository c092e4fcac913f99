"""Drivers, GPUs and processors other than ours, through a stand-in for the driver."""

import fcntl
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from conformance.arch import Target
from conformance.execution.device import Device
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.testgen.known_issues.files import shipped_issues
from conformance.verdict import Failure, NotOffered
from tests.kernels import HOPPER, REDUCTION
from tests.support import CHECKOUT, conformance, read_junit

NAME = f"test_{REDUCTION.name}_nvrtc"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """Makes the variables under which a process has such a GPU."""
    folder = tmp_path_factory.mktemp("driver")
    source = CHECKOUT / "tests" / "data" / "stand_in_driver.c"
    build = ["g++", "-xc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", source, "-ldl"]
    subprocess.run([*build, "-o", folder / "libcuda.so.1"], check=True)

    def variables(**settings):
        named = {f"STAND_IN_{name.upper()}": str(value) for name, value in settings.items()}
        return named | {"LD_LIBRARY_PATH": str(folder)}

    return variables


def _run(folder, variables, *options):
    finished = conformance(
        "run",
        NAME,
        "--junitxml=junit.xml",
        "--shrink-time=0",
        "--locate=0",
        *options,
        cwd=folder,
        **variables,
    )
    return finished, read_junit(folder / "junit.xml").get(NAME)


def _assert_refused_at_once(finished, cause):
    assert finished.returncode == 4, finished.stdout
    assert cause in finished.stdout
    assert len(finished.stdout.strip().splitlines()) == 1


@pytest.mark.parametrize("options", [[], ["--run-on=gpu", "-n2"]])
def test_a_driver_older_than_the_toolkit_is_refused_before_any_build(machine, tmp_path, options):
    finished, _ = _run(tmp_path, machine(version=12080), *options)
    _assert_refused_at_once(finished, "supports CUDA up to 12.8, and cannot load what CUDA 13.")


@pytest.mark.parametrize(
    ("settings", "code", "words"),
    [
        ({}, 0, "Stand-in GPU, SM80, 4 multiprocessors, with a driver for CUDA 13.0"),
        ({"version": 12080}, 4, "supports CUDA up to 12.8"),
        ({"compute_mode": 2}, 4, "prohibited mode"),
        ({"compute_mode": 3}, 0, "exclusive mode, so it takes one worker"),
    ],
)
def test_doctor_knows_the_driver_and_the_mode(machine, tmp_path, settings, code, words):
    finished = conformance("doctor", cwd=tmp_path, **machine(**settings))
    assert (finished.returncode, words in finished.stdout) == (code, True), finished.stdout


def test_an_exclusive_gpu_takes_one_process(machine, tmp_path):
    exclusive = machine(compute_mode=3, owner=tmp_path / "owner")
    _assert_refused_at_once(_run(tmp_path, exclusive, "-n2")[0], "takes one process where -n asks for 2")
    for workers in ("0", "auto"):
        finished, result = _run(tmp_path, exclusive, "-n", workers)
        assert result.properties["ran_on"] == "Stand-in GPU", finished.stdout
    assert "1/1 worker" in finished.stdout
    with (tmp_path / "owner").open() as another_process:
        fcntl.flock(another_process, fcntl.LOCK_EX)
        _assert_refused_at_once(_run(tmp_path, exclusive)[0], "another process has it")


def test_a_gpu_with_few_addresses_sets_aside_only_what_does_not_fit(machine, tmp_path):
    roomy, tight = (_run(tmp_path, machine(address_bits=bits))[1].properties for bits in (40, 32))
    # No launch does anything, so every problem that ran is a mismatch.
    assert roomy["failure"] == tight["failure"] == "mismatch"
    assert tight["set_aside"] == f"{roomy['set_aside']}, far (too few addresses on the device)"
    assert 0 < int(roomy["problems"]) - int(tight["problems"]) <= 2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"address_bits": 28}, "an ordinary problem cannot get 0.8 GiB of the GPU's addresses"),
        ({"allocation_status": 2}, "CUDA_ERROR_OUT_OF_MEMORY"),
        ({"launch_status": 214}, "CUDA_ERROR_ECC_UNCORRECTABLE"),
    ],
)
def test_trouble_with_the_gpu_is_a_short_error_and_no_verdict(machine, tmp_path, settings, cause):
    finished, result = _run(tmp_path, machine(**settings))
    assert (finished.returncode, result.outcome, result.properties.get("failure")) == (1, "error", None)
    assert cause in result.text
    assert len(result.text) < 300


def test_an_illegal_instruction_is_still_the_kernel_s_fault(machine, tmp_path):
    assert _run(tmp_path, machine(launch_status=715))[1].properties["failure"] == "fault"


DESCRIBE = """
import sys
import numpy as np
from conformance.buffers import Buffer
from conformance.execution.gpu import GpuExecutor
from conformance.execution.plan import TiledMap

executor = GpuExecutor()
for size in (4096, 1 << 20):
    address = executor.place(Buffer.whole("A", np.zeros(size, np.uint8), 16))
    descriptor = executor.encode(TiledMap(address, (16, 16), (32,), (1, 1), 0, 0, 0, 0, 0, (16, 16)))
    print([bit for bit in range(1024) if not int.from_bytes(descriptor, "little") >> bit & 1])
"""


@pytest.mark.parametrize(("capability", "cleared"), [(90, "[]"), (100, "[85]"), (121, "[85]")])
def test_blackwell_s_descriptors_lose_bit_85_where_little_is_mapped_behind(machine, capability, cleared):
    variables = os.environ | machine(capability=capability)
    output = subprocess.check_output([sys.executable, "-c", DESCRIBE], cwd=CHECKOUT, env=variables, text=True)
    assert output.split() == [cleared, "[]"]


FAR = """
import numpy as np
from conformance.buffers import Buffer
from conformance.execution.gpu import GpuExecutor

executor = GpuExecutor()
for name, count in (("A", 3), ("A", 2), ("B", 3), ("A", 3)):
    executor.begin(None)
    lines = np.full((count, 1, 16), count, np.uint8)
    buffer = Buffer(name, lines, np.zeros(1, np.int64), 16, window_stride=1 << 31)
    executor.place(buffer)
    assert np.array_equal(executor.read(buffer), buffer.content)
    print(executor._arenas.in_use[name].mapped_bytes >> 21)
"""


@pytest.mark.parametrize("address_bits", [44, 33])
def test_a_far_buffer_has_its_own_pages_and_no_earlier_one_s(machine, address_bits):
    """With 33 bits there are addresses for only one of them."""
    variables = os.environ | machine(address_bits=address_bits)
    output = subprocess.check_output([sys.executable, "-c", FAR], cwd=CHECKOUT, env=variables, text=True)
    assert output.split() == ["3", "2", "3", "3"]


INT8 = replace(
    HOPPER,
    arch=100,
    a="s8",
    b="s8",
    output="s32",
    accumulator="s32",
    alignment=(16, 16, 4),
    tile=(128, 128, 128),
)


@pytest.mark.parametrize(("capability", "target"), [(103, None), (100, "100f"), (100, "103a")])
def test_int8_is_not_built_for_a_blackwell_without_it(capability, target):
    environment = Environment(Settings(target=target and Target.parse(target)), "run")
    environment.device = Device("some", 100, capability)
    with pytest.raises(NotOffered, match=r"sm_10(3a|0f) has no tensor cores for 8-bit integers"):
        CaseRun(Case(INT8, "nvcc"), environment).run()
    assert environment.obstacle(Case(replace(HOPPER, arch=100), "nvcc")) is None


def test_int8_is_built_for_sm_100a():
    assert Environment(Settings(run_on="none"), "run").obstacle(Case(INT8, "nvcc")) is None


@pytest.mark.slow
def test_a_division_by_zero_in_host_code_does_not_wait_for_the_processor_to_trap():
    """Only x86 raises SIGFPE for it. A trap instruction before the division ends the same way on Arm."""
    (issue,) = (issue for issue in shipped_issues() if issue.id == "stream_k_zero")
    environment = Environment(Settings(run_on="cpu"), "run")
    environment.issues = (replace(issue, failures=frozenset()),)
    with pytest.raises(Failure, match=r"fault: .*(Illegal instruction|breakpoint trap)") as caught:
        CaseRun(Case(issue.witness, "nvrtc", environment.issues[0]), environment).run()
    environment.close()
    assert "division by zero" in caught.value.details["hint"]


def test_the_workflows_need_no_terminal_and_no_node_20():
    first_on_node_24 = {
        "checkout": 5,
        "cache": 5,
        "setup-python": 6,
        "upload-artifact": 6,
        "download-artifact": 7,
    }
    for workflow in (*CHECKOUT.glob(".github/workflows/*"), *CHECKOUT.glob("examples/*/*.yml")):
        text = workflow.read_text()
        used = re.findall(r"uses: actions/([\w-]+)\S*@v(\d+)", text)
        assert len(used) == text.count("uses:")
        assert [name for name, version in used if int(version) < first_on_node_24[name]] == []
        assert "apt-get" not in text or "DEBIAN_FRONTEND: noninteractive" in text
