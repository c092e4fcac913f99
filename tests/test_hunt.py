"""`conformance hunt`: what it draws, and real hunts that are as short as they can be."""

import os
import re
import shlex
import signal
import time
from itertools import chain, islice
from random import Random

import numpy as np
import pytest

from conformance.errors import UsageError
from conformance.execution.device import Device
from conformance.hunt.lots import Lots
from conformance.hunt.name_filter import NameFilter
from conformance.hunt.search import Search
from conformance.kernels.source import render
from conformance.reporting.merge import merge
from conformance.reporting.report import Report
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import parse_cases
from conformance.testgen.family import BuildFacts
from conformance.testgen.hunting.problems import random_problems
from conformance.testgen.hunting.spaces import hunting_of, spaces_of
from conformance.testgen.registry import families, family_of
from conformance.testgen.shipped import shipped_suites
from conformance.verdict import Failure, FailureKind
from tests.planted import edited_headers
from tests.support import conformance, finish, processes_started_by, read_junit, start, wait_until

H100 = Device("NVIDIA H100", multiprocessors=132, capability=90, shared_bytes=227 << 10)
SPACES = spaces_of(families())


def lots_of(names="", device=None, **settings):
    environment = Environment(Settings(run_on="cpu", **settings), "test")
    if device:
        environment.device = device
    return Lots(environment, NameFilter(names))


def first(count, lots):
    return list(islice(chain.from_iterable(lots), count))


def test_every_family_with_tiles_that_a_name_determines_is_hunted():
    ours = [each for each in families() if each.is_determined_by_name and "tests" not in each.__module__]
    assert {each.kernel_type.__name__ for each in ours if not hunting_of(each)} == {"Mma"}, (
        "the suites have every Mma"
    )
    assert {space.kernel_type for space in SPACES} >= {each.kernel_type for each in ours if hunting_of(each)}


@pytest.mark.parametrize("space", SPACES, ids=lambda space: f"{space.kernel_type.__name__}-{space.api}")
def test_a_space_gives_kernels_with_problems_that_can_be_drawn(space):
    search = Search(space, ("nvcc",), NameFilter(""), Random(0))
    drawn, without_operands = 0, 0
    for _ in range(2):
        case = search.find(lambda case: True, {}).case
        kernel, family = case.kernel, family_of(case.kernel)
        assert kernel.api == space.api
        assert parse_cases(case.name) == [case]
        assert render(kernel, "device").body
        own = list(family.problems(kernel, BuildFacts({"stages": 3}, 4)))
        problems = list(random_problems(family, kernel, own, seed=0, count=4))
        assert len({problem.purpose for problem in problems}) == 4
        # Neither the device nor their number has a say, and the seed has.
        on_a_gpu = family.problems(kernel, BuildFacts({"stages": 3}, 132, 2))
        assert list(random_problems(family, kernel, on_a_gpu, seed=0, count=2)) == problems[:2]
        assert list(random_problems(family, kernel, own, seed=1, count=4)) != problems
        for problem in problems:
            assert not problem.may_be_refused
            try:
                drawn += bool(family.trial(kernel, problem, np.random.default_rng(0)).outputs)
            except Failure as failure:
                without_operands += failure.kind is FailureKind.VACUOUS
    assert drawn + without_operands == 8
    assert drawn >= 6


def test_the_seed_fixes_a_sequence_of_new_kernels_that_the_gpu_can_run():
    cases = first(60, lots_of(device=H100))
    assert first(8, lots_of(device=H100)) == cases[:8]
    assert not set(first(8, lots_of(device=H100, data_seed=1))) & set(cases)
    assert len(set(cases)) == 60
    assert max(case.kernel.arch for case in cases) == 90
    assert {case.kernel.api for case in cases} == {2, 3}
    assert {case.compiler for case in cases} >= {"nvcc", "nvrtc"}
    shipped = {kernel for suite in shipped_suites() if suite.level != "nightly" for kernel in suite.kernels}
    assert sum(case.kernel in shipped for case in cases) < 4


def only(monkeypatch, *names):
    """Each further space would cost half a second."""
    kept = [space for space in SPACES if space.kernel_type.__name__ in names]
    monkeypatch.setattr("conformance.hunt.lots.spaces_of", lambda _: kept)


def test_a_kernel_that_a_known_issue_spoils_is_passed_over_and_counted(monkeypatch):
    only(monkeypatch, "GatherScatterGemm")
    cases = first(16, lots := lots_of("simt"))
    assert len(cases) == 16
    assert not any(case.kernel.scatter_d for case in cases)
    assert lots.passed_over["scatter_reads_other_rows_of_c"] > 0


