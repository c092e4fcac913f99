"""Each tool of compute-sanitizer fails a kernel whose results are right, and spares a clean one."""

from dataclasses import replace

import pytest

from conformance.execution.sanitizer import read_log
from tests.planted import BEFORE_THE_MAINLOOP, KERNEL, edited_headers
from tests.support import SMALL, conformance, needs_gpu, read_junit

# For each tool: the stages of the kernel that gets the fault, the fault, and what the tool calls it.
FAULTS = {
    "memcheck": (4, "char c = ((char volatile *)(&shared_storage + 1))[8]", "Invalid __shared__ read"),
    "racecheck": (5, "((char volatile *)&shared_storage)[threadIdx.x / 64] = threadIdx.x", "Race reported"),
    "initcheck": (6, "char c = ((char volatile *)params.ptr_A)[-8]", "Uninitialized __global__ memory read"),
    "synccheck": (7, "if (threadIdx.x <= 16) __syncwarp(0xffff)", "Barrier error"),
}


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    planted = "".join(f"if constexpr (kStages == {n}) {{ {code}; }}" for n, code, _ in FAULTS.values())
    edit = (KERNEL, BEFORE_THE_MAINLOOP, rf"\g<0> {planted} __syncthreads();")
    return edited_headers(tmp_path_factory.mktemp("sanitized"), edit)


@needs_gpu
@pytest.mark.parametrize("tool", FAULTS)
def test_a_finding_fails_its_case_alone_on_a_gpu(tool, headers, tmp_path):
    stages, _, words = FAULTS[tool]
    names = [f"test_{kernel.name}_nvrtc" for kernel in (replace(SMALL, stages=stages), SMALL)]
    options = ["--run-on=gpu", f"--sanitize={tool}", f"--cutlass={headers}", "--junitxml=junit.xml"]
    finished = conformance("run", *names, *options, cwd=tmp_path)
    faulty, clean = map(read_junit(tmp_path / "junit.xml").get, names)
    assert (faulty.outcome, clean.outcome) == ("failure", "passed"), finished.stdout
    assert words in faulty.text
    assert f"--sanitize={tool}" in faulty.text.splitlines()[-1]
    assert clean.properties["sanitizer"] == tool


def _log(*lines):
    return "".join(f"========= {line}\n" for line in ("COMPUTE-SANITIZER", *lines))


@pytest.mark.parametrize(
    ("tool", "log", "kinds"),
    [
        ("memcheck", _log("ERROR SUMMARY: 0 errors"), []),
        ("racecheck", _log("RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)"), []),
        ("memcheck", _log("Invalid __shared__ read", "ERROR SUMMARY: 10 errors"), ["out_of_bounds"]),
        ("memcheck", _log("  Access at 0x2 is misaligned", "ERROR SUMMARY: 1 error"), ["fault"]),
        ("racecheck", _log("Error: Race reported", "RACECHECK SUMMARY: 1 hazard displayed"), ["race"]),
        ("memcheck", "", ["vacuous"]),
        ("memcheck", _log("Error: Target application terminated before first API call"), ["vacuous"]),
        ("synccheck", _log("Error: Device not supported", "ERROR SUMMARY: 0 errors"), ["vacuous"]),
    ],
)
def test_only_a_whole_and_clean_log_passes(tool, log, kinds):
    assert [failure.kind for failure in read_log(tool, log)] == kinds
