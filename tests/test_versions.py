"""Other versions of CUTLASS and CUDA, as far as edits of the installed ones can stand for them."""

import re
import tomllib
from dataclasses import replace

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from conformance.arch import Target
from conformance.kernels.source import Source, render
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case, cases_of
from conformance.testgen.family import BuildFacts
from conformance.testgen.known_issues.files import shipped_issues
from conformance.testgen.registry import family_of
from conformance.testgen.suite import Level
from tests.kernels import BLOCKWISE, HOPPER, NVFP4
from tests.planted import edited_headers
from tests.support import CHECKOUT, SMALL, conformance, gemm
from tests.tiny import toolkit_with


def _tree(folder, version):
    (folder / "cutlass").mkdir(parents=True)
    (folder / "cutlass" / "cutlass.h").touch()
    numbers = zip(("MAJOR", "MINOR", "PATCH"), version.split("."), strict=True) if version else ()
    (folder / "cutlass" / "version.h").write_text("".join(f"#define CUTLASS_{a} {b}\n" for a, b in numbers))
    return folder


def _environment(folder, version):
    return Environment(Settings(run_on="none", cutlass=_tree(folder / version, version)), "run")


@pytest.mark.parametrize("command", ["run", "doctor"])
@pytest.mark.parametrize("version", ["3.7.0", ""])
def test_a_cutlass_that_is_too_old_is_refused(tmp_path, command, version):
    finished = conformance(command, f"--cutlass={_tree(tmp_path, version)}", cwd=tmp_path)
    assert (finished.returncode, "too old. The oldest that works is 3.8" in finished.stdout) == (4, True)


def test_a_toolkit_that_is_too_old_is_refused(tmp_path):
    toolkit_with(tmp_path, nvcc="[ $1 = --version ] && echo 'release 12.4, V12.4.131' && exit")
    finished = conformance("run", "--cuda-home=.", cwd=tmp_path)
    assert (finished.returncode, "CUDA 12.4.131 in" in finished.stdout) == (4, True), finished.stdout


def test_a_newer_version_runs_and_says_that_it_is_untried(tmp_path):
    assert "CUTLASS 5.0.0 is newer than 4.7" in _environment(tmp_path, "5.0.0").check()[-1]
    assert "newer" not in _environment(tmp_path, "4.7.1").check()[-1]


def test_the_install_allows_the_newest_toolkit():
    needs = map(
        Requirement, tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    assert "13.5.0" in next(need for need in needs if need.name == "cuda-toolkit").specifier


@pytest.mark.parametrize(
    ("kernel", "without", "first"),
    [
        (BLOCKWISE, "3.8.0", "3.9.0"),
        (replace(BLOCKWISE, schedule="warpspecialized_pingpong", tile=(64, 128, 128)), "3.9.0", "3.9.1"),
        (replace(BLOCKWISE, scales_along_k=True), "4.0.0", "4.2.0"),
        (replace(NVFP4, arch=120), "3.8.0", "3.9.0"),
    ],
    ids=["blockwise", "pingpong", "scales along K", "SM120"],
)
def test_a_kernel_that_a_version_does_not_offer_is_skipped_as_that(tmp_path, kernel, without, first):
    case = Case(kernel, "nvcc")
    assert _environment(tmp_path, without).obstacle(case).startswith(f"CUTLASS {without} does not offer")
    assert _environment(tmp_path, first).obstacle(case) is None


def test_blockwise_problems_have_whole_tiles_of_k_only_where_cutlass_needs_them():
    family, built = family_of(BLOCKWISE), BuildFacts({"stages": 3}, 4)
    old, new = (family.problems(family.as_built(BLOCKWISE, {}, Version(v)), built) for v in ("4.0", "4.2"))
    assert [problem.purpose for problem in old] == [problem.purpose for problem in new]
    assert (
        {problem.k % 128 for problem in old if not problem.outside}
        == {0}
        != {problem.k % 128 for problem in new}
    )


def test_a_shipped_issue_holds_only_in_its_versions(tmp_path):
    assert all(issue.cutlass for issue in shipped_issues())
    case = Case(gemm(activation="relu", stages=2), "nvcc")
    held = [
        [issue.id for issue in _environment(tmp_path, v).issues_of(case) if "relu" in issue.id]
        for v in ("3.8.0", "3.9.0", "4.7.0")
    ]
    assert held == [["relu_drops_nans"], ["relu_split_k"], ["relu_split_k"]]


def _with_code(unit, code, prelude=lambda text: text):
    """The unit's real prelude before other code."""
    vars(unit)["source"] = Source(prelude(render(unit.kernel, unit.compiler.side).prelude), code)
    return unit


def test_nvrtc_has_what_later_3x_headers_take_from_the_standard_library():
    environment = Environment(Settings(run_on="none"), "run")
    binary, _ = environment.units(Case(HOPPER, "nvrtc"))
    code = 'extern "C" __global__ void most(int* out) { *out = std::max(4321, 7); }\n'
    assert "4321" in environment.builder.get(_with_code(binary, code)).files[".ptx"].read_text()


def test_cute_s_own_tuple_declarations_give_way_to_a_newer_libcudacxx(tmp_path):
    """The installed libcu++ plays the newer one, and CuTe's declaration is made to clash with it too."""
    clash = ("../cute/container/array.hpp", r"#ifdef CUTE_STL_NAMESPACE_IS_CUDA_STD", r"\g<0>\n#error clash")
    settings = Settings(run_on="none", cutlass=edited_headers(tmp_path, clash), target=Target(80))
    environment = Environment(settings, "run")
    code = 'extern "C" __global__ void f(int* p) { auto [a, b] = cute::make_tuple(4000, 321); *p = a + b; }\n'
    binary, _ = environment.units(Case(SMALL, "nvrtc"))
    unit = _with_code(binary, code, lambda text: re.sub(r"#if CCCL_VERSION >= \d+", "#if 1", text))
    assert "4321" in environment.builder.get(unit).files[".ptx"].read_text()


def test_host_code_that_asks_for_the_driver_s_version_runs_without_a_driver(tmp_path):
    asks = "int version; if (cuDriverGetVersion(&version) || cudaDriverGetVersion(&version)) std::abort();"
    edited_headers(
        tmp_path,
        (
            "gemm/device/gemm_universal_base.h",
            r"dim3 block\(GemmKernel::kThreadCount, 1, 1\);",
            rf"{asks} \g<0>",
        ),
    )
    finished = conformance("run", f"{SMALL.name}_nvrtc", "--cutlass=.", "--run-on=cpu", cwd=tmp_path)
    assert "1 passed" in finished.stdout


def test_an_issue_of_later_versions_leaves_earlier_ones_their_case(tmp_path):
    case = Case(replace(BLOCKWISE, schedule="warpspecialized_pingpong", tile=(64, 128, 128)), "nvcc")
    old, new = ({issue.id for issue in _environment(tmp_path, v).issues_of(case)} for v in ("4.2.1", "4.3.0"))
    assert new - old == {"blockwise_64_rows"}
    assert list(cases_of([case.kernel], Level.STANDARD, ["nvcc"], shipped_issues())) == [case]
