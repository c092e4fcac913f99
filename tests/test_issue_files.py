"""Users' own files of known issues."""

from dataclasses import replace

import pytest

from conformance.errors import UsageError
from conformance.testgen.known_issues.files import known_issues, shipped_issues
from conformance.testgen.known_issues.issue import Circumstances
from tests.kernels import REDUCTION
from tests.planted import edited_headers
from tests.support import conformance, read_junit

CLEAN = """format = 1
[[issue]]
id = "ours"
kernels = ["*_Reduction_*"]
failures = ["mismatch", "out_of_bounds"]
reason = "Why."
"""
HERE = Circumstances("nvrtc", ("NVIDIA H200", "NVIDIA", "H200", "sm90"), "13.0.88", "4.2.0")


def _read(folder, content):
    (folder / "mine.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return known_issues([folder / "mine.toml"])[len(shipped_issues()) :]


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("format = 1", 'title = "Ours"\n\n'),
        CLEAN.replace("issue", "Issue").replace("kernels", "Kernels").replace("Reduction", "REDUCTION"),
        CLEAN.replace('["mismatch", "out_of_bounds"]', '"Mismatch; out of bounds"'),
        CLEAN.replace('["*_Reduction_*"]', '" test_*_Reduction_* "'),
    ],
)
def test_a_file_as_people_type_it(tmp_path, typed):
    assert _read(tmp_path, typed) == _read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("", True),
        ('gpus = ["A100", "h200"]', True),
        ('gpus = "sm_90"', True),
        ('gpus = "H20"', False),
        ('compilers = "NVRTC"', True),
        ('compilers = ["nvcc"]', False),
        ('cuda = "13.0"', True),
        ('cuda = "13.1"', False),
        ('cutlass = ">=4.2, <4.3"', True),
        ('cutlass = "<4"', False),
        ('spared = "*_align4_nvrtc"', False),
        ('spared = "*_align4_nvcc"', True),
    ],
)
def test_conditions(tmp_path, condition, holds):
    (issue,) = _read(tmp_path, CLEAN + condition)
    assert issue.holds(REDUCTION, HERE) == holds


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "link = ", "mine.toml: Invalid value"),
        (CLEAN.encode("utf-16"), "mine.toml: it is not UTF-8"),
        (CLEAN + "#" * 2**20, "at most 1,048,576 bytes"),
        (CLEAN.replace("= 1", "= 2"), "it has format 2, and this release reads 1"),
        (CLEAN.replace("[[issue]]", "[issue]"), r"starts with a line \[\[issue\]\]"),
        (CLEAN.replace("[[issue]]", "[[issues]]"), "Did you mean 'issue'"),
        (CLEAN + 'gpu = "H100"', r"mine.toml, issue 1 \(ours\): unknown key 'gpu'. Did you mean 'gpus'"),
        (CLEAN + '[[issue]]\nkernels = "*"\nreason = "x"', "issue 2: it has no failures"),
        (CLEAN.replace("mismatch", "mismach"), "failures: unknown failure 'mismach'"),
        (CLEAN + "cuda = 13.10", "cuda: write 13.1 as text in quotes"),
        (CLEAN + 'cuda = "newest"', "is no range of versions"),
        (CLEAN + 'cuda = ["12.9", "13.0"]', "every clause must hold"),
        (CLEAN + 'problems = "far"', "need a witness"),
        (CLEAN + 'witness = "SM80"', "bad name 'SM80'"),
        ("title = " + "[" * 5000, "nested too deeply"),
        ("a." * 400_000 + "b = 1", "nested too deeply"),
        ("format = " + "1" * 5000, "mine.toml: "),
        ('[[retired]]\nid = "relu_splitk"', "retired 1 .* Did you mean 'relu_split_k'"),
        ('[[retired]]\nreason = "Mended."', "retired 1: it has no id"),
        (CLEAN.replace("ours", "k_zero_reads"), "another issue has the id k_zero_reads"),
    ],
    ids=lambda text: str(text)[-20:],
)
def test_a_malformed_file_gets_its_name_the_entry_and_the_cause(tmp_path, content, cause):
    with pytest.raises(UsageError, match=cause):
        _read(tmp_path, content)


@pytest.mark.slow
def test_a_match_xfails_only_in_the_listed_way_and_a_pass_fails(tmp_path):
    header = "reduction/kernel/reduce_split_k.h"
    edited_headers(
        tmp_path,
        (header, r"accumulator\.clear\(\);", r"\g<0> accumulator[0] = kPartitionsPerStage < 4;"),
        (header, r"struct SharedStorage", r'static_assert(PartitionsPerStage != 5, "planted"); \g<0>'),
    )
    entries = {
        1: ('failures = "mismatch"', "xfailed", None),
        2: ('failures = "timeout"', "failure", "mismatch"),
        3: ('failures = "mismatch"\ngpus = "H200"', "failure", "mismatch"),
        4: ('failures = "mismatch"', "failure", "unexpected_pass"),
        5: ('failures = "compile"', "xfailed", None),
        6: ('failures = "mismatch"\ncutlass = "<4"', "passed", None),
    }
    names = {count: f"test_{replace(REDUCTION, partitions=count).name}_nvrtc" for count in entries}
    issues = (
        f'[[issue]]\nkernels = "{names[n]}"\nreason = "<Why> & how."\n{entries[n][0]}\n' for n in entries
    )
    (tmp_path / "mine.toml").write_text("".join(issues))
    options = ["--cutlass=.", "--run-on=cpu", "--known-issues=mine.toml", "--junitxml=junit.xml"]
    conformance("run", *names.values(), *options, cwd=tmp_path)
    results = read_junit(tmp_path / "junit.xml")
    for count, (_, outcome, failure) in entries.items():
        result = results[names[count]]
        assert (result.outcome, result.properties.get("failure")) == (outcome, failure), result.text
    assert "mine_1: <Why> & how. Seen here as mismatch" in results[names[1]].text
    assert "--known-issues=" in results[names[4]].text
    assert results[names[2]].properties["mismatch_map"].startswith("4x128 4x128 1x2 ")


@pytest.mark.slow
def test_a_fork_retires_an_issue_with_the_lines_that_it_is_shown(tmp_path):
    mend = (r"reinterpret_cast<ElementCompute const &>\(allones\)", "ElementCompute(-1e30f)")
    edited_headers(tmp_path, ("epilogue/thread/linear_combination_relu.h", *mend))
    (issue,) = (issue for issue in shipped_issues() if issue.id == "relu_split_k")
    ordinary, witness = (f"test_{issue.witness.name}{known}_nvrtc" for known in ("", "_known_relu_split_k"))

    def run(*options):
        conformance(
            "run",
            ordinary,
            witness,
            "--cutlass=.",
            "--run-on=cpu",
            "--junitxml=junit.xml",
            *options,
            cwd=tmp_path,
        )
        return read_junit(tmp_path / "junit.xml")

    before = run()
    lines = before[witness].text.partition("--known-issues:\n")[2].splitlines()[:2]
    (tmp_path / "fork.toml").write_text("\n".join(lines))
    after = run("--known-issues=fork.toml")
    assert [result.outcome for result in after.values()] == ["passed"] * 2
    assert "relu_split_k" not in after[ordinary].properties["set_aside"]
    assert int(after[ordinary].properties["problems"]) == int(before[ordinary].properties["problems"]) + 5
