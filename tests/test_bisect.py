"""`conformance bisect`, in a repository with a planted culprit and commits that cannot be tested."""

from types import SimpleNamespace

import pytest

from tests.forked import Fork
from tests.support import conformance, replace_in

NAME = "SM50_Device_TileIterator_f32t_96x16_threads192_align1_down_host"
ITERATOR = "cutlass/transform/threadblock/predicated_tile_access_iterator.h"
RIGHT, WRONG = "coord.strided() < extent.strided() &&", "coord.strided() + 1 < extent.strided() &&"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    fork, commits = Fork(tmp_path_factory.mktemp("bisect")), {}
    fork.git("tag", "start")

    def commit(label, header=ITERATOR, old="#pragma once", new=None):
        replace_in(fork.include / header, old, new or f"{old}\n// {label}")
        commits[label] = fork.commit(label)

    commit("too_old", "cutlass/version.h", "CUTLASS_MAJOR 4", "CUTLASS_MAJOR 2")
    commit("new_again", "cutlass/version.h", "CUTLASS_MAJOR 2", "CUTLASS_MAJOR 4")
    commit("broken", old="#pragma once", new="#pragma once\n#error broken")
    commit("mended", old="#pragma once\n#error broken", new="#pragma once")
    commit("culprit", old=RIGHT, new=WRONG)
    commit("broken_again", old="#pragma once", new="#pragma once\n#error broken")
    # The fix is on a branch that lacks the later commits, as a release's is.
    fork.git("checkout", "--quiet", "-b", "release", commits["culprit"])
    commit("fix", old=WRONG, new=RIGHT)
    fork.git("checkout", "--quiet", "main")
    commit("last", old="#pragma once\n#error broken", new="#pragma once")
    fork.git("checkout", "--quiet", "-b", "hidden", commits["broken"])
    commit("hidden", old=RIGHT, new=WRONG)
    commit("shown", old="#pragma once\n#error broken", new="#pragma once")
    fork.git("checkout", "--quiet", "main")
    replace_in(fork.include / ITERATOR, "#pragma once", "#pragma once\n#error work in progress")
    return SimpleNamespace(fork=fork, **commits)


def _bisect(history, good, bad, *options):
    fork = history.fork

    def state():
        files = {path: path.stat().st_mtime_ns for path in (fork.top / ".git").rglob("*")}
        return files, (fork.include / ITERATOR).read_text()

    before = state()
    finished = conformance("bisect", good, bad, NAME, f"--cutlass={fork.top}", *options, cwd=fork.project)
    assert state() == before
    return finished.returncode, finished.stdout.splitlines()


@pytest.mark.slow
def test_it_finds_the_culprit_and_blames_no_commit_that_does_not_build(history):
    code, lines = _bisect(history, "start", "main")
    assert (code, lines[-1].startswith(f"first bad commit: {history.culprit}")) == (0, True), lines
    assert any(line.startswith("skip") and "broken" in line for line in lines), lines


def test_it_finds_a_fix_on_another_branch(history):
    code, lines = _bisect(history, "release", "main")
    assert (code, lines[-1].startswith(f"first good commit: {history.fix}")) == (0, True), lines


def test_a_culprit_among_skipped_commits_is_left_open(history):
    code, lines = _bisect(history, history.new_again, "hidden")
    suspects = {line.split()[-1] for line in lines if line.startswith("suspect")}
    assert (code, suspects, lines[-1][:9]) == (1, {"broken", "hidden", "shown"}, "undecided"), lines


@pytest.mark.parametrize(
    ("good", "bad", "option", "words"),
    [
        ("too_old", "last", "", "cannot be tested, and so is no good end: CUTLASS 2.2.0"),
        ("mended", "broken_again", "", "is no bad end: it does not build"),
        ("new_again", "mended", "", "is not bad: the case passes"),
        ("culprit", "last", "", "is not good: "),
        ("last", "last", "", "the same commit"),
        ("mended", "last", "--run-on=none", "only compiles is neither good nor bad"),
    ],
)
def test_both_ends_are_checked(history, good, bad, option, words):
    code, lines = _bisect(history, getattr(history, good), getattr(history, bad), *option.split())
    assert (code, words in lines[-1]) == (4, True), lines


def test_the_installed_headers_are_no_repository(tmp_path):
    finished = conformance("bisect", "v1", "v2", NAME, cwd=tmp_path)
    assert (finished.returncode, "no git repository tracks" in finished.stdout) == (4, True), finished.stdout
