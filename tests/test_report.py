"""`conformance report`: what it calls green, and its page in a real browser."""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright

from conformance.elements import f32
from conformance.reference.comparison import Output, describe_mismatch
from conformance.reference.expectation import Expectation
from conformance.reporting.merge import merge
from conformance.reporting.report import Report
from tests.junit_files import case, write
from tests.support import conformance

MARKUP = "compile: </script><img src=x onerror=alert(1)> | *a* [b](c) `d` &amp;"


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


def test_markup_stays_text_in_markdown(tmp_path):
    file = write(
        tmp_path / "a.xml", [case("<b>_x_|", "failed", text=MARKUP, failure="compile", device="a|b")]
    )
    tokens = MarkdownIt().enable("table").parse(Report(merge([file])).markdown())
    pieces = [piece for token in tokens for piece in token.children or ()]
    assert {piece.type for piece in pieces} == {"text", "strong_open", "strong_close"}
    for text in (MARKUP, "test_<b>_x_|_nvcc", "a|b, CUDA 13.0.88"):
        assert any(text in piece.content for piece in pieces)


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        pytest.skip("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


def _open(browser, folder):
    (folder / "report.html").write_text(Report(merge([folder])).html(), encoding="utf-8")
    page, events = browser.new_page(), []
    page.on("pageerror", lambda error: events.append(error))
    page.on("request", lambda request: request.url.endswith("report.html") or events.append(request.url))
    page.goto((folder / "report.html").as_uri())
    return page, events


def test_the_page_filters_groups_and_draws_a_mismatch(browser, tmp_path):
    wrong = np.zeros((1, 136, 264))
    wrong[0, 128:, 256:] = 1
    failure = describe_mismatch(Output("D", Expectation(f32, 0 * wrong), np.asarray, (128, 128)), wrong)
    cases = [
        case("corner", "failed", text=str(failure), mismatch_map=failure.picture),
        case("other", "failed"),
        case("<i>markup", "failed", text=MARKUP, failure="compile"),
        case("fine"),
        case("fine", "compiled", "nvrtc"),
    ]
    write(tmp_path / "a.xml", cases)
    page, events = _open(browser, tmp_path)
    names = page.locator("#matrix tbody th")
    expect(names).to_have_text(["<i>markup", "corner", "other", "fine"])
    expect(page.locator("#causes button").last).to_have_text(MARKUP)

    page.select_option("[name=status]", label="compiled only")
    expect(names).to_have_text(["fine"])
    page.select_option("[name=column]", index=1)
    expect(names).to_have_count(0)
    page.select_option("[name=status]", index=0)
    page.locator("#causes button").first.click()
    expect(names).to_have_text(["corner", "other"])

    page.fill("[name=words]", "ER corn")
    page.locator("#matrix button").click()
    expect(page.locator("dialog pre")).to_have_text(str(failure))
    is_red = """([row, column]) => {
        const canvas = document.querySelector("canvas");
        const [x, y] = [column * canvas.width / 264, row * canvas.height / 136];
        return canvas.getContext("2d").getImageData(x, y, 1, 1).data[1] < 99;
    }"""
    assert [page.evaluate(is_red, place) for place in ([132, 260], [132, 250], [120, 260])] == [
        True,
        False,
        False,
    ]
    assert (page.locator("img, i").count(), events) == (0, [])


def test_the_page_stays_quick_at_50000_cases(browser, tmp_path):
    file = write(
        tmp_path / "a.xml",
        [case("KERNEL", each, name) for each, name in (("passed", "nvcc"), ("failed", "nvrtc"))],
        cases=50_000,
    )
    text = file.read_text()
    pair = text[text.index("<testcase") : text.index("</testsuite>")]
    file.write_text(
        text.replace(pair, "".join(pair.replace("KERNEL", f"SM80_{'x' * 70}_{n}") for n in range(25_000)))
    )
    page, events = _open(browser, tmp_path)
    start = time.monotonic()
    page.reload()
    page.fill("[name=words]", "_2499")
    expect(page.locator("output")).to_have_text("11 of 25,000 kernels")
    # Well under a second on an idle core.
    assert time.monotonic() - start < 15
    page.fill("[name=words]", "")
    page.click("#more")
    expect(page.locator("#matrix tbody tr")).to_have_count(400)
    assert events == []
