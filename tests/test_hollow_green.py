"""Runs, reports and diffs in which nothing fails, and which prove too little to exit with 0."""

import shutil
from dataclasses import replace

import pytest

from conformance.reporting.diff import compare_compilers, compare_runs
from conformance.reporting.merge import merge
from conformance.reporting.report import Report
from tests.junit_files import case, write
from tests.kernels import REDUCTION
from tests.planted import edited_headers
from tests.support import SMALL, conformance, finish, read_junit, start

GEMM, SUM = (f"test_{kernel.name}_nvrtc" for kernel in (SMALL, REDUCTION))
OPTIONS = ["--run-on=cpu", "--junitxml=junit.xml"]


@pytest.mark.parametrize("workers", [0, 1])
def test_shapes_of_which_none_ran(tmp_path, workers):
    (tmp_path / "shapes.csv").write_text("m,n,k\n8,9,7\n")
    options = [*OPTIONS, "--problems=shapes.csv", f"-n{workers}"]
    for finished in (
        conformance("run", GEMM, *options, cwd=tmp_path),
        conformance("report", "junit.xml", cwd=tmp_path),
    ):
        assert (finished.returncode, "no shape of --problems ran" in finished.stdout) == (1, True)
    finished = conformance("run", SUM, *options, cwd=tmp_path)
    assert (finished.returncode, "none is selected" in finished.stdout) == (4, True), finished.stdout


def test_a_report_needs_a_shape_in_only_one_shard(tmp_path):
    write(tmp_path / "1.xml", [case("a", shapes=0, shapes_misaligned=1)], shard="1/2")
    write(tmp_path / "2.xml", [case("b", shapes=1)], shard="2/2")
    assert Report(merge([tmp_path])).is_green


def test_a_known_issue_that_excuses_every_case(tmp_path):
    assert conformance("run", SUM, "--run-on=cpu", "--junitxml=old.xml", cwd=tmp_path).returncode == 0
    edited_headers(tmp_path, ("reduction/kernel/reduce_split_k.h", r"accumulator\.clear\(\);", "no;"))
    (tmp_path / "all.toml").write_text('[[issue]]\nkernels = "*"\nfailures = "compile"\nreason = "Later."')
    run = conformance("run", SUM, *OPTIONS, "--cutlass=.", "--known-issues=all.toml", cwd=tmp_path)
    assert read_junit(tmp_path / "junit.xml")[SUM].outcome == "xfailed"
    for finished in (run, conformance("diff", "old.xml", "junit.xml", cwd=tmp_path)):
        assert finished.returncode == 1
        assert "no case passed: every one that ran failed as a known issue (all_1)" in finished.stdout


def test_a_witness_alone_is_green(tmp_path):
    finished = conformance("run", f"{SMALL.name}_known_k_zero_reads_nvrtc", *OPTIONS, cwd=tmp_path)
    assert (finished.returncode, "1 xfailed" in finished.stdout) == (0, True)


@pytest.mark.parametrize(
    ("new", "line", "is_regression"),
    [
        ({"problems": 1}, "the problems differ, 31 -> 1", True),
        ({"problems": 1, "output_digest": "xyz", "set_aside": "far (x)"}, "with far (x) set aside", True),
        ({"problems": 32, "output_digest": "xyz"}, "the problems differ, 31 -> 32", False),
        ({"outcome": "xfailed"}, "no longer passing, as a known issue (1)", True),
    ],
)
def test_a_diff_to_a_case_that_shows_less(tmp_path, new, line, is_regression):
    old, now = (
        merge([write(tmp_path / f"{age}.xml", [case("same"), case("k", **given)])])
        for age, given in {"old": {"problems": 31}, "new": new}.items()
    )
    has_regressed, lines = compare_runs(old, now)
    assert (has_regressed, line in "\n".join(lines)) == (is_regression, True)


@pytest.mark.parametrize("counts", [(31, 1), (1, 31)])
def test_two_compilers_must_run_as_many_problems(tmp_path, counts):
    cases = [case("k", compiler=name, problems=n) for name, n in zip(("nvcc", "nvrtc"), counts, strict=True)]
    assert compare_compilers(merge([write(tmp_path / "a.xml", cases)]))[0]


def test_two_trees_of_one_version_are_compared_each_with_itself(tmp_path):
    old, new = (
        merge(
            [
                write(
                    tmp_path / f"{age}.xml",
                    [case("k", a, cutlass_headers="a"), case("k", b, cutlass_headers="b")],
                    cases=1,
                )
            ]
        )
        for age, a, b in (("old", "passed", "failed"), ("new", "failed", "passed"))
    )
    _, lines = compare_runs(old, new)
    assert lines[lines.index("new failures (1)") + 1].startswith("  test_k_nvcc [a]: ")


def test_a_shard_of_another_tree_does_not_complete_a_run(tmp_path):
    for number, tree in enumerate("ab", 1):
        write(tmp_path / f"{tree}.xml", [case(tree, cutlass_headers=tree)], shard=f"{number}/2")
    assert len(merge([tmp_path]).defects) == 2


def test_a_copy_of_a_file_is_no_second_job(tmp_path):
    shutil.copy(write(tmp_path / "a100.xml", [case("k")]), tmp_path / "h100.xml")
    finished = conformance("report", ".", "--expect-files=2", cwd=tmp_path)
    assert (finished.returncode, "h100.xml is a copy of a100.xml" in finished.stdout) == (1, True)
    write(tmp_path / "h100.xml", [case("k", device="H100")])
    assert conformance("report", ".", "--expect-files=2", cwd=tmp_path).returncode == 0


def test_a_repeated_case_does_not_stand_for_a_missing_one(tmp_path):
    assert "has results for 1 of the 2 cases" in merge([write(tmp_path / "a", [case("k")] * 2)]).defects[0]
    shards = [write(tmp_path / f"{number}.xml", [case("k")], shard=f"{number}/2") for number in (1, 2)]
    assert "repeated cases stand in the place of 1 others" in merge(shards).defects[0]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_known_issue_needs_its_witness_in_a_suite(tmp_path, workers):
    witness = replace(REDUCTION, partitions=11).name
    (tmp_path / "mine.toml").write_text(
        f'[[issue]]\nid = "mine"\nkernels = "*_Reduction_*"\nproblems = "far"\nwitness = "{witness}"\n'
        'failures = "mismatch"\nreason = "Why."'
    )
    options = ["-pconformance.plugin", *OPTIONS, "--known-issues=mine.toml", f"-n{workers}", "-k", SUM]
    for names, code in (([REDUCTION.name], 4), ([REDUCTION.name, witness], 0)):
        (tmp_path / "test_mine.py").write_text(
            "from conformance import Suite\nfrom conformance.testgen.registry import parse_kernel\n"
            f"suite = Suite(map(parse_kernel, {names}))\n"
        )
        finished = finish(start("pytest", *options, cwd=tmp_path))
        assert finished.returncode == code, finished.stdout
        assert ("the witness of the known issue mine is in no suite" in finished.stdout) == (code == 4)
