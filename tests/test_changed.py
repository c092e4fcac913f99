"""Source lines in failures, `conformance coverage` and `--changed-from`, on a fork with a small header."""

import re
import runpy
import shutil

import pytest

from conformance.changes.edits import Line
from conformance.changes.reached import Manner, manner_of
from conformance.reach.atlas import Atlas, shipped_atlas, subject_of
from conformance.reach.tracing import trace
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case, parse_cases
from tests.forked import SCALING, Fork
from tests.kernels import shipped_kernels
from tests.planted import MAINLOOP
from tests.support import CHECKOUT, conformance, in_project, needs_gpu, replace_in

VERDICT = "changed_lines_reached"


@pytest.fixture(scope="module")
def clean_fork(tmp_path_factory):
    return Fork(tmp_path_factory.mktemp("changed"))


@pytest.fixture
def fork(clean_fork):
    yield clean_fork
    clean_fork.git("checkout", "--quiet", "--", ".")


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["nvcc", "nvrtc"])
def test_a_trace_judges_each_line_as_its_comment_says(fork, compiler):
    (kernel,) = runpy.run_path(str(fork.project / "test_mine.py"))["suite"].kernels
    environment = Environment(Settings(run_on="cpu", cutlass=fork.top), "judging")
    ((_, traced),) = trace([Case(kernel, compiler)], environment)
    assert traced.cut_short == ""
    traced.own.add(traced.of_its_batch)
    lines = enumerate((fork.include / SCALING).read_text().split("\n"), 1)
    expected = {
        number: Manner[mark[1]] for number, line in lines if (mark := re.search(r"// ([A-Z_]+)$", line))
    }
    assert set(expected.values()) == set(Manner) - {Manner.NOT_INCLUDED}
    assert {
        number: manner_of(Line(fork.include, SCALING, number), traced.own) for number in expected
    } == expected
    assert manner_of(Line(fork.include, "cute/layout.hpp", 100), traced.own) is Manner.NOT_INCLUDED


def test_coverage_writes_lcov_and_pages(fork, tmp_path):
    # Few headers make it quick.
    small = tmp_path / "include"
    ignored = shutil.ignore_patterns(
        "mma_sm9*", "mma_sm1*", "mma_traits*", "conv", "epilogue", "gemm", "matrix.h"
    )
    shutil.copytree(fork.include, small, ignore=ignored)
    files = [f"--lcov={tmp_path}/out/c.info", f"--html={tmp_path}/out/page.html", f"--atlas={tmp_path}/a.gz"]
    finished = conformance(
        "coverage", "test_mine.py", f"--cutlass={small}", "--compilers=nvcc", *files, cwd=fork.project
    )
    assert finished.returncode == 0, finished.stdout
    records = dict(re.findall(r"SF:(.*)\n((?:DA.*\n)+)", (tmp_path / "out" / "c.info").read_text()))
    counts = {
        int(line): int(count) for line, count in re.findall(r"DA:(\d+),(\d+)", records[str(small / SCALING)])
    }
    texts = (
        "y[index] =",
        "int blocks =",
        "y[threadIdx.x] = 7",
        "return cudaErrorInvalid",
        "value + 1",
        "using Type",
    )
    assert [counts.get(fork.line_of(text)) for text in texts] == [1, 1, 0, 0, 0, None]
    unreached = finished.stdout.partition("nothing reached")[2].partition("\n\n")[0]
    assert "cutlass/semaphore.h" in unreached
    assert SCALING not in unreached
    assert ">cutlass" in (tmp_path / "out" / "page.html").read_text()
    (page,) = (tmp_path / "out").glob("page.scaling.h.*.html")
    assert "Threads&lt;4&gt;" in page.read_text()
    assert len(Atlas.read(tmp_path / "a.gz").subjects) == 1


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--junitxml=a.xml"], 4, "give no verdict"),
        (["-k", "no_such_case"], 5, "no case is selected"),
        (["SM80_Device_Gemm_f16"], 4, "bad name"),
        (["-k", "SM75", "--lcov=/proc/none/c.info"], 4, "cannot write"),
        (["-k", "SM75", f"--atlas={CHECKOUT}/README.md"], 4, "is no atlas"),
    ],
)
def test_coverage_refuses_before_it_builds(tmp_path, arguments, code, words):
    finished = conformance("coverage", *arguments, cwd=tmp_path)
    assert (finished.returncode, words in finished.stdout) == (code, True), finished.stdout


@pytest.mark.slow
def test_an_edit_is_green_and_names_the_lines_that_no_case_reached(fork):
    header = fork.include / SCALING
    replace_in(header, "kCount = 64;", "kCount = 2 * 32;")
    replace_in(header, "y[threadIdx.x] = 7;", "y[threadIdx.x] = 8;")
    replace_in(header, "  blocks += 0;\n", "")
    finished, results = fork.pytest("--changed-from=main", "-n2")
    assert finished.returncode == 0, finished.stdout
    assert [each.outcome for each in results.values()] == ["passed", "passed"]
    assert "1 case passed, and reached 2 of the 3 changed lines" in finished.stdout
    missed = f"not reached: {SCALING}:{fork.line_of('] = 8;')}, compiled, but never ran:  y[threadIdx.x] = 8;"
    assert missed in results[VERDICT].properties["changed_lines"]
    assert "quick check and no proof" in finished.stdout
    assert conformance("report", "junit.xml", cwd=fork.project).returncode == 0


@pytest.mark.slow
def test_an_edit_that_nothing_reaches_is_not_green(fork):
    replace_in(fork.include / SCALING, "value + 1;", "value + 2;")
    finished, results = fork.pytest("--changed-from=HEAD")
    assert (finished.returncode, results[VERDICT].outcome) == (1, "failure")
    assert "reached no changed line" in results[VERDICT].text
    assert conformance("report", "junit.xml", cwd=fork.project).returncode == 1


