"""Build, change an input, build again: the cache must never answer with what the old input gave."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.toolchain import builder
from conformance.toolchain.compilers import Nvcc, Nvrtc
from conformance.toolchain.dependencies import read_makefile_rule
from conformance.toolchain.headers import Cutlass, headers_under
from conformance.verdict import Failure, MachineTrouble
from tests.kernels import REDUCTION
from tests.planted import edited_headers
from tests.support import CHECKOUT, conformance, finish, read_junit, start
from tests.tiny import Project, toolkit_with

OLD, NEW = (f"constexpr int kValue = {value};\n" for value in (1111, 2222))


@pytest.fixture(params=[Nvcc, Nvrtc], ids=["nvcc", "nvrtc"])
def project(tmp_path, request):
    return Project(tmp_path / "my pröject #1", request.param)


def _in_a_linked_folder(project):
    project.header.write_text('#include "cutlass/arch/deep/value.h"\n')
    (project.header.parent / "arch").mkdir()
    (project.header.parent / "arch" / "deep").symlink_to(project.folder / "elsewhere")
    return project.write("elsewhere/value.h", OLD)


def _in_another_folder_of_include(project):
    project.header.write_text('#include "cutlass_extensions/value.h"\n')
    return project.write("include/cutlass_extensions/value.h", OLD)


def _outside_the_tree(project):
    project.header.write_text('#include "../../value.txt"\n')
    return project.write("value.txt", OLD)


@pytest.mark.parametrize("place", [_in_a_linked_folder, _in_another_folder_of_include, _outside_the_tree])
def test_an_edit_is_built_wherever_the_header_lies(project, place):
    header = place(project)
    assert "1111" in project.ptx()
    header.write_text(NEW)
    assert "2222" in project.ptx()
    header.write_text(OLD)
    assert ("1111" in project.ptx(), project.builds) == (True, 2)


def test_a_link_that_is_pointed_elsewhere_is_an_edit(project):
    project.header.write_text('#include "value.h"\n')
    link = project.header.with_name("value.h")
    for name, text in {"old.h": OLD, "new.h": NEW}.items():
        link.unlink(missing_ok=True)
        link.symlink_to(project.write(name, text))
        assert text[-6:-2] in project.ptx()


@pytest.mark.parametrize("rival", ["first/deep/value.h", "include/cutlass/deep/value.h"])
def test_a_new_file_that_hides_the_old_one_is_built(project, rival):
    project.header.write_text('#include "deep/value.h"\n')
    project.write("second/deep/value.h", OLD)
    assert "1111" in project.ptx(include=["first", "second"])
    project.write(rival, NEW)
    assert "2222" in project.ptx(include=["first", "second"])


def test_a_new_file_that_a_header_asks_about_is_built(project):
    project.header.write_text(f'#if __has_include("local.h")\n{NEW}#else\n{OLD}#endif\n')
    assert "1111" in project.ptx()
    project.write("include/local.h", "")
    assert "2222" in project.ptx()


def test_an_edit_rebuilds_only_the_kernels_that_include_the_header(project):
    blackwell = project.write("include/cutlass/blackwell.h", OLD)
    project.ptx()
    project.ptx(header="cutlass/blackwell.h")
    blackwell.write_text(f"// A comment.\n{OLD}")
    project.write("include/cutlass/unrelated.h", NEW)
    project.ptx()
    assert project.builds == 2
    project.ptx(header="cutlass/blackwell.h")
    assert project.builds == 3


def test_a_copy_of_the_tree_elsewhere_shares_the_entry(project, tmp_path):
    project.ptx()
    project.folder = shutil.move(project.folder, tmp_path / "a,b 'c' $d")
    assert ("1111" in project.ptx(), project.builds) == (True, 1)


def test_a_run_on_another_tree_is_not_waited_for(tmp_path, monkeypatch):
    ours, theirs = (Project(tmp_path / name, Nvrtc) for name in ("ours", "theirs"))
    theirs.header.write_text(NEW)
    (theirs.folder / "cache").symlink_to(ours.builder()._cache.folder)
    seen = []
    _meanwhile(
        monkeypatch, lambda: seen.append(ThreadPoolExecutor().submit(theirs.ptx).result(60)) or (lambda: None)
    )
    assert ("1111" in ours.ptx(), "2222" in seen[0]) == (True, True)


def _stash_the_file(project):
    project.header.write_text(OLD)
    return lambda: project.header.write_text("#error broken\n")


def _swap_the_folder(project):
    folder = project.header.parent
    folder.rename(project.folder / "broken")
    project.write("include/cutlass/cutlass.h", OLD)
    return lambda: (shutil.rmtree(folder), (project.folder / "broken").rename(folder))


def _meanwhile(monkeypatch, change, times=1):
    """`change` comes just before the compiler starts, and what it returns just after it ends."""
    compile_batch, left = builder.compile_batch, [change] * times

    def interfering(*arguments):
        undo = left.pop()() if left else lambda: None
        try:
            return compile_batch(*arguments)
        finally:
            undo()

    monkeypatch.setattr(builder, "compile_batch", interfering)


@pytest.mark.parametrize("mend", [_stash_the_file, _swap_the_folder])
def test_a_header_that_is_good_only_while_the_compiler_reads_it_passes_nothing(project, monkeypatch, mend):
    project.header.write_text("#error broken\n")
    _meanwhile(monkeypatch, lambda: mend(project))
    for _ in range(2):
        with pytest.raises(Failure, match="broken"):
            project.ptx()


def test_a_header_that_is_broken_only_while_the_compiler_reads_it_fails_nothing(project, monkeypatch):
    def spoil():
        project.header.write_text("#error broken\n")
        return lambda: project.header.write_text(OLD)

    _meanwhile(monkeypatch, spoil)
    unit = project.unit()
    assert unit.compiler.tools.headers_digest
    assert "1111" in project.builder().get(unit).files[".ptx"].read_text()


def test_a_header_that_never_holds_still_is_no_verdict(project, monkeypatch):
    _meanwhile(monkeypatch, lambda: project.header.touch, times=9)
    with pytest.raises(MachineTrouble, match=r"cutlass\.h kept changing"):
        project.ptx()


def test_a_run_builds_nothing_from_other_headers_than_it_reports(project):
    unit = project.unit()
    assert unit.compiler.tools.headers_digest
    project.header.write_text(NEW)
    with pytest.raises(MachineTrouble, match=r"cutlass\.h changed during the run"):
        project.builder().get(unit)
    assert "2222" in project.ptx()


def test_another_ptxas_behind_the_same_nvcc_is_run(tmp_path):
    project = Project(tmp_path, Nvcc, toolkit_with(tmp_path / "cuda", ptxas=""))
    project.ptx()
    toolkit_with(tmp_path / "cuda", ptxas="echo 'ptxas fatal : planted'; exit 1")
    with pytest.raises(Failure, match="planted"):
        project.ptx()


def test_a_compiler_that_does_not_say_what_it_read_fills_no_cache(tmp_path, monkeypatch):
    flags = Nvrtc.flags
    monkeypatch.setattr(Nvrtc, "flags", lambda *given: [f for f in flags(*given) if not f.endswith("-H")])
    with pytest.raises(MachineTrouble, match="does not say which headers it read"):
        Project(tmp_path, Nvrtc).ptx()


@given(st.lists(st.text("ab/.é #$:", min_size=1), max_size=5))
def test_a_makefile_rule_reads_back(paths):
    escaped = (path.replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$") for path in paths)
    assert read_makefile_rule("batch.o : " + " \\\n  ".join(escaped) + "\n") == paths


@pytest.mark.slow
def test_a_user_s_header_is_followed_as_the_compilers_follow_it(tmp_path):
    shutil.copytree(CHECKOUT / "examples" / "own_kernel", tmp_path, dirs_exist_ok=True)
    (tmp_path / "store").mkdir()
    lines = ['\ufeff#include "behind_a_bom.h"', '#define NAME "by_a_macro.h"', "#include NAME"]
    lines += ['#include "beside_the_link.h"', '#include "beside_the_target.h"', '#include "my_gemm.cuh"']
    (tmp_path / "store" / "all.cuh").write_text("\n".join(lines) + "\n", encoding="utf-8")
    (tmp_path / "link.cuh").symlink_to("store/all.cuh")
    included = ["behind_a_bom.h", "by_a_macro.h", "beside_the_link.h", "store/beside_the_target.h"]
    for name in included:
        (tmp_path / name).write_text(f"// {name}\n")
    (tmp_path / "test_my_kernels.py").write_text(
        "from conformance import Suite, UserGemm\n"
        "suite = Suite(UserGemm(arch=80, header='link.cuh', type='my::Linear', include='.'))\n"
    )

    def run():
        return finish(start("pytest", "-pconformance.plugin", "--run-on=none", "-knvcc", cwd=tmp_path)).stdout

    assert "1 case compiled" in run()
    for name in included:
        (tmp_path / name).write_text("#error planted\n")
        assert f"{name}:1:2: error: #error planted" in run()
        (tmp_path / name).write_text(f"// {name}\n")
    assert "building" not in run()


def _git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


def test_two_trees_of_one_version_are_told_apart(tmp_path):
    tree = edited_headers(tmp_path / "with, a comma")
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        _git(tree, *step)
    commit, name, properties = _git(tree, "rev-parse", "HEAD"), f"test_{REDUCTION.name}_nvcc", []
    for run in ("old", "new"):
        finished = conformance("run", name, f"--cutlass={tree}", f"--junitxml={run}.xml", cwd=tmp_path)
        assert finished.returncode == 0, finished.stdout
        properties.append(read_junit(tmp_path / f"{run}.xml")[name].properties)
        with (tree / "include/cutlass/gemm/collective/sm100_mma_warpspecialized.hpp").open("a") as header:
            header.write("// A comment.\n")
    assert "building" not in finished.stdout
    assert [each["cutlass_commit"] for each in properties] == [commit, f"{commit}-dirty"]
    old, new = (
        f"CUTLASS 4.2.0, headers {each['cutlass_headers'][:8]}, commit {commit[:10]}" for each in properties
    )
    assert old != new
    compared = conformance("diff", "old.xml", "new.xml", cwd=tmp_path).stdout
    assert all(words in compared for words in (f"{old}\n", f"{new}-dirty\n", "1 compared, 0 regressions"))
    assert "Passed: 2 passed" in conformance("report", "old.xml", "new.xml", cwd=tmp_path).stdout


def test_headers_that_merely_lie_in_a_repository_have_no_commit(tmp_path):
    (tmp_path / "README").touch()
    for step in (["init"], ["add", "."], ["commit", "-m", "Mine"]):
        _git(tmp_path, *step)
    assert Cutlass(Project(tmp_path / "venv", Nvcc).header.parents[1]).commit is None


def test_a_tree_s_digest_follows_links_but_no_loop(tmp_path):
    project = Project(tmp_path, Nvcc)
    _in_a_linked_folder(project)
    (project.header.parent / "loop").symlink_to(".")
    project.write("include/cutlass/.cutlass.h.swp", "")
    assert headers_under(tmp_path / "include") == ["cutlass/arch/deep/value.h", "cutlass/cutlass.h"]
