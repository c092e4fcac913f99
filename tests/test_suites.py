"""Suite files as users write them, in a project of their own."""

import pytest

from conformance import Suite, sweep
from conformance.errors import UsageError
from conformance.testgen.registry import EXAMPLE
from tests.support import SMALL, finish, gemm, start

HEAD = """from conformance import Gemm, Suite, sweep
from conformance.elements import f16, f32
from conformance.layouts import ALL_LAYOUTS, TNT
baseline = Gemm(arch=80, a=f16, b=f16, output=f16, accumulator=f32,
                layouts=TNT, alignment=(8, 8, 8), tile=(128, 128, 32), stages=3)
"""


def _collect(folder, text, *options):
    (folder / "test_mine.py").write_text(HEAD + text)
    finished = finish(
        start("pytest", "-p", "conformance.plugin", "--collect-only", "-q", *options, cwd=folder)
    )
    return finished, [line.split("::")[1] for line in finished.stdout.splitlines() if "::" in line]


def test_a_sweep_drops_what_cannot_exist_and_counts_by_reason():
    swept = sweep(gemm(), stages=[1, 2, 3, 40], layouts=["TNT", "ntn"])
    assert len(swept) == 4
    assert swept.dropped == {"a mainloop has at least 2 stages": 2, "the stages must fit in shared memory": 2}


def test_a_sweep_chooses_warps_anew_for_each_tile():
    swept = sweep(gemm(), tile=[(64, 64, 32), (256, 128, 32)])
    assert [kernel.warp_count for kernel in swept] == [(1, 1, 1), (4, 2, 1)]


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda: sweep(SMALL, stage=[3]), "unknown axis 'stage'. Did you mean 'stages'"),
        (lambda: sweep(SMALL, stages=3), r"write stages=\[3\]"),
        (lambda: sweep(SMALL, stages=[]), "has no values"),
        (lambda: sweep(SMALL, tile=(64, 64, 32)), "tile takes 3 values in a tuple, not 64"),
        (lambda: sweep(SMALL, a=["fp16"]), "Did you mean 'f16'"),
        (lambda: sweep(SMALL, stages=[3.0]), "takes values of type int"),
        (lambda: sweep(SMALL, stages=range(1000), swizzle=range(1000)), "the limit is 200,000"),
        (lambda: Suite(), "no kernels"),
        (lambda: Suite(sweep(SMALL, stages=[1])), "1 dropped: a mainloop has at least 2 stages"),
        (lambda: Suite(SMALL, level="weekly"), "unknown level"),
        (lambda: Suite(SMALL, "nightly"), "holds kernels and sweeps, not 'nightly'"),
    ],
)
def test_a_mistake_names_its_cause(declare, cause):
    with pytest.raises(UsageError, match=cause):
        declare()


def test_a_mistake_in_a_file_gives_its_line_and_no_traceback(tmp_path):
    finished, _ = _collect(tmp_path, "mine = Suite(sweep(baseline, stage=[2]))\n")
    assert finished.returncode == 2
    assert "test_mine.py:6: unknown axis 'stage'" in finished.stdout
    assert "suite.py" not in finished.stdout


LEVELS = """
quick = Suite(sweep(baseline, stages=[2]), level="smoke")
usual = Suite(sweep(baseline, stages=[1, 2, 4]))
slow = Suite(sweep(baseline, a=["bf16"], b=["bf16"]), level="nightly")
"""


@pytest.mark.parametrize(
    ("options", "count"),
    [
        (["--level=smoke"], 2),
        ([], 4),
        (["--level=NIGHTLY"], 6),
        (["--compilers=nvrtc"], 2),
        (["--level=nightly", "-m", 'kernel(a="f16", compiler="nvcc")'], 2),
    ],
)
def test_selection_collects_each_case_once(tmp_path, options, count):
    _, names = _collect(tmp_path, LEVELS, *options)
    assert len(names) == len(set(names)) == count


def test_collection_reports_what_sweeps_dropped(tmp_path):
    assert "sweeps dropped 1: a mainloop has at least 2 stages" in _collect(tmp_path, LEVELS)[0].stdout


def test_a_node_id_selects_one_case(tmp_path):
    name = f"test_{EXAMPLE}_nvrtc"
    assert _collect(tmp_path, "mine = Suite(baseline)\n", f"test_mine.py::{name}")[1] == [name]
