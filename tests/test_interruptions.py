"""A run that ends early keeps what it finished, never reads as green, and can be resumed."""

import os
import shutil
import signal
from xml.etree import ElementTree

import pytest

from conformance.reporting.journal import Journal
from conformance.reporting.merge import merge
from conformance.reporting.report import Report
from tests import chaos
from tests.chaos import GOOD, WRONG
from tests.junit_files import case
from tests.planted import edited_headers
from tests.support import CHECKOUT, conformance, finish, processes_started_by, read_junit, start, wait_until
from tests.tiny import toolkit_with


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return chaos.Night(tmp_path_factory.mktemp("night"))


@pytest.fixture
def yesterday(night, tmp_path):
    return shutil.copy(night.folder / "green.xml", tmp_path / "junit.xml")


def _run(night, folder, *options, names=GOOD):
    return finish(night.start(folder, names, night.folder / "warm", *options))


def _verdict(file):
    return Report(merge([file])).verdict


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(chaos.BLOWS)), ids=list(chaos.BLOWS))
def test_a_blow_at_a_random_moment_loses_no_result_and_leaves_no_false_green(night, tmp_path, seed):
    assert chaos.strike(night, tmp_path, seed)[1] in ("none", "some", "all")


ENDLESS_SUITE = """
import time
from conformance import Suite
from conformance.testgen.registry import parse_kernel

suite = Suite(map(parse_kernel, {names}))

def test_that_takes_all_night():
    open("started", "w").close()
    time.sleep(999)
"""


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_every_finished_result_survives(night, yesterday, tmp_path, ending, workers):
    (tmp_path / "test_night.py").write_text(ENDLESS_SUITE.format(names=[GOOD[0], WRONG]))
    options = [
        "-pconformance.plugin",
        "--run-on=cpu",
        "--shrink-time=0",
        "--locate=0",
        "--junitxml=junit.xml",
    ]
    options += [f"--cutlass={night.folder}", f"--kernel-cache={night.folder / 'warm'}", f"-n{workers}"]
    process = start("pytest", *options, cwd=tmp_path)
    wait_until(lambda: (tmp_path / "started").exists() and yesterday.read_text().count("ran_on") == 4)
    process.send_signal(ending)
    assert finish(process).returncode == (2 if ending == signal.SIGTERM else -ending)
    assert _verdict(yesterday) == "Incomplete: 2 failed, 2 passed on a CPU"
    assert read_junit(yesterday)["run_finished"].outcome == "error"

    resumed = finish(start("pytest", *options, "--resume=junit.xml", "-knot all_night", cwd=tmp_path))
    assert (resumed.returncode, "4 cases of these kept" in resumed.stdout) == (1, True), resumed.stdout
    assert _verdict(yesterday) == "Failed: 2 failed, 2 passed on a CPU"
    assert "elements of D differ" in read_junit(yesterday)[f"test_{WRONG}_nvcc"].text


@pytest.mark.parametrize(
    ("ending", "workers"), [(signal.SIGTERM, 0), (signal.SIGTERM, 1), (signal.SIGKILL, 0)]
)
def test_no_compiler_and_none_of_its_files_outlive_the_run(tmp_path, ending, workers):
    toolkit_with(tmp_path / "cuda", ptxas="sleep 999")
    options = ["--run-on=cpu", "--cuda-home=cuda", "--kernel-cache=cache", f"-n{workers}"]
    process = start("conformance", "run", f"{GOOD[0]}_nvcc", *options, cwd=tmp_path, TMPDIR=str(tmp_path))
    wait_until(lambda: "sleep 999" in processes_started_by(process))
    process.send_signal(ending)
    wait_until(lambda: not processes_started_by(process), seconds=5)
    finish(process)
    assert list(tmp_path.glob("conformance-*")) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "mistake", ["--cutlass=nowhere", "--level=weekly", "--no-such-option", "--maxfail=x"]
)
def test_yesterday_s_file_does_not_outlive_a_usage_error(night, yesterday, tmp_path, mistake):
    assert _run(night, tmp_path, mistake).returncode == 4
    assert _verdict(yesterday) == "Incomplete: no results"


