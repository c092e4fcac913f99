"""The page of `conformance report`, in a real browser."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from conformance.elements import f32
from conformance.reference.comparison import Output, describe_mismatch
from conformance.reference.expectation import Expectation
from conformance.reporting.merge import merge
from conformance.reporting.report import Report
from tests.junit_files import MARKUP, case, failure, write
from tests.planted import edited_headers
from tests.support import CHECKOUT, conformance, gemm, read_junit

GEMMS = [gemm(stages=stages, layouts=layouts).name for stages in range(3, 11) for layouts in ("TNT", "NNT")]
CONVOLUTIONS = [
    f"SM80_Device_Conv2d_{operator}_analytic_ImplicitGemm_f16nhwc_f16nhwc_f16nhwc_tensor_op_f32_64x64x32_"
    "64x64x32_16816_stage3_swizzle1_serial1_identity"
    for operator in ("fprop", "wgrad")
]
SOUND = [gemm(a="bf16", b="bf16", stages=stages).name for stages in range(3, 13)]
LAST_RUN = "NVIDIA H100 80GB HBM3, CUDA 13.0.88, CUTLASS 4.6.0, nvrtc"


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        pytest.skip("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def open_page(browser):
    """Opens the report of a folder. No page may raise an error, or ask for another file."""
    context, events = browser.new_context(permissions=["clipboard-read"]), []

    def opened(folder, width=1280, address=None):
        file = folder / "report.html"
        if not file.exists():
            file.write_text(Report(merge([folder])).html(), encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 720})
        page.on("pageerror", lambda error: events.append(error))
        page.on("request", lambda request: "report.html" in request.url or events.append(request.url))
        page.goto(address or file.as_uri())
        return page

    yield opened
    context.close()
    assert events == []


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Fourteen columns. In the last, 16 GEMMs fail on a long K and 2 convolutions on dilation."""
    folder = tmp_path_factory.mktemp("night")
    long_k = {"purpose": "K just past the stages", "also": "1 more of 40 problems: K that wraps twice"}
    commands = {"reproducer": "nvcc 'a b.cu' && ./a", "rerun": "conformance run it --data-seed 0"}
    faults = dict.fromkeys(GEMMS, long_k) | {name: {"purpose": "dilation"} for name in CONVOLUTIONS}
    for number in range(7):
        setup = {"device": "NVIDIA H100 80GB HBM3", "cutlass_version": f"4.{number}.0"}
        cases = [
            failure(name, compiler, properties=setup, **faults[name], where="x\n" * 60, **commands)
            if (number, compiler) == (6, "nvrtc") and name in faults
            else case(name, compiler=compiler, **setup)
            for name in (*GEMMS, *CONVOLUTIONS, *SOUND)
            for compiler in ("nvcc", "nvrtc")
        ]
        write(folder / f"{number}.xml", cases, began=f"2031-05-06T0{number}:30:00+00:00")
    return folder


def _names(page):
    return page.locator("#matrix tbody th")


def _copy(page, label):
    page.get_by_role("button", name=f"Copy {label} command").click()
    return page.evaluate("navigator.clipboard.readText()")


@pytest.mark.parametrize(
    ("words", "kernels", "marks"),
    [
        (f"test_{GEMMS[0]}_nvrtc", GEMMS[:1], 7),
        (f" suites/gemm_sm80.py::test_{GEMMS[0]}_nvcc ", GEMMS[:1], 7),
        (GEMMS[0].upper(), GEMMS[:1], 14),
        ("conv nvrtc", CONVOLUTIONS, 14),
        ("H100, wgrad", CONVOLUTIONS[1:], 14),
        ("conv a100", [], 0),
    ],
)
def test_a_search_takes_a_whole_name_or_words(open_page, night, words, kernels, marks):
    page = open_page(night)
    page.fill("[name=words]", words)
    expect(_names(page)).to_have_text(kernels)
    expect(page.locator("#matrix button")).to_have_count(marks)


