"""UserKernel: what a description can say, and each way in which a wrong one or a wrong kernel must fail."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance import Scalar, Size, Tensor, UserKernel
from conformance.errors import UsageError
from conformance.execution.device import CPU
from conformance.kernels.families.user_kernel.extents import extent, split_axes
from conformance.kernels.fields import overridden
from conformance.reference.tracking import Arithmetic
from conformance.testgen.family import BuildFacts
from conformance.testgen.registry import family_of
from conformance.verdict import Failure
from tests.support import CHECKOUT, in_project

DATA = CHECKOUT / "tests" / "data"
VECTOR = Tensor("f32", "n")
PLAIN = UserKernel(
    arch=80,
    header=DATA / "launch_functions.cuh",
    function="my::twice",
    sizes={"n": Size(tile=32)},
    inputs={"x": VECTOR},
    outputs={"y": VECTOR},
    reference=lambda x: 2 * x,
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my kernels")
    shutil.copy(DATA / "launch_functions.cuh", folder)
    shutil.copy(DATA / "launch_functions.py", folder / "test_mine.py")
    return folder


def _by_label(results):
    return {name.partition("UserKernel_")[2]: result for name, result in results.items()}


@pytest.fixture(scope="module")
def results(project, run_on):
    selection = "nvcc or right or under_nvrtc or flushed"
    return _by_label(in_project(project, "-k", selection, f"--run-on={run_on}")[1])


@pytest.mark.slow
@pytest.mark.parametrize(
    "label", ["layer_norm", "in_place", "packed", "in_half", "stated_bound", "fast_curves"]
)
def test_a_right_kernel_passes_under_both_compilers(results, label):
    first, second = (results[f"right_{label}_{compiler}"] for compiler in ("nvcc", "nvrtc"))
    assert (first.outcome, second.outcome) == ("passed", "passed"), first.text + second.text
    assert int(first.properties["problems"]) >= 9
    # Only exact results make a digest.
    assert (first.properties["output_digest"] != "none") == (label in ("in_place", "packed", "in_half"))
    assert first.properties["output_digest"] == second.properties["output_digest"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("label", "start"),
    [
        ("under_nvrtc_nvrtc", r"mismatch: \d+ of \d+ elements of y differ \(exact comparison\)"),
        ("flushed_by_a_flag_nvcc", "mismatch"),
        ("flushed_by_a_flag_nvrtc", "mismatch"),
        (
            "unstated_half_nvcc",
            "(?s)mismatch.*advice +The check is for arithmetic in f32, and the kernel has some in 16",
        ),
        ("unfollowed_nvcc", "vacuous: the reference uses arccos, and the harness cannot follow"),
        ("huge_bound_nvcc", "vacuous: within the stated bound, the reference ignores the input x"),
        ("ignored_nvcc", "vacuous: the reference ignores the input unused"),
        ("nothing_nvcc", "vacuous: my::nothing launched no kernel"),
        ("declines_nvcc", "refused: my::declines refused a legal problem: cudaError_t 1"),
        ("unwritten_nvcc", "mismatch: no kernel wrote to z"),
        (
            "too_few_nvcc",
            "compile: my::first_of_two takes 4 parameters, and the description gives 3\ngiven +x, y, n",
        ),
        (
            "swapped_nvcc",
            "compile: parameter 2 of my::twice is a pointer, and the description gives n, which is an int",
        ),
        ("a_template_nvcc", "compile: no overload of my::layer_norm takes the description's 3 arguments"),
        ("returns_an_int_nvcc", "compile: my::counts must return void, cudaError_t or cutlass::Status"),
    ],
)
def test_a_fault_fails_with_its_cause(results, label, start):
    assert re.match(start, results[label].text), results[label].text


@pytest.mark.slow
def test_nvcc_s_build_of_a_kernel_that_only_nvrtc_gets_wrong_passes(results):
    assert results["under_nvrtc_nvcc"].outcome == "passed"


@pytest.mark.slow
def test_a_failure_shrinks_to_the_edge_of_the_fault(project, run_on):
    _, found = in_project(project, "-k", "declines_nvcc", f"--run-on={run_on}", "--shrink-time=120")
    assert re.search(r"^smallest +n=41$", _by_label(found)["declines_nvcc"].text, re.MULTILINE)


@pytest.mark.slow
def test_a_compile_error_names_a_line_that_exists(results, project):
    file, line = re.search(r"^file +(.*):(\d+)$", results["misspelt_nvcc"].text, re.MULTILINE).groups()
    assert "my::twcie" in Path(project, file).read_text().splitlines()[int(line) - 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "ran", "summary"),
    [
        ("My layers\n\nlayer;ROWS;columns\na;3;70\nb;2;4\n", {"layer_norm": "1"}, "1 ran"),
        ("m,n,k,alpha\n3,70,5,-0.5\n", {"layer_norm": "0", "in_place": "1", "packed": "1"}, "2 ran"),
    ],
)
def test_shapes_reach_the_sizes_of_their_names(project, results, content, ran, summary):
    (project / "shapes.csv").write_text(content)
    finished, found = in_project(
        project, "-k", "nvcc and right and not stated and not half and not curves", "--problems=shapes.csv"
    )
    counts = {name[6:-5]: each.properties.get("shapes") for name, each in _by_label(found).items()}
    assert ({name: count for name, count in counts.items() if count}, finished.returncode) == (ran, 0)
    assert summary in finished.stdout


@pytest.mark.slow
def test_a_file_of_shapes_for_no_selected_kernel_names_the_missing_columns(project):
    (project / "other.csv").write_text("tokens,width\n3,4\n")
    finished, _ = in_project(project, "-k", "layer_norm", "--problems=other.csv")
    assert (finished.returncode, "the columns rows and Columns" in finished.stdout) == (4, True), (
        finished.stdout
    )


def test_a_stated_f32_holds_tensor_cores_to_it():
    facts = dict.fromkeys(("multiplies_tf32", "multiplies_fp8", "sums_in_f16", "approximates_tanh"), 1)
    assert (
        str(PLAIN.arithmetic_of(facts | {"capability": 100})) == "f32, tf32 products, f16 sums, tanh.approx"
    )
    strict = replace(PLAIN, compute="f32").arithmetic_of(facts | {"capability": 90})
    assert str(strict) == "f32, FP8 sums of 14 bits, tanh.approx"


def _problems(kernel):
    built = overridden(kernel, arithmetic=Arithmetic())
    family = family_of(kernel)
    problems = family.problems(built, BuildFacts({}, CPU.multiprocessors))
    return {each.purpose: family.trial(built, each, np.random.default_rng(1)) for each in problems}


def test_problems_keep_to_each_size_and_pad_strides_by_what_lines_are_aligned_to():
    matrix = {"x": Tensor("f16", "b m n", strides="batch ldx")}
    sizes = {"b": Size(most=2), "m": Size(tile=16, least=5), "n": Size(tile=64, multiple=4)}
    trials = _problems(replace(PLAIN, sizes=sizes, inputs=matrix, outputs={"y": Tensor("f16", "b m n")}))
    every = [trial.arguments for trial in trials.values()]
    assert {each["b"] for each in every} == {1, 2}
    assert {5, 15, 16, 17, 32, 47, 145} <= {each["m"] for each in every}
    assert {4, 60, 64, 68, 128, 188, 580} <= {each["n"] for each in every}
    assert {each["ldx"] - each["n"] for each in every} == {0, 4}
    assert {each["batch"] - each["m"] * each["ldx"] for each in every} == {0, 12}
    assert np.abs(trials["all the bits of x"].operands["x"]).max() > 1024


def test_values_suit_the_reference_and_the_output():
    logarithms = _problems(replace(PLAIN, reference=lambda x: np.log(x)))
    assert all((trial.operands["x"] > 0).all() for trial in logarithms.values())
    assert logarithms["large values"].operands["x"].max() > 100
    narrow = _problems(replace(PLAIN, outputs={"y": Tensor("e4m3", "n")}, reference=lambda x: 100 * x))
    assert max(np.abs(trial.operands["x"]).max() for trial in narrow.values()) <= 4
    quadratic = replace(PLAIN, reference=lambda x: np.outer(x, x).sum(1))
    assert "more tiles than multiprocessors" in _problems(PLAIN).keys() - _problems(quadratic).keys()
    scaled = {"x": VECTOR, "s": Scalar("f32")}
    assert "s of 0" in _problems(replace(PLAIN, inputs=scaled, reference=lambda x, s: x * s))
    assert "s of 0" not in _problems(replace(PLAIN, inputs=scaled, reference=lambda x, s: x / s))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"reference": lambda x: x[:1]}, r"returns the shape \(1,\) for y, which has the shape \(33,\)"),
        ({"reference": lambda x: (x, x)}, "must return y"),
        ({"reference": lambda x: None}, "must return real numbers"),
        ({"reference": lambda x: {}["oops"]}, "the reference raised KeyError"),
        ({"reference": lambda x: 0 * x}, "ignores the input x"),
        ({"reference": lambda x: np.sqrt(-1 - x * x)}, "gives NaN in y"),
        ({"inputs": {"x": VECTOR, "tiny": Scalar("f32", 1e-9)}}, "ignores the input tiny"),
        (
            {"inputs": {"x": Tensor("f32", "n", values=[1, 2])}},
            r"values of x must be numbers of the shape \(33,\)",
        ),
        ({"inputs": {"x": Tensor("u8", "n", values=300)}}, "have 300, which u8 does not hold"),
        ({"bound": lambda y: y[:2]}, "the bound must be a number, or an array of the output's shape"),
    ],
)
def test_a_reference_that_proves_nothing_is_vacuous(changes, words):
    with pytest.raises(Failure, match=f"^vacuous: .*{words}"):
        _problems(replace(PLAIN, **changes))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"function": "f(); evil"}, "it has ';' in it"),
        ({"sizes": [32]}, "sizes takes a dictionary"),
        ({"sizes": {"m": Size()}}, "unknown size 'n'"),
        ({"sizes": {"n": 1.5}}, "takes a Size, a number, a formula or a function"),
        ({"sizes": {"n": Size(), "x": Size()}}, "the name x already means something else"),
        ({"inputs": {'x"); evil("': VECTOR}}, "cannot be the name of a Python parameter"),
        ({"inputs": {"x": "f32"}}, "takes a Tensor"),
        ({"inputs": {}}, "at least one input"),
        ({"inputs": {"x": Tensor("f32", "n-1")}}, r"with n=1, x has the shape \(0,\)"),
        ({"inputs": {"x": Tensor("f32", "__import__('os')")}}, "is no extent"),
        ({"inputs": {"x": Tensor("s4", "n")}}, "ends within a byte"),
        ({"outputs": {"x": Tensor("f16", "n")}}, "must describe it alike"),
        ({"outputs": {"y": Scalar("f32")}}, "cannot be a Scalar"),
        ({"reference": lambda xx: xx}, "Did you mean 'x'"),
        ({"reference": np.exp}, "Wrap it in a lambda"),
        ({"arguments": "x z n"}, "unknown argument 'z'"),
        ({"arguments": "x n"}, "leaves out y"),
        ({"compute": "s8"}, "compute takes"),
        ({"bound": -1}, "from 0 up"),
        ({"defines": {"A": "1\n#error"}}, "must be one line"),
        ({"defines": ["1A"]}, "defines takes macros"),
        ({"flags": ["-DA=$(touch x)"]}, "each one word"),
        ({"flags": "-arch=sm_90"}, "--target and the field arch"),
    ],
)
def test_a_bad_field_names_its_cause(changes, words):
    with pytest.raises(UsageError, match=words):
        replace(PLAIN, **changes)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Tensor("fp16", "n"), "Did you mean 'f16'"),
        (lambda: Tensor("cf32", "n"), "with a last axis of 2"),
        (lambda: Tensor("f16", "n", strides="ld"), "the last is contiguous"),
        (lambda: Tensor("f32", "n", alignment=2), "from one element to 256"),
        (lambda: Size(tile=0), "whole number from 1"),
        (lambda: Size(multiple=8, least=9, most=15), "no multiple of 8"),
    ],
)
def test_a_bad_part_names_its_cause(make, words):
    with pytest.raises(UsageError, match=words):
        make()


@given(st.integers(1, 999), st.integers(1, 99), st.sampled_from(["", " "]), st.sampled_from([" ", ", ", ","]))
def test_axes_read_alike_however_they_are_spaced(k, part, gap, separator):
    axes = split_axes(
        separator.join([f"k{gap}/{gap}{part}", f"({gap}k{gap}+{gap}1{gap}){gap}//{gap}{part}", "3"])
    )
    assert [extent(axis, {"k": k}) for axis in axes] == [len(range(0, k, part)), (k + 1) // part, 3]