@pytest.mark.slow
@pytest.mark.parametrize("mistake", ["--cutlass=nowhere", "--no-such-option", "nowhere.py"])
def test_nor_under_bare_pytest(yesterday, mistake):
    assert finish(start("pytest", "-kSM80", "--junitxml", yesterday, mistake, cwd=CHECKOUT)).returncode == 4
    assert _verdict(yesterday) == "Incomplete: no results"


@pytest.mark.slow
def test_asking_for_help_leaves_the_file(night, yesterday, tmp_path):
    assert _run(night, tmp_path, "--help").returncode == 0
    assert _verdict(yesterday).startswith("Passed")


@pytest.mark.slow
def test_a_file_that_cannot_be_written_is_refused_before_the_night(night, tmp_path):
    finished = _run(night, tmp_path, f"--junitxml={os.devnull}/junit.xml")
    assert (finished.returncode, "cannot write the JUnit file" in finished.stdout) == (4, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda folder: ["--data-seed=1"], "--data-seed 0, not 1"),
        (lambda folder: ["--run-on=none", "-n1"], "the device cpu, not none"),
        (lambda folder: ["--shard=1/2"], "--shard 1/1, not 1/2"),
        (lambda folder: ["-knvcc"], "another selection of cases"),
        (lambda folder: [f"--cutlass={edited_headers(folder)}"], "other CUTLASS headers"),
        (lambda folder: [f"--cuda-home={toolkit_with(folder / 'cuda', ptxas='').home}"], "other compilers"),
    ],
    ids=["seed", "device", "shard", "selection", "headers", "tools"],
)
def test_resuming_refuses_another_run_and_loses_nothing(night, yesterday, tmp_path, change, cause):
    refused = _run(night, tmp_path, "--resume=junit.xml", *change(tmp_path))
    assert (refused.returncode, cause in refused.stdout) == (4, True), refused.stdout
    assert "building" not in refused.stdout
    assert _verdict(yesterday) == "Incomplete: 8 passed on a CPU"


@pytest.mark.slow
def test_kept_cases_are_not_built_and_options_that_change_no_verdict_are_free(night, yesterday, tmp_path):
    options = [
        "--resume=junit.xml",
        "--junitxml=new.xml",
        "--kernel-cache=empty",
        "--compile-timeout=5",
        "-n2",
    ]
    finished = _run(night, tmp_path, *options)
    assert (finished.returncode, "building" in finished.stdout) == (0, False), finished.stdout
    assert conformance("digests", yesterday, "new.xml", cwd=tmp_path).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"my notes", "is no JUnit file of a conformance run"),
        ((CHECKOUT / "tests/data/junit_format_1.xml").read_bytes(), "does not record its headers"),
    ],
    ids=["notes", "older"],
)
def test_resuming_refuses_a_file_that_says_too_little(night, tmp_path, content, cause):
    (tmp_path / "old.xml").write_bytes(content)
    finished = _run(night, tmp_path, "--resume=old.xml")
    assert (finished.returncode, cause in finished.stdout) == (4, True)
    assert (tmp_path / "old.xml").read_bytes() == content


@pytest.mark.slow
def test_a_write_that_was_cut_short_costs_only_its_own_result(night, yesterday, tmp_path):
    text = yesterday.read_text()
    yesterday.write_text(text[: text.rindex("<testcase") + 200])
    finished = _run(night, tmp_path, "--resume=junit.xml")
    assert (finished.returncode, "7 cases of these kept" in finished.stdout) == (0, True), finished.stdout


@pytest.mark.slow
def test_a_result_from_other_headers_than_its_file_s_is_not_kept(night, yesterday, tmp_path):
    yesterday.write_text(
        yesterday.read_text().replace('"cutlass_headers" value="', '"cutlass_headers" value="0', 1)
    )
    assert "7 cases of these kept" in _run(night, tmp_path, "--resume=junit.xml").stdout


def test_two_hosts_results_for_one_case_both_stay_in_the_journal(tmp_path):
    journal = Journal(tmp_path / "junit.xml", {}, {})
    for outcome in ("failed", "passed"):
        journal.add(ElementTree.fromstring(case("k", outcome).tostring()))
    assert _verdict(journal.path) == "Incomplete: 1 failed"