def test_a_view_survives_a_reload_a_shared_address_and_back(open_page, night):
    def shows(page, words, status, count, dialog=None):
        expect(page.locator("[name=words]")).to_have_value(words)
        expect(page.locator("[name=status]")).to_have_value(status)
        expect(_names(page)).to_have_count(count)
        expect(page.locator("dialog[open] h3")).to_have_text([dialog] if dialog else [])

    page, name = open_page(night), f"test_{CONVOLUTIONS[0]}_nvrtc"
    page.select_option("[name=status]", "failed")
    page.locator("[name=words]").press_sequentially("conv 2d")
    page.locator("#matrix .s0").first.click()
    page.reload()
    for each in (page, open_page(night, address=page.url)):
        shows(each, "conv 2d", "failed", 2, name)
        expect(each.locator("#facts")).to_contain_text(f"failed: {LAST_RUN}")
    page.goto("about:blank")
    for view in [("conv 2d", "failed", 2, name), ("conv 2d", "failed", 2), ("", "failed", 18), ("", "", 28)]:
        page.go_back()
        shows(page, *view)
    page.go_forward()
    shows(page, "", "failed", 18)


def test_an_address_from_another_report_shows_everything(open_page, night):
    address = f"{(night / 'report.html').as_uri()}#run=gone&group=cause-9&status=x&case=y&in=z&rows=many"
    page = open_page(night, address=address)
    expect(_names(page)).to_have_count(28)
    expect(page.locator("dialog")).to_be_hidden()


def test_two_causes_each_say_what_their_kernels_share(open_page, night):
    page = open_page(night)
    first, second = (causes := page.locator("#causes li")).all()
    expect(causes.locator("a")).to_have_text(
        [
            '16 failed: mismatch: elements of D differ, on "K just past the stages"',
            '2 failed: mismatch: elements of D differ, on "dilation"',
        ]
    )
    expect(first).to_contain_text(re.compile("16 kernels share.*family=Gemm .* tile=64x64x32"))
    expect(first).to_contain_text(re.compile("unlike the passes.*a=f16.*only with.*CUTLASS 4.6.0, nvrtc"))
    expect(second).to_contain_text(re.compile("2 kernels share.*family=Conv2d .*iterator=analytic"))
    second.locator("a").click()
    expect(_names(page)).to_have_text(CONVOLUTIONS)
    expect(_names(page).first).to_be_in_viewport()


def test_a_green_night_shows_what_it_did_not_check(open_page, tmp_path):
    mine = {"reason_of_mine": MARKUP, "link_of_mine": "javascript:alert(1)"}
    cases = [
        case("both", set_aside="empty_operands (k_zero_reads), far (mine)", **mine),
        case("one", set_aside="empty_operands (k_zero_reads)"),
        case("shapes", shapes=1, shapes_misaligned=4, shapes_too_large=2),
        case("whole", shapes=7),
        case(
            "witness", "xfailed", text="k_zero_reads: Its words. Seen here as fault: x. https://a.example/1"
        ),
    ]
    write(tmp_path / "a.xml", cases)
    page = open_page(tmp_path)
    expect(page.locator("header.green")).to_contain_text("3 of 4 passes left something out")
    expect(page.locator("#issues li")).to_have_text(
        [
            "k_zero_reads: 2 passed without empty_operands, 1 failed as expected. Its words. https://a.example/1",
            f"mine: 1 passed without far. {MARKUP} javascript:alert(1)",
        ],
        use_inner_text=True,
    )
    links = page.locator("#issues p a")
    assert [link.get_attribute("href") for link in links.all()] == ["https://a.example/1"]
    expect(page.locator("#matrix tr:has(.partial) th")).to_have_text(["both", "one", "shapes"])
    for link, kernels in {
        "3 of 4 passes": ["both", "one", "shapes"],
        "k_zero_reads": ["both", "one", "witness"],
        "8 ran": ["shapes", "whole"],
        "4 excluded by the kernel's alignment": ["shapes"],
    }.items():
        page.get_by_role("link", name=link).click()
        expect(_names(page)).to_have_text(kernels)
    page.locator("#matrix button").click()
    expect(page.locator("#left-out")).to_contain_text("2 of your shapes: too large for the device")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="mine").click()
    expect(_names(page)).to_have_text(["both"])
    page.locator("#matrix button").click()
    expect(page.locator("#reasons")).to_contain_text(MARKUP)


