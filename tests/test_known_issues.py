import pytest

from conformance.testgen.known_issues.files import shipped_issues
from conformance.testgen.registry import problem_classes
from tests.kernels import problems_of, shipped_kernels
from tests.support import CHECKOUT, conformance, gemm, read_junit


@pytest.mark.parametrize("issue", shipped_issues(), ids=lambda issue: issue.id)
def test_each_issue_has_a_case_in_the_suites_and_a_place_in_the_docs(issue):
    assert issue.problems in (*problem_classes(), None)
    assert any(map(issue.touches, shipped_kernels()))
    assert issue.witness is None or (issue.witness in shipped_kernels() and issue.touches(issue.witness))
    assert not issue.problems or any(map(issue.covers, problems_of(issue.witness, 4)))
    pages = (CHECKOUT / "docs" / page for page in ("findings.md", "conversion.md"))
    assert any(f"`{issue.id}`" in page.read_text() for page in pages)


@pytest.mark.slow
def test_no_kernel_loses_more_than_a_third_of_its_legal_problems():
    for kernel in shipped_kernels():
        every = [problem for problem in problems_of(kernel, 4) if not problem.may_be_refused]
        issues = [issue for issue in shipped_issues() if issue.touches(kernel)]
        lost = [problem for problem in every if any(issue.covers(problem) for issue in issues)]
        assert len(lost) <= len(every) / 3, kernel.name


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"stages": 2}, set()),
        ({"stages": 12}, {"k_zero_reads"}),
        ({"stages": 2, "activation": "relu"}, {"relu_split_k", "relu_drops_nans"}),
        ({"stages": 2, "activation": "leaky_relu"}, {"leaky_relu_split_k"}),
        ({"stages": 2, "activation": "relu", "stream_k": True}, {"stream_k_zero", "relu_drops_nans"}),
    ],
)
def test_an_issue_touches_only_its_own_kernels(changes, expected):
    of_all = {"unchecked_addresses", "empty_output_launches"}
    assert {issue.id for issue in shipped_issues() if issue.touches(gemm(**changes))} == expected | of_all


@pytest.mark.parametrize("warps", [(1, 1, 1), (2, 1, 1), (1, 2, 1), (2, 2, 1), (1, 4, 1)])
@pytest.mark.parametrize("n", [128, 256])
def test_only_wide_warps_are_touched_and_the_default_is_not_wide(n, warps):
    (issue,) = (issue for issue in shipped_issues() if issue.id == "wide_warp_f16")
    assert issue.touches(gemm(tile=(64, n, 32), warps=warps)) == (n // warps[1] >= 128)
    assert gemm(tile=(256, n, 32)).warp_shape[1] == 64


@pytest.mark.slow
def test_a_wholly_wrong_kernel_fails_and_names_its_issue_and_only_its_witness_xfails(tmp_path):
    name = gemm(tile=(64, 128, 32), warps=(2, 1, 1)).name
    ordinary, witness = f"test_{name}_nvrtc", f"test_{name}_known_wide_warp_f16_nvrtc"
    finished = conformance("run", ordinary, witness, "--run-on=cpu", "--junitxml=junit.xml", cwd=tmp_path)
    results = read_junit(tmp_path / "junit.xml")
    assert finished.returncode == 1
    assert (results[ordinary].outcome, results[witness].outcome) == ("failure", "xfailed")
    assert "known       wide_warp_f16: " in results[ordinary].text
    assert "wide_warp_f16" not in results[ordinary].properties["set_aside"]
