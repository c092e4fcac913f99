"""A family from outside the package gets all that a shipped one has, and the registry refuses mistakes."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest

import conformance as package
from conformance import Gemm, register_family
from conformance.errors import UsageError
from conformance.testgen.families.gemm import GemmFamily
from conformance.testgen.registry import families, family_of, parse_kernel
from tests.kernels import shipped_kernels
from tests.support import CHECKOUT, conformance, finish, read_junit, start

NAMES = [f"test_SM80_Device_Toy_threads{n}_{compiler}" for n in (32, 96) for compiler in ("nvcc", "nvrtc")]


@pytest.fixture
def toy(tmp_path):
    """A folder with a copy of the family in it."""
    shutil.copytree(CHECKOUT / "tests" / "toy_family", tmp_path / "toy_family")
    return tmp_path


def _install(folder, module="toy_family"):
    """As pip leaves a package that has an entry point."""
    (folder / "toy-1.0.dist-info").mkdir()
    (folder / "toy-1.0.dist-info" / "METADATA").write_text("Name: toy\nVersion: 1.0\n")
    (folder / "toy-1.0.dist-info" / "entry_points.txt").write_text(
        f"[conformance.families]\ntoy = {module}\n"
    )
    return {"cwd": folder, "PYTHONPATH": os.pathsep.join([str(folder), str(CHECKOUT), *sys.path])}


def _edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.slow
def test_an_installed_family_is_listed_shown_and_run_and_its_fault_is_planted(toy, run_on):
    installed = _install(toy)
    assert conformance("list", "--keys", "toy", **installed).stdout.split() == ["Toy", *NAMES]
    assert "kThreads = 640;" in conformance("show", "sm80_device_toy_threads640", **installed).stdout
    assert "1 to 1,024 threads" in conformance("show", "SM80_Device_Toy_threads2048", **installed).stdout

    finished = conformance("run", "-kToy", f"--run-on={run_on}", "--junitxml=junit.xml", **installed)
    results = read_junit(toy / "junit.xml")
    outcomes = {name: (result.outcome, result.properties["problems"]) for name, result in results.items()}
    assert outcomes == dict.fromkeys(NAMES, ("passed", "2")), finished.stdout
    planted = conformance("faults", "toys", f"--run-on={run_on}", "--compilers=nvrtc", **installed)
    assert "caught 1 of the 1 faults" in planted.stdout


def test_a_family_from_a_conftest_is_collected_and_its_failure_shrunk_and_reproduced(toy, run_on):
    (toy / "conftest.py").write_text(
        "from conformance import register_family\nfrom toy_family import ToyFamily\n"
        "pytest_plugins = ['conformance.plugin']\nregister_family(ToyFamily())\n"
    )
    _edit(toy / "toy_family" / "kernel.cu.j2", "weights[row]", "weights[row] + (row == 2 && index == 40)")
    options = [
        "toy_family/suites.py",
        "-k",
        "threads32 and nvcc",
        f"--run-on={run_on}",
        "--junitxml=junit.xml",
    ]
    finished = finish(start("pytest", *options, cwd=toy))
    (result,) = read_junit(toy / "junit.xml").values()
    lines = dict(line.split(maxsplit=1) for line in result.text.splitlines() if not line.startswith(" "))
    assert (lines["problem"], lines["smallest"]) == ("rows=7 length=69", "rows=3 length=41"), finished.stdout

    def reproduce():
        return subprocess.run(lines["reproducer"], shell=True, cwd=toy, capture_output=True, text=True).stdout

    if run_on == "gpu":
        assert "FAULT: 1 of 41 elements of D differ" in reproduce()
        _edit((toy / lines["source"]).with_name("reproducer.cu"), " + (row == 2 && index == 40)", "")
        assert reproduce() == "the result is right\n"
    else:
        assert reproduce().splitlines()[-1].startswith(("cannot run: ", "FAULT: "))


def test_a_family_s_own_known_issue_matches_its_fields(toy):
    (toy / "toy_family" / "known_issues.toml").write_text(
        '[[issue]]\nid = "wide"\nwhere = { threads = { min = 64 } }\nfailures = ["mismatch"]\n'
        'reason = "Why."\nwitness = "SM80_Device_Toy_threads96"\n'
    )
    listed = conformance("list", "toy", "nvcc", **_install(toy)).stdout.split()
    assert listed == [NAMES[0], "test_SM80_Device_Toy_threads96_known_wide_nvcc"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('[[also]]\nid = "k_zero_read"\nwhere = {}', "also 1 (k_zero_read): unknown known issue"),
        ('[[also]]\nid = "k_zero_reads"', "where takes a table of fields"),
        ('[[also]]\nid = "k_zero_reads"\nwhere = { threads = { max = 1 } }', "unknown test of threads 'max'"),
        ('[[also]]\nid = "k_zero_reads"\nwhere = { thread = 1 }', "Toy 'thread'. Did you mean 'threads'?"),
    ],
)
def test_a_mistake_in_a_family_s_known_issues_names_its_cause(toy, entry, cause):
    (toy / "toy_family" / "known_issues.toml").write_text(entry)
    finished = conformance("list", "toy", **_install(toy))
    assert (finished.returncode, cause in finished.stdout) == (4, True), finished.stdout


def test_an_entry_point_that_cannot_be_loaded_is_named(toy):
    finished = conformance("list", **_install(toy, "no_such_module"))
    assert (finished.returncode, "entry point no_such_module: No module" in finished.stdout) == (4, True)


def test_a_subclass_does_not_silently_get_its_base_s_problems(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "from conformance import Gemm, Suite\nfrom conformance.testgen.registry import EXAMPLE\n"
        "class Sparse(Gemm): pass\nsuite = Suite(Sparse.from_name(EXAMPLE))\n"
    )
    finished = finish(start("pytest", "-pconformance.plugin", "--collect-only", cwd=tmp_path))
    assert (finished.returncode, "no family is registered for the class Sparse" in finished.stdout) == (
        2,
        True,
    )


@dataclass(frozen=True, kw_only=True)
class Impostor(Gemm):
    pass


class ImpostorFamily(GemmFamily):
    kernel_type = Impostor


@pytest.mark.parametrize(
    ("family", "cause"),
    [(ImpostorFamily(), "already has the names with Gemm"), (ImpostorFamily, "an instance")],
)
def test_a_family_that_cannot_be_registered(family, cause):
    before = families()
    with pytest.raises(UsageError, match=cause):
        register_family(family)
    assert families() == before


@pytest.mark.parametrize("family", families(), ids=lambda family: family.kernel_type.__name__)
def test_each_shipped_family_is_exported_has_one_home_and_is_in_the_suites(family):
    kernel_type, folder = family.kernel_type, family.file("any").parent.name
    assert getattr(package, kernel_type.__name__) is kernel_type
    assert kernel_type.__name__ in package.__all__
    home = getattr(kernel_type, "folder", None) or kernel_type.template.parent
    assert home == CHECKOUT / "conformance" / "kernels" / "families" / folder
    if family.is_determined_by_name:
        kernel = next(kernel for kernel in shipped_kernels() if family_of(kernel) is family)
        assert (parse_kernel(kernel.name), type(kernel.key)) == (kernel, kernel_type.key_type)


def test_the_process_that_runs_kernels_loads_no_family():
    code = "import sys, conformance.execution.child, conformance.execution.ptx.executor; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=CHECKOUT, text=True).split()
    assert [name for name in loaded if ".families" in name or name == "jinja2"] == []
