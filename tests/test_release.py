"""The promise to users: what worked with the release 319a6ad still does, and its names mean the same."""

import json
import re
import runpy
import tarfile
from dataclasses import fields
from importlib import import_module

import pytest

from conformance import Suite
from conformance.kernels.kernel import COMPILERS
from conformance.reporting.merge import merge
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import cases_of, parse_cases
from conformance.testgen.known_issues.files import known_issues, shipped_issues
from conformance.testgen.suite import Level
from tests.support import CHECKOUT, SMALL, conformance, finish, read_junit, start

IMPORTS = {
    "conformance": "BlockScaledGemm BlockwiseGemm CollectiveGemm Conv2d Conv3d Epilogue Gemm Reduction Suite "
    "TileIterator UserCollectiveGemm UserGemm gemm select sweep",
    "conformance.activations": "Activation",
    "conformance.cli": "main",
    "conformance.dispatch.defaults": "default_kernels widest_defaults",
    "conformance.elements": "ELEMENTS Element f16",
    "conformance.kernels.schedules": "BLOCK_SCALED_TAGS BLOCKWISE_TAGS DENSE_TAGS EpilogueSchedule Schedule",
    "conformance.layouts": "ALL_LAYOUTS Layout TNT",
    "conformance.plugin": "pytest_addoption",
    "conformance.porting": "LayoutCombination add_test_gemm device_cc",
}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(CHECKOUT / "tests" / "data" / "release_319a6ad.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture(scope="module")
def cases(release):
    rows = list(map(json.loads, (release / "cases.jsonl").read_text().splitlines()))
    assert len(rows) == 8820
    return rows


@pytest.mark.parametrize("module", IMPORTS)
def test_its_imports_stay(module):
    assert [name for name in IMPORTS[module].split() if not hasattr(import_module(module), name)] == []


def test_its_kernels_keep_their_attributes():
    assert (SMALL.family, SMALL.claims()["stages"], SMALL.choices({})) == ("Gemm", 3, {})
    assert {"stream_k", "conjugate"} <= {field.name for field in fields(SMALL)}


@pytest.mark.parametrize("level", Level)
def test_every_case_is_still_collected_at_its_level(cases, level):
    output = finish(start("pytest", f"--level={level}", "--collect-only", "-q", cwd=CHECKOUT)).stdout
    wanted = {row["name"] for row in cases if level.includes(Level(row["level"]))}
    assert wanted - set(re.findall(r"::(test_\S+)", output)) == set()


def _has_fields(kernel, recorded):
    return all(
        _has_fields(getattr(kernel, name), value)
        if isinstance(value, dict)
        else str(getattr(kernel, name)) == value
        for name, value in recorded.items()
    )


def test_every_name_means_the_same_kernel(cases):
    """The same class and settled fields, and the same promises about the binary."""
    for row in cases:
        (case,) = parse_cases(row["name"])
        assert (case.name, type(case.kernel).__name__) == (row["name"], row["type"])
        assert _has_fields(case.kernel, row["fields"]), row["name"]
        assert row["facts"].items() <= case.kernel.promised_by_name().items(), row["name"]


def test_its_suite_files_declare_the_same_cases(release, cases):
    values = (
        value for file in (release / "suites").glob("*.py") for value in runpy.run_path(str(file)).values()
    )
    kernels = {kernel for value in values if isinstance(value, Suite) for kernel in value.kernels}
    declared = (
        cases_of(kernels, level, COMPILERS, shipped_issues()) for level in (Level.SMOKE, Level.NIGHTLY)
    )
    assert {row["name"] for row in cases} <= {case.name for each in declared for case in each}


def test_its_known_issues_open_whole_and_its_name_patterns_match_what_the_fields_do(release, cases):
    text = (release / "known_issues.toml").read_text()
    assert [each.id for each in known_issues([release / "known_issues.toml"])] == [
        each.id for each in shipped_issues()
    ]
    (release / "mine.toml").write_text(text.replace('id = "', 'id = "my_'))
    issues = {issue.id: issue for issue in known_issues([release / "mine.toml"])}
    kernels = {parse_cases(row["name"])[0].kernel for row in cases if row["name"].endswith("_nvcc")}
    for name in re.findall(r'id = "(\w+)"', text):
        by_name, by_fields = (set(filter(issues[each].touches, kernels)) for each in (f"my_{name}", name))
        assert by_name == by_fields != set(), name


def test_a_run_of_today_has_the_verdicts_of_its_junit_file_on_other_problems(release, tmp_path):
    assert merge([release / "junit.xml"]).defects == []
    options = ["--run-on=cpu", f"--known-issues={release / 'known_issues.toml'}", "--junitxml=today.xml"]
    assert conformance("run", *read_junit(release / "junit.xml"), *options, cwd=tmp_path).returncode == 0
    diff, digests = (
        conformance(each, release / "junit.xml", "today.xml", cwd=tmp_path) for each in ("diff", "digests")
    )
    assert (diff.returncode, "4 compared, 0 regressions" in diff.stdout) == (0, True), diff.stdout
    assert diff.stdout.count("the problems differ") == digests.stdout.count("the problems differ") > 0
    assert "the digests differ" not in digests.stdout


@pytest.mark.slow
def test_its_example_and_a_ported_file_pass(release):
    files = ["examples/own_kernel/test_my_kernels.py", "ported_gemm_file.py"]
    options = ["-pconformance.plugin", "--run-on=cpu", "--compilers=nvrtc", "-k", "not SM90 and not Clamped"]
    finished = finish(start("pytest", *files, *options, cwd=release))
    assert (finished.returncode, "3 passed" in finished.stdout) == (0, True), finished.stdout


def test_a_tree_keeps_the_digest_that_stored_junit_files_have():
    assert Environment(Settings(run_on="none"), "run").tools.headers_digest == "dfd1b67c115f2d40"