@pytest.mark.parametrize("width", [1280, 800, 390])
def test_names_are_readable_and_failures_in_view_with_14_columns(open_page, night, width):
    page = open_page(night, width)
    expect(page.locator("#causes a").first).to_be_in_viewport()
    page.evaluate("document.querySelector('main').scrollIntoView()")
    row = page.locator("#matrix tbody tr").first
    expect(row.locator("button")).to_have_count(14)
    expect(row.locator(".s0")).to_be_in_viewport(ratio=1)
    name = row.locator("th").bounding_box()
    assert (name["width"] > 340, name["height"] < 70) == (True, True)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    # Either the header or the mark itself says which run failed.
    beside = row.locator("td:has(.s0)").evaluate("place => getComputedStyle(place, '::after').content")
    assert page.locator("#matrix thead").is_visible() == (width == 1280) != ("4.6.0, nvrtc" in beside)


@pytest.mark.parametrize("width", [1280, 390])
def test_the_commands_are_copied_by_buttons_near_the_top(open_page, night, width):
    page = open_page(night, width)
    page.locator("#matrix .s0").first.click()
    expect(page.locator("#commands")).to_be_in_viewport(ratio=1)
    assert _copy(page, "rerun") == "conformance run it --data-seed 0"
    expect(page.locator("#commands button").first).to_have_text("Copied")
    assert _copy(page, "reproducer") == "nvcc 'a b.cu' && ./a"


def test_the_page_has_its_date_and_one_button_clears_the_filters(open_page, night):
    page = open_page(night)
    expect(page.locator("header")).to_contain_text("begun 2031-05-06 00:30 UTC to 2031-05-06 06:30 UTC")
    expect(page.locator("#runs li").last).to_contain_text(f"{LAST_RUN}, begun 2031-05-06 06:30 UTC")
    page.click("#runs summary")
    page.locator("#runs").get_by_role("link", name="18 failed").click()
    expect(page.locator("#matrix button")).to_have_count(18)
    page.fill("[name=words]", "wgrad")
    for name, value in {"status": "failed", "run": LAST_RUN, "group": "cause-2"}.items():
        page.select_option(f"[name={name}]", value)
    expect(page.locator("#matrix button")).to_have_count(1)
    page.get_by_role("button", name="Clear filters").click()
    expect(page.locator("output")).to_have_text("28 of 28 kernels")
    assert page.evaluate("[...new FormData(document.forms.filters).values()]") == [""] * 4


@pytest.mark.parametrize("key", ["ArrowUp", "Shift+Tab"])
def test_the_focus_is_never_under_the_header(open_page, night, key):
    page = open_page(night)
    page.set_viewport_size({"width": 1280, "height": 400})
    page.select_option("[name=run]", LAST_RUN)
    marks = page.locator("#matrix button")
    marks.last.focus()
    is_in_view = """() => {
        const box = document.activeElement.getBoundingClientRect();
        return document.elementFromPoint(box.x + 9, box.y + 1) === document.activeElement;
    }"""
    for _ in range(27):
        page.keyboard.press(key)
        assert page.evaluate(is_in_view)
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(marks.first).to_be_focused()
    expect(page).not_to_have_url(re.compile("case="))


