"""A failure shrinks, and its reproducer fails with the faulty headers and passes with clean ones."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from conformance.reporting.reproducer import ARRAYS, write_program
from conformance.running.attempts import Evidence
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.testgen.registry import family_of
from conformance.toolchain.headers import find_cutlass
from conformance.verdict import Failure, FailureKind
from tests.kernels import CLASSIC, EPILOGUE, FPROP, FPROP_3D, HOPPER, REDUCTION, WALK, prepare, problems_of
from tests.planted import FAULTS, plant
from tests.support import SMALL, conformance, needs_gpu, read_junit

CHOSEN = ("alpha_ignored", "store_past_the_last_row", "read_past_the_end_of_k")


@pytest.fixture(scope="module")
def run(run_on, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    headers, names = plant(folder / "faulty"), [f"test_{FAULTS[name].kernel.name}_nvrtc" for name in CHOSEN]
    options = [f"--run-on={run_on}", f"--cutlass={headers}", "--junitxml=junit.xml"]
    conformance("run", *names, *options, cwd=folder)
    texts = dict(zip(CHOSEN, (read_junit(folder / "junit.xml")[name].text for name in names), strict=True))
    lines = {
        fault: dict(line.split(maxsplit=1) for line in text.splitlines() if not line.startswith(" "))
        for fault, text in texts.items()
    }
    return SimpleNamespace(folder=folder, headers=headers, lines=lines, place=run_on)


@pytest.mark.slow
def test_a_wrong_alpha_shrinks_to_one_access_and_keeps_its_alpha(run):
    lines = run.lines["alpha_ignored"]
    assert lines["problem"].startswith("m=64 n=64 k=32 alpha=1.5 beta=-2")
    assert lines["smallest"].startswith("m=1 n=2 k=8 alpha=1.5 beta=0")
    arrays = np.load((run.folder / lines["source"]).with_name(ARRAYS))
    assert np.array_equal(arrays["D_expected"], 1.5 * arrays["A"] @ arrays["B"])
    assert np.array_equal(arrays["D_actual"], arrays["A"] @ arrays["B"])


@pytest.mark.slow
def test_the_reproducer_builds_and_on_a_gpu_tells_faulty_headers_from_clean_ones(run):
    def build_and_run(command):
        return subprocess.run(command, shell=True, cwd=run.folder, capture_output=True, text=True)

    faults = CHOSEN if run.place == "gpu" else CHOSEN[:1]
    faulty = [run.lines[fault]["reproducer"] for fault in faults]
    include = str(run.headers / "include")
    clean = [
        command.replace(include, str(find_cutlass(None).include))
        .replace("/reproducer ", "/clean ")
        .removesuffix("/reproducer")
        + "/clean"
        for command in (faulty if run.place == "gpu" else [])
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        endings = list(pool.map(build_and_run, faulty + clean))
    seen = [(ending.returncode, ending.stdout.splitlines()[-1:], ending.stderr) for ending in endings]
    if run.place == "gpu":
        assert [(code, line[0].split(":")[0]) for code, line, _ in seen] == (
            [(1, "FAULT")] * 3 + [(0, "the result is right")] * 3
        ), seen
    else:
        # It exits with 2 where there is no GPU.
        assert endings[0].stdout.splitlines()[-1].startswith(("cannot run: ", "FAULT: ")), seen


@pytest.mark.parametrize(
    ("kernel", "purpose"),
    [
        (replace(CLASSIC, variant="array"), "batches"),
        pytest.param(replace(CLASSIC, variant="splitk_serial"), "split-K in 2", marks=needs_gpu),
        pytest.param(replace(CLASSIC, variant="splitk_parallel"), "split-K in 2", marks=needs_gpu),
        pytest.param(HOPPER, "batches", marks=needs_gpu),
    ],
    ids=["pointers", "memset", "two kernels", "descriptors"],
)
def test_a_reproducer_follows_the_host_code_on_a_gpu(kernel, purpose, tmp_path):
    environment = Environment(Settings(), "run")
    if kernel is HOPPER and environment.device.capability != 90:
        pytest.skip("needs an SM90 GPU")
    problem = next(each for each in problems_of(kernel) if each.purpose == purpose)
    right = prepare(kernel, problem, np.random.default_rng(0))
    wrong = replace(right, arguments=right.arguments | {"alpha": 2 * problem.alpha})

    def last_words(name, trial):
        (folder := tmp_path / name).mkdir()
        evidence = Evidence(problem, trial, Failure(FailureKind.MISMATCH, "made up"), [])
        command = write_program(evidence, Case(kernel, "nvcc"), environment, folder)
        ending = subprocess.run(command, shell=True, capture_output=True, text=True)
        return (ending.stdout.splitlines() or [ending.stderr])[-1].split(":")[0]

    if environment.device.is_gpu:
        with ThreadPoolExecutor(2) as pool:
            endings = list(pool.map(last_words, ("right", "wrong"), (right, wrong)))
        assert endings == ["the result is right", "FAULT"]
    else:
        assert last_words("right", right) == "cannot run"


@pytest.mark.parametrize(
    "kernel", [SMALL, HOPPER, FPROP, FPROP_3D, REDUCTION, EPILOGUE, WALK], ids=lambda kernel: kernel.name[:24]
)
def test_shrinking_ends_and_each_step_is_a_problem_that_can_be_laid_out(kernel):
    random, prepared = np.random.default_rng(0), 0
    for problem in problems_of(kernel)[::4]:
        for _ in range(200):
            if not (steps := list(islice(family_of(kernel).simpler(kernel, problem), 12))):
                break
            problem = steps[random.integers(len(steps))]
        assert not steps
        try:
            prepared += bool(prepare(kernel, problem, random).outputs)
        except Failure as failure:
            assert failure.kind == "vacuous"  # noqa: PT017
    assert prepared
