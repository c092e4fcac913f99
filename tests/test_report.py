"""`conformance report`: what it calls green, and how it explains the rest."""

from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from conformance.reporting.merge import merge
from conformance.reporting.report import Report
from tests.junit_files import MARKUP, case, failure, write
from tests.support import conformance, gemm


def _shard(folder, number, *cases, count=3):
    return write(folder / f"{cases[0].name if cases else ''}{number}.xml", cases, shard=f"{number}/{count}")


@pytest.mark.parametrize(
    ("outcomes", "verdict", "is_green"),
    [
        (
            ["passed", "on cpu", "xfailed"],
            "Passed: 1 known issue, 1 passed on a CPU, 1 passed on a GPU",
            True,
        ),
        (["passed", "failed"], "Failed: 1 failed, 1 passed on a GPU", False),
        (["compiled", "not built"], "Nothing ran: 1 not built, 1 compiled only", False),
    ],
)
def test_the_verdict(tmp_path, outcomes, verdict, is_green):
    report = Report(merge([write(tmp_path / "a.xml", [case(n, each) for n, each in enumerate(outcomes)])]))
    assert (report.verdict, report.is_green) == (verdict, is_green)


def test_a_shard_of_one_gpu_does_not_stand_in_for_another_s(tmp_path):
    _shard(tmp_path, 1, case("a"))
    _shard(tmp_path, 2, case("b"))
    _shard(tmp_path, 3)
    assert merge([tmp_path]).defects == []
    _shard(tmp_path, 2, case("c", device="NVIDIA A100"))
    assert merge([tmp_path]).defects == ["missing shard 1/3 of NVIDIA A100, CUDA 13.0.88, CUTLASS 4.2.0"]


@pytest.mark.parametrize(
    ("damage", "defect", "kept"),
    [
        (lambda text: text[: text.rindex("<testcase") + 30], "is not a whole JUnit file", 2),
        (lambda text: "", "is not a whole JUnit file", 0),
        (
            lambda text: text.replace('cases" value="3', 'cases" value="5'),
            "has results for 3 of the 5 cases",
            3,
        ),
        (lambda text: text.replace("conformance_cases", "other"), "does not say how many cases", 3),
        (
            lambda text: text.replace(
                "<testcase", '<testcase name="x.py"><error>boom</error></testcase><testcase', 1
            ),
            "an error outside any verdict, in x.py: boom",
            3,
        ),
    ],
)
def test_a_damaged_file_is_called_out_and_its_cases_are_kept(tmp_path, damage, defect, kept):
    file = write(tmp_path / "a.xml", [case(name) for name in "abc"])
    file.write_text(damage(file.read_text()))
    report = Report(merge([file, write(tmp_path / "b.xml", [case("d")])]))
    assert (report.is_green, report.verdict) == (False, f"Incomplete: {kept + 1} passed on a GPU")
    assert defect in report.merged.defects[0]
    assert defect in report.html()


def test_a_repeated_case_counts_once_and_a_pass_does_not_hide_its_failure(tmp_path):
    files = [
        write(tmp_path / f"{n}.xml", [case("a", each)])
        for n, each in enumerate(["passed", "failed", "passed"])
    ]
    merged = merge([*files, tmp_path])
    assert ([result.status for result in merged.results.values()], merged.repeats) == (["failed"], 2)


def test_the_command_writes_both_files_and_fails_if_a_job_is_missing(tmp_path):
    write(tmp_path / "a.xml", [case("a")])
    assert conformance("report", "a.xml", cwd=tmp_path).returncode == 0
    assert conformance("report", ".", "--expect-files=2", cwd=tmp_path).returncode == 1
    for name in ("report.html", "summary.md"):
        assert "2 JUnit files were expected" in (tmp_path / "reports" / name).read_text()


def test_a_stored_file_of_format_1_opens_whole():
    merged = merge([Path(__file__).parent / "data" / "junit_format_1.xml"])
    assert merged.defects == []
    assert sorted(result.status for result in merged.results.values()) == [
        "failed",
        "known issue",
        "not built",
        "passed on a CPU",
    ]
    report = Report(merged)
    (cause,), (gap,) = report.causes, report.gaps
    assert (report.dates, len(cause.problems)) == ("2026-12-26 09:36 UTC", 18)
    assert report.explain(cause)["where"] == "like the known issue: wide_warp_f16"
    assert (gap.name, gap.xfails, gap.link[-12:]) == ("narrow_integers_wrap", 1, "/issues/3489")
    assert gap.reason.endswith("at any other width.")


def test_markup_stays_text_in_markdown(tmp_path):
    cases = [
        case("<b>_x_|", "failed", text=MARKUP, failure="compile", device="a|b"),
        case("y", set_aside="far (mine)", reason_of_mine=MARKUP, link_of_mine="[x](javascript:y)"),
    ]
    file = write(tmp_path / "a.xml", cases)
    tokens = MarkdownIt().enable("table").parse(Report(merge([file])).markdown())
    pieces = [piece for token in tokens for piece in token.children or ()]
    assert {piece.type for piece in pieces} == {"text", "strong_open", "strong_close"}
    for text in (MARKUP, "test_<b>_x_|_nvcc", "a|b, CUDA 13.0.88", f"{MARKUP} [x](javascript:y)"):
        assert any(text in piece.content for piece in pieces)


def _on(first, *others, **details):
    also = {"also": f"{len(others)} more of 40 problems: {'; '.join(others)}"} if others else {}
    return {"purpose": first, **also, **details}