@pytest.mark.parametrize(
    ("comment", "code", "words"), [("// a remark\n", 0, "only comments"), ("", 1, "no header in")]
)
def test_no_change_of_code_builds_nothing(fork, tmp_path, comment, code, words):
    old = shutil.copytree(fork.include, tmp_path / "old" / "include").parent
    replace_in(fork.include / SCALING, "namespace scaling {", comment + "namespace scaling {")
    finished, results = fork.pytest(f"--changed-from={old}", f"--kernel-cache={tmp_path / 'cache'}")
    assert (finished.returncode, list(results), words in finished.stdout) == (code, [VERDICT], True)
    assert not (tmp_path / "cache" / "entries").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--changed-from=nowhere"], "nowhere is no folder, and 'nowhere' is no commit"),
        (["--changed-from=--output=x"], "is no commit"),
        (["--changed-from=HEAD", "--shard=1/2"], "cannot take --shard"),
        (["--changed-from=HEAD", "--run-on=none"], "cannot take --run-on none"),
    ],
)
def test_a_quick_check_refuses_bad_usage(fork, arguments, words):
    finished = conformance("run", f"--cutlass={fork.top}", *arguments, cwd=fork.project)
    assert (finished.returncode, words in finished.stdout) == (4, True), finished.stdout


@pytest.mark.parametrize(
    ("header", "old", "wanted"),
    [
        ("conv/threadblock/conv3d_params.h", "filter_c_delta = threadblock_shape.row()", "Conv3d"),
        ("gemm/threadblock/threadblock_swizzle_streamk.h", "full_wave_tiles = full_waves", "streamk"),
        ("gemm/threadblock/default_mma_core_sm70.h", "int const kAccessSizeInBits = 128", "SM70"),
        ("gemm/collective/builders/sm120_blockscaled_mma_builder.inl", "using TiledMma = ", "SM120"),
    ],
)
def test_the_shipped_cases_that_are_picked(fork, header, old, wanted):
    """Host code, and headers that only choose types."""
    replace_in(fork.include / "cutlass" / header, old, f"{old} +")
    options = [f"--cutlass={fork.top}", "--changed-from=HEAD", "--collect-only", "-q"]
    names = re.findall(r"::(test_\S+)", conformance("run", *options, cwd=fork.project).stdout)
    assert 0 < len(names) <= 24
    assert [name for name in names if wanted not in name] == []


@pytest.mark.slow
def test_a_race_in_a_shipped_kernel_is_found_and_both_accesses_have_their_lines(fork):
    header = f"cutlass/{MAINLOOP}"
    replace_in(fork.include / header, "kStages - 2>();\n    __syncthreads();", "kStages - 2>();")
    options = [f"--cutlass={fork.top}", "--changed-from=HEAD", "--run-on=cpu", "--shrink-time=0"]
    finished = conformance(
        "run", *options, "--level=smoke", "-k", "SM80_Device_Gemm_f16t_f16n_f16t", cwd=fork.project
    )
    assert (finished.returncode, "1 failed" in finished.stdout) == (1, True), finished.stdout
    read, write = (
        re.search(rf"^{label} +(.*\n(?: .*\n)+)", finished.stdout, re.M)[1]
        for label in ("code", "other code")
    )
    assert (read.partition(":")[0], write.partition(":")[0]) == (
        "cutlass/arch/memory_sm75.h",
        "cutlass/arch/memory_sm80.h",
    )
    for chain in (read, write):
        quoted = re.findall(r"(cutlass/\S+):(\d+):  (.*)", chain)
        assert header in [name for name, _, _ in quoted]
        assert quoted[-1][0] == "cutlass/device_kernel.h"
        for name, number, text in quoted:
            assert text.removesuffix(" ...") in (fork.include / name).read_text().split("\n")[int(number) - 1]


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["nvcc", "nvrtc"])
def test_a_read_past_the_end_has_its_line(fork, run_on, compiler):
    replace_in(fork.include / SCALING, "= x[index];", "= x[index + 1];")
    _, results = fork.pytest(f"--run-on={run_on}", f"--compilers={compiler}", "--locate=1")
    (result,) = results.values()
    assert re.search(rf"^code +{SCALING}:{fork.line_of('x[index + 1]')}:  typename", result.text, re.M), (
        result.text
    )
    assert ("on the CPU  out_of_bounds" in result.text) == (run_on == "gpu")


@needs_gpu
def test_the_cpu_says_when_a_gpu_s_failure_is_not_in_the_ptx(tmp_path):
    project = shutil.copytree(CHECKOUT / "examples" / "softmax", tmp_path / "mine")
    # The CPU has one multiprocessor for a block, and a GPU gives the second block another.
    on_other = 'unsigned place; asm("mov.u32 %0, %%smid;" : "=r"(place)); float sum = place > 7;'
    replace_in(project / "softmax.cuh", "float sum = 0;", on_other)
    (result,) = in_project(project, "--run-on=gpu", "--compilers=nvcc", "--locate=1")[1].values()
    assert "on the CPU  that problem passes" in result.text, result.text


def test_the_atlas_knows_the_standard_level():
    """A kernel that it lacks is picked only by a guess. docs/coverage.md says how to add one."""
    known, shipped = set(shipped_atlas().subjects), set(shipped_kernels())
    assert {parse_cases(name)[0].kernel for name in known} <= shipped
    listed = conformance("list", cwd=CHECKOUT).stdout.split()
    ordinary = {subject_of(parse_cases(name)[0]) for name in listed if "_known_" not in name}
    assert len(ordinary - known) <= len(ordinary) // 20, sorted(ordinary - known)