def test_a_narrow_expression_finds_its_kernels(monkeypatch):
    only(monkeypatch, "Gemm", "Reduction")
    cases = first(2, lots_of("SM80_Device_Gemm_bf16t and streamk and (gelu or silu) and not nvcc"))
    assert len(cases) == 2
    for case in cases:
        assert re.fullmatch(r"test_SM80_Device_Gemm_bf16t.*_streamk_(gelu|silu)_nvrtc", case.name)


@pytest.mark.parametrize(
    ("expression", "matches"),
    [
        ("sm80 and ALIGN8-8-8", True),
        ("SM80 and not (f16t or nvrtc)", False),
        ("not (SM80 and nvrtc)", True),
        ("SM90 and nvrtc or nvcc", True),
        ("not not SM90", False),
        ("SM80_Device_Gemm_f16n", False),
    ],
)
def test_an_expression_means_what_it_does_to_pytest(expression, matches):
    nearness = NameFilter(expression).nearness("test_SM80_Device_Gemm_f16t_align8-8-8_nvcc")
    assert (nearness == 1) == matches


@pytest.mark.parametrize("expression", ["SM80 and", "SM80 f16", "(SM80", "a(b)", "a*", "a, b", "()"])
def test_a_bad_expression_is_refused(expression):
    with pytest.raises(UsageError, match="is no expression"):
        NameFilter(expression)


def test_a_hunt_finds_a_fault_that_only_random_problems_show(tmp_path):
    # No problem of the family's own has this many rows, where a tile has 4.
    fault = r"\g<0> if (int rows = params.problem_size.row(); rows == 7 || (rows > 9 && rows < 14)) return;"
    tree = edited_headers(tmp_path, ("reduction/kernel/reduce_split_k.h", r"OutputOp output_op\(.*;", fault))
    options = ["--minutes=15", "--cases=2", "--compilers=nvcc", "--run-on=cpu", f"--cutlass={tree}"]
    hunt = start(
        "conformance", "hunt", *options, "-k", "Reduction_f32t_f32t_f32_4x and align1_", cwd=tmp_path
    )
    finished = finish(hunt)
    assert finished.returncode == 1, finished.stdout
    assert processes_started_by(hunt) == []
    assert "cause 1 of 1, in 2 cases: mismatch in a 2.x Reduction\n" in finished.stdout
    assert re.search(r"all have family=Reduction .* workspace=f32", finished.stdout)

    results = read_junit(tmp_path / "reports" / "hunt.xml")
    assert [result.properties["failure"] for result in results.values()] == ["mismatch"] * 2
    name, result = results.popitem()
    assert re.search(r"purpose +random \d+\n", result.text)
    assert re.search(r"smallest +m=(7|1[0-3]) n=\d+ k=1 alpha=1 beta=0 ", result.text)
    assert (tmp_path / "reports" / "failures" / name / "reproducer.cu").is_file()
    assert Report(merge([tmp_path / "reports"])).verdict == "Failed: 2 failed"

    _, *rerun = shlex.split(re.search(r"rerun +(.*)", result.text)[1])
    again = conformance(*rerun, "--shrink-time=0", "--locate=0", cwd=tmp_path)
    assert again.returncode == 1
    assert re.search(r"problem +m=.*", result.text)[0] in again.stdout
    assert conformance(*rerun, "--random-problems=0", cwd=tmp_path).returncode == 0


def test_an_expression_that_matches_nothing_exits_5(tmp_path):
    finished = conformance("hunt", "--minutes=15", "--compilers=host", "-k", "Gemm", cwd=tmp_path)
    assert finished.returncode == 5
    assert "found no case that matches -k 'Gemm'" in finished.stdout


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_hunt_that_ends_during_its_compiles_is_not_green_and_leaves_no_process(tmp_path, is_interrupted):
    options = [f"--minutes={15 if is_interrupted else 0.05}", "--run-on=cpu", f"--kernel-cache={tmp_path}"]
    hunt = start("conformance", "hunt", *options, cwd=tmp_path)
    if is_interrupted:
        wait_until(lambda: any("conformance-guard" in line for line in processes_started_by(hunt)))
        os.killpg(hunt.pid, signal.SIGINT)
    begun, finished = time.monotonic(), finish(hunt)
    assert time.monotonic() - begun < 45
    assert finished.returncode == (2 if is_interrupted else 1), finished.stdout
    assert ("interrupted" if is_interrupted else "no kernel ran") in finished.stdout
    wait_until(lambda: not processes_started_by(hunt), seconds=5)
    assert Report(merge([tmp_path / "reports"])).verdict.startswith(
        "Incomplete" if is_interrupted else "Nothing ran"
    )