def _at(line, frame="cutlass/arch/memory.h:1"):
    return f"{frame}:  load\nfrom cutlass/gemm/mma.h:{line}:  copy(a, b);"


OUTSIDE = {"headline": "out_of_bounds: a read of 16 bytes 0 bytes past the end of A (an input)"}
INEXACT = {"headline": "mismatch: 1,024 of 2,048 elements of D differ (beyond the derived bound)"}


@pytest.mark.parametrize(
    ("first", "second", "causes"),
    [
        (_on("long K", "longer K"), _on("dilation", "strides and dilation"), 2),
        (_on("long K", "longer K"), _on("long K", "longer K", "real values", **INEXACT), 1),
        (_on("long K", "longer K"), _on("several tiles", "long K", "longer K"), 1),
        (_on("long K"), _on("long K", *(f"{n} waves" for n in range(9))), 1),
        (_on("long K", "longer K"), _on("one whole tile", "long K", "longer K", *"abcdef"), 2),
        (_on("a", "serial split-K"), _on("b", "a", "serial split-\nK"), 1),
        (_on("random 3"), _on("random 7", "random 11"), 1),
        (_on("a", where="row 9: the last row of tiles"), _on("a", where="x: the last column of tiles"), 2),
        (_on("a", where="row 9: the last row of tiles"), _on("a", where="x: every tile"), 2),
        (_on("a", where="row 9: 3 of 4 tiles"), _on("a", where="x: every tile"), 1),
        (_on("a"), _on("a", **OUTSIDE), 2),
        (_on("a", code=_at(7), **OUTSIDE), _on("a", code=_at(8), **OUTSIDE), 2),
        (_on("a", code=_at(7), **OUTSIDE), _on("b", code=_at(7, "cutlass/arch/memory.h:2"), **OUTSIDE), 1),
        (_on("a", code=_at(7), **OUTSIDE), _on("a", code="not sought, since --locate is 5", **OUTSIDE), 1),
        (_on("a", instruction="ld.global.u8 %r1"), _on("a", instruction="@%p1 cp.async.cg [%r2]"), 2),
        ({"headline": "compile: a.h(1): error: x"}, {"headline": "compile: a.h(2): error: x"}, 2),
        ({"headline": "compile: /x/a.h(1): error: x"}, {"headline": "compile: /y/a.h(1): error: x"}, 1),
        (_on("a", properties={"cause": "of a hunt"}), _on("b", properties={"cause": "of a hunt"}), 1),
    ],
)
def test_causes_are_told_apart_by_kind_problems_and_place(tmp_path, first, second, causes):
    file = write(tmp_path / "a.xml", [failure("a", **first), failure("b", **second)])
    assert len(Report(merge([file])).causes) == causes


@pytest.mark.parametrize(("other", "shown"), [("16", "16 bytes 0 bytes"), ("8", "N bytes N bytes")])
def test_a_cause_keeps_its_numbers_unless_they_differ(tmp_path, other, shown):
    headlines = [OUTSIDE["headline"], OUTSIDE["headline"].replace("16", other)]
    cases = [failure(number, headline=each, purpose="a") for number, each in enumerate(headlines)]
    (cause,) = Report(merge([write(tmp_path / "a.xml", cases)])).causes
    assert str(cause) == f'out_of_bounds: a read of {shown} past the end of A (an input), on "a"'


def test_a_cause_says_what_sets_its_cases_apart_from_the_passes(tmp_path):
    def name(stages, layouts):
        return gemm(stages=stages, layouts=layouts).name

    cases = [failure(name(4, each), "nvrtc", **_on("long K", "longer K", each)) for each in ("TNT", "NNT")]
    cases += [case(name(3, "TNT"), compiler="nvrtc"), case(name(4, "TNT"))]
    report = Report(merge([write(tmp_path / "a.xml", cases)]))
    (lines,) = map(report.explain, report.causes)
    shared = lines.pop("2 kernels share")
    assert lines == {"fails on": "long K; longer K", "unlike the passes": "stages=4", "only with": "nvrtc"}
    assert ("family=Gemm" in shared, "tile=64x64x32" in shared, "layouts" in shared) == (True, True, False)
    summary = report.markdown().replace("\\", "")
    assert all(f"- {label}: {text}\n" in summary for label, text in lines.items())
    assert f"- 2 kernels share: {shared}\n" in summary

    write(tmp_path / "b.xml", [case(name(4, "NTT"), compiler="nvrtc")])
    report = Report(merge([tmp_path]))
    assert report.explain(*report.causes)["unlike the passes"] == "stages=4 (shared by 1 of those too)"


def test_the_summary_of_a_green_run_says_what_was_not_checked(tmp_path):
    cases = [
        case("a", set_aside="empty_operands (k_zero_reads), far (accepted, and too large for the CPU)"),
        case("b", shapes=2, shapes_too_large=3),
        case("c"),
    ]
    summary = Report(merge([write(tmp_path / "a.xml", cases, began="2031-05-06T01:30:00+02:00")])).markdown()
    for text in (
        "Begun 2031-05-05 23:30 UTC.",
        "2 of 3 passes left something out.",
        "| k_zero_reads | empty_operands | 1 |  | With K = 0, the multistage mainloop",
        "<https://github.com/NVIDIA/cutlass/pull/1593>",
        "| accepted, and too large for the CPU | far | 1 |",
        "- 3 too large for the device",
    ):
        assert text in summary.replace("\\", "")