def test_a_copied_rerun_command_repeats_its_failure_from_another_folder(open_page, tmp_path):
    """The fault needs the run's headers, flags and random problems, and the rerun must find its cache."""
    early_return = "if (int m = params.problem_size.row(); m == 7 || m / 4 == 3) return;"
    fault = f"\\g<0>\n#ifdef PLANTED\n{early_return}\n#endif\n"
    ours, elsewhere = tmp_path / "it's a run", tmp_path / "elsewhere"
    edited_headers(
        tmp_path / "fork", ("reduction/kernel/reduce_split_k.h", r"OutputOp output_op\(.*;", fault)
    )
    ours.mkdir(), elsewhere.mkdir()
    (ours / "mine.toml").write_text(
        'format = 1\n[[issue]]\nkernels = ["*"]\nfailures = ["race"]\nreason = "Ours."\nlink = "BUG 7"'
    )
    name = "test_SM50_Device_Reduction_f32t_f32t_f32_4x128_partitions4_align1_nvcc"
    options = ["--cutlass=../fork", "--kernel-cache=../cache", "--known-issues=mine.toml", "--run-on=cpu"]
    options += ["--data-seed=5", "--random-problems=40", "--junitxml=junit.xml"]
    conformance("run", name, *options, cwd=ours, NVCC_APPEND_FLAGS="-DPLANTED -DOTHER")
    result = read_junit(ours / "junit.xml")[name]
    assert re.search(r"purpose +random \d+\n", result.text), result.text
    assert (result.properties["reason_of_mine_1"], result.properties["link_of_mine_1"]) == ("Ours.", "BUG 7")

    page = open_page(ours)
    page.locator("#matrix button").click()
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(CHECKOUT),
        "XDG_CACHE_HOME": str(tmp_path / "another cache"),
    }
    command = _copy(page, "rerun")
    again = subprocess.run(
        command, shell=True, cwd=elsewhere, env=os.environ | variables, capture_output=True, text=True
    )
    assert again.returncode == 1, again.stdout + again.stderr
    assert result.text.partition("\nsmallest")[0] in again.stdout
    assert command in again.stdout
    assert not (tmp_path / "another cache").exists()
    assert f"{ours}/reports/failures/{name}/reproducer.cu" in shlex.split(_copy(page, "reproducer"))


def test_the_page_filters_groups_and_draws_a_mismatch(open_page, tmp_path):
    wrong = np.zeros((1, 136, 264))
    wrong[0, 128:, 256:] = 1
    found = describe_mismatch(Output("D", Expectation(f32, 0 * wrong), np.asarray, (128, 128)), wrong)
    cases = [
        case("corner", "failed", text=str(found), mismatch_map=found.picture),
        case("other", "failed", text=str(found)),
        case("<i>markup", "failed", text=MARKUP, failure="compile"),
        case("fine"),
        case("fine", "compiled", "nvrtc"),
    ]
    write(tmp_path / "a.xml", cases)
    page = open_page(tmp_path)
    names = _names(page)
    expect(names).to_have_text(["<i>markup", "corner", "other", "fine"])
    expect(page.locator("#causes a").last).to_have_text(f"1 failed: {MARKUP}")

    page.select_option("[name=status]", label="compiled only")
    expect(names).to_have_text(["fine"])
    page.select_option("[name=run]", index=1)
    expect(names).to_have_count(0)
    page.select_option("[name=status]", index=0)
    page.locator("#causes a").first.click()
    expect(names).to_have_text(["corner", "other"])

    page.fill("[name=words]", "ER corn")
    page.locator("#matrix button").click()
    expect(page.locator("#text")).to_have_text(str(found))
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
    expect(page.locator("img, i, #commands button")).to_have_count(0)


@pytest.mark.slow
def test_the_page_stays_quick_at_50000_cases(open_page, tmp_path):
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
    page = open_page(tmp_path)
    start = time.monotonic()
    page.reload()
    page.fill("[name=words]", "_2499")
    expect(page.locator("output")).to_have_text("11 of 25,000 kernels")
    # Well under a second on an idle core.
    assert time.monotonic() - start < 15
    page.fill("[name=words]", "")
    page.click("#more")
    expect(page.locator("#matrix tbody tr")).to_have_count(400)
    page.reload()
    expect(page.locator("#matrix tbody tr")).to_have_count(400)
