import pytest

from conformance.reporting.diff import compare_compilers, compare_runs
from conformance.reporting.merge import merge
from tests.junit_files import case, write
from tests.support import conformance

NOT_COMPILED = {"outcome": "failed", "failure": "compile", "ran_on": "none", "registers": "none"}


def _run(path, *cases):
    return merge([write(path, cases)])


@pytest.mark.parametrize(
    ("old", "new", "heading", "detail", "is_regression"),
    [
        ({}, {"outcome": "failed"}, "new failures", "mismatch: 3 of 9", True),
        (None, {"outcome": "failed"}, "new failures", "mismatch", True),
        ({"outcome": "xfailed"}, {"outcome": "failed"}, "new failures", "mismatch", True),
        (NOT_COMPILED, {"outcome": "failed"}, "new failures", "mismatch", True),
        ({"outcome": "failed"}, {"outcome": "failed"}, "still failing", "mismatch", False),
        ({"outcome": "failed"}, {}, "fixed", "failed -> passed on a GPU", False),
        (NOT_COMPILED, {"outcome": "compiled"}, "fixed", "failed -> compiled only", False),
        ({"outcome": "failed"}, {"outcome": "compiled"}, "stopped running", "failed -> compiled only", True),
        ({}, {"outcome": "compiled"}, "stopped running", "passed on a GPU -> compiled only", True),
        ({}, {"ran_on": "cpu"}, "stopped running", "passed on a GPU -> passed on a CPU", True),
        ({"outcome": "not built"}, {}, "started running", "not built -> passed", False),
        ({"outcome": "failed"}, {"outcome": "xfailed"}, "now a known issue", "some_issue", False),
        ({}, None, "vanished", "was passed on a GPU", True),
        (None, {}, "added", "passed on a GPU", False),
        ({}, {"output_digest": "xyz"}, "changed output bits", "abc -> xyz", True),
        (
            {"problems": "30"},
            {"problems": "35", "gpu_problems": "5", "output_digest": "xyz"},
            "changed output bits",
            "abc -> xyz",
            True,
        ),
        (
            {},
            {"output_digest": "xyz", "set_aside": "far"},
            "bits not compared",
            "set_aside none -> far",
            False,
        ),
        (
            {},
            {"registers": 96, "shared_bytes": 8},
            "changed resources",
            "registers 128 -> 96, shared_bytes",
            False,
        ),
        ({"outcome": "compiled"}, {"outcome": "compiled", "spill_bytes": 16}, "more spills", "0 -> 16", True),
        (
            {},
            {"spill_bytes": 16, "resources_of": "launched_kernel"},
            "changed resources",
            "entry points",
            False,
        ),
    ],
)
def test_each_change(tmp_path, old, new, heading, detail, is_regression):
    runs = (
        _run(
            tmp_path / f"{version}.xml",
            *(case(name, cutlass_version=version, **given) for name, given in kernels if given is not None),
        )
        for version, kernels in (("4.2.0", [("same", {}), ("k", old)]), ("4.3.5", [("same", {}), ("k", new)]))
    )
    has_regressed, lines = compare_runs(*runs)
    assert (has_regressed, lines[3], len(lines)) == (is_regression, f"{heading} (1)", 7)
    assert lines[4].startswith("  test_k_nvcc: ")
    assert detail in lines[4]


def test_matrices_are_compared_gpu_by_gpu(tmp_path):
    old = _run(tmp_path / "old.xml", case("k", device="A100"), case("k", "failed"))
    new = _run(tmp_path / "new.xml", case("k", "failed", device="A100"), case("k"))
    has_regressed, lines = compare_runs(old, new)
    assert has_regressed
    assert lines[lines.index("new failures (1)") + 1].startswith("  test_k_nvcc [A100]: ")
    assert "fixed (1)" in lines


@pytest.mark.parametrize(
    ("nvcc", "nvrtc", "differs"),
    [
        ({}, {"spill_bytes": 8}, False),
        ({"outcome": "compiled"}, {"outcome": "not built"}, False),
        ({}, {"output_digest": "xyz"}, True),
        ({}, {"outcome": "failed"}, True),
        ({"outcome": "failed"}, {}, True),
    ],
)
def test_one_run_s_compilers(tmp_path, nvcc, nvrtc, differs):
    cases = [
        case("same"),
        case("same", compiler="nvrtc"),
        case("k", **nvcc),
        case("k", compiler="nvrtc", **nvrtc),
    ]
    assert compare_compilers(_run(tmp_path / "run.xml", *cases))[0] == differs


def test_the_command_exits_1_unless_it_compared_whole_runs(tmp_path):
    write(tmp_path / "old.xml", [case("k")])
    write(tmp_path / "half.xml", [case("k")], shard="1/2")
    assert conformance("diff", "old.xml", "old.xml", cwd=tmp_path).returncode == 0
    for files, cause in (
        (["old.xml", "half.xml"], "missing shard 2/2"),
        (["old.xml"], "no case is on both sides"),
    ):
        finished = conformance("diff", *files, cwd=tmp_path)
        assert (finished.returncode, cause in finished.stdout) == (1, True)
