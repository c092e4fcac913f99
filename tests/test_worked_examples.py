"""The worked examples of UserKernel pass as they are, and fail on each planted fault."""

import re
import shlex
import shutil
import subprocess
from importlib.resources import files

import pytest

from tests.support import CHECKOUT, HAS_GPU, in_project, needs_cores, replace_in

# Each is an edit of the example's header, and how the failure must start.
FAULTS = {
    "softmax": {
        "wrong_scale": ("scales[row]", "scales[row / 2]", "mismatch"),
        "read_past_the_end": (
            "columns; column += kThreads) largest",
            "columns + 1; column += kThreads) largest",
            "out_of_bounds",
        ),
        "missing_barrier": ("  __syncthreads();\n", "", "race"),
    },
    "experts": {
        "wrong_scale": ("gates[token]", "gates[token ^ (token % 32 == 31)]", "mismatch"),
        "read_past_the_end": (
            "= counts[expert];",
            "= counts[expert] + (counts[expert + 1] == 12345);",
            "out_of_bounds",
        ),
        "missing_barrier": ("  __syncthreads();\n", "", "race"),
    },
    "scaled_mm": {
        "wrong_scale": ("OfEachColumn<float>", "OfEachRow", "mismatch"),
        "read_past_the_end": ("{bias}", "{bias + 8}", "out_of_bounds"),
        # Its barriers are CUTLASS's, so this edit is of a copy of the header below.
        "missing_barrier": ("return true; // Ensure visibility of async gmem", "return false; //", "race"),
    },
}
_BROADCASTS = "cutlass/epilogue/fusion/sm90_visitor_load_tma_warpspecialized.hpp"


def planted(example, fault, folder):
    """Returns the project with that fault, and the options that it needs."""
    project = shutil.copytree(CHECKOUT / "examples" / example, folder / fault)
    if (example, fault) != ("scaled_mm", "missing_barrier"):
        replace_in(project / f"{example}.cuh", *FAULTS[example][fault][:2])
        return project, []
    headers = shutil.copytree(files("cutlass_library") / "source" / "include", folder / "include")
    replace_in(headers / _BROADCASTS, *FAULTS[example][fault][:2])
    return project, [f"--cutlass={headers}"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "compilers"),
    [
        ("softmax", ["nvcc", "nvrtc"]),
        ("experts", ["nvcc", "nvrtc"]),
        ("scaled_mm", ["nvcc"]),
        pytest.param("scaled_mm", ["nvrtc"], marks=needs_cores),
    ],
)
def test_an_example_passes(example, compilers, run_on, tmp_path):
    project = shutil.copytree(CHECKOUT / "examples" / example, tmp_path / "mine")
    finished, results = in_project(project, f"--run-on={run_on}", f"--compilers={','.join(compilers)}")
    assert [each.outcome for each in results.values()] == ["passed"] * len(compilers), finished.stdout


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS["softmax"])
@pytest.mark.parametrize("example", ["softmax", "experts", pytest.param("scaled_mm", marks=needs_cores)])
def test_a_planted_fault_is_caught(example, fault, tmp_path):
    project, options = planted(example, fault, tmp_path)
    _, results = in_project(project, "--run-on=cpu", "--compilers=nvcc", *options)
    (result,) = results.values()
    assert result.text.startswith(FAULTS[example][fault][2]), result.text


@pytest.mark.slow
@pytest.mark.parametrize("example", ["softmax", pytest.param("experts", marks=needs_cores)])
def test_the_reproducer_builds_and_shows_the_fault(example, tmp_path):
    project, _ = planted(example, "wrong_scale", tmp_path)
    _, results = in_project(project, "--compilers=nvcc", "--shrink-time=10")
    (result,) = results.values()
    assert re.search(
        r"^smallest +(rows=2 columns=2|tokens=32 experts=1 n=8 k=8)", result.text, re.MULTILINE
    ), result.text
    build, program = re.search(r"^reproducer +(.*) && (.*)", result.text, re.MULTILINE).groups()
    subprocess.run(shlex.split(build), cwd=project, check=True)
    finished = subprocess.run(shlex.split(program), cwd=project, capture_output=True, text=True)
    assert (finished.returncode, "differ" in finished.stdout) == ((1, True) if HAS_GPU else (2, False))


def test_a_softmax_that_overflows_is_not_blamed_on_rounding(tmp_path):
    project = shutil.copytree(CHECKOUT / "examples" / "softmax", tmp_path / "mine")
    replace_in(project / "softmax.cuh", "logit(column) - largest", "logit(column)")
    (result,) = in_project(project, "--compilers=nvcc")[1].values()
    assert re.match(r"(?s)mismatch.*purpose +large values.*got nan", result.text), result.text
    assert "advice" not in result.text


def test_the_tutorial_s_files_are_the_example_s():
    blocks = re.findall(
        r"```(?:cuda|python)\n(.*?)```", (CHECKOUT / "docs" / "tutorial.md").read_text(), re.DOTALL
    )
    whole = "".join(file.read_text() for file in (CHECKOUT / "examples" / "softmax").glob("*softmax.*"))
    assert blocks
    assert [block for block in blocks if block not in whole] == []
