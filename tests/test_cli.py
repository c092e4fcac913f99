import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from conformance.running import options
from conformance.testgen.registry import EXAMPLE
from conformance.toolchain.toolkit import find_toolkit
from tests.support import CHECKOUT, conformance, finish, start, unpacked_wheel


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["run", "SM80_Device_Gemm_f16t"], {}, "expected B's type and layout"),
        (["show", EXAMPLE.replace("align8", "align3")], {}, "alignments are powers of two"),
        (["run", "--cutlass", "."], {}, "has no include/cutlass/cutlass.h"),
        (["run"], {"CUTLASS_PATH": "/nowhere"}, "/nowhere is not a folder"),
        (["run", "--cuda-home", "."], {}, "has no bin/nvcc"),
        (["run"], {"PATH": "/nowhere"}, "no host compiler"),
        (["run", "--run-on", "gpu"], {"CUDA_VISIBLE_DEVICES": ""}, "no usable GPU"),
        (["run", "--run-on", "gpu", "-n2"], {"CUDA_VISIBLE_DEVICES": ""}, "no usable GPU"),
        (["run", "--run-on", "tpu"], {}, "--run-on: unknown place to run 'tpu'"),
        (["run", "--compilers", "nvcc,clang"], {}, "unknown compiler 'clang'"),
        (["run", "--target", "50"], {}, "cannot compile for sm_50"),
        (["run", "--target", "hopper"], {}, "is not a target"),
        (["run", "--kernel-timeout", "0"], {}, "not a number of seconds"),
        (["run", "--data-seed=-1"], {}, "not a whole number"),
        (["run", "--kernel-cache=/dev/null/cache"], {}, "cannot keep the kernel cache"),
        (["list", "--level", "weekly"], {}, "unknown level"),
        (["digests", "a.xml", "b.xml"], {}, "cannot read a.xml"),
        (["select", "s8", "8x8x8", "--gpu=80"], {}, "no default kernel multiplies s8 by s8 into s8"),
        (["select", "complex", "8x8x8", "--gpu=80"], {}, "'complex'"),
        (["select", "f16", "8x8", "--gpu=80"], {}, "sizes takes 3 values"),
        (["select", "f16", "8x8x8"], {"CUDA_VISIBLE_DEVICES": ""}, "Name one by its compute capability"),
        (["run", f"{EXAMPLE}_host"], {}, "a Gemm is built by nvcc or nvrtc, not by host"),
        (["run", "--sanitize=memcheck", "--run-on=cpu"], {}, "--sanitize needs a GPU"),
        (["run", "--sanitize=leakcheck"], {}, "unknown sanitizer 'leakcheck'"),
        (["run", "--shard=0/4"], {}, "--shard: '0/4' is no shard"),
        (["run", "--known-issues=mine.toml", "-n2"], {}, "cannot read the known issues in"),
        (["report", "."], {}, "there is no .xml file under"),
        (["diff", "a.xml", "b.xml"], {}, "cannot read a.xml"),
        (["cache", "--keep-gb=-1"], {}, "a number from 0 up"),
        (["run", "--random-problems=many"], {}, "not a whole number from 0 to"),
        (["hunt", "--minutes=nan"], {}, "--minutes takes a number above 0"),
        (["hunt", "--minutes=1", "--run-on=none"], {}, "a hunt must run its kernels"),
        (["frobnicate"], {}, "invalid choice"),
    ],
    ids=lambda value: " ".join(value)[-30:] if isinstance(value, list) else "",
)
def test_a_mistake_gets_a_short_message_and_exit_code_4(tmp_path, arguments, variables, cause):
    finished = conformance(*arguments, cwd=tmp_path, **variables)
    assert finished.returncode == 4, finished.stdout
    assert cause in finished.stdout
    assert len(finished.stdout.strip().splitlines()) <= 3


def test_the_version_is_the_package_s(tmp_path):
    finished = conformance("--version", cwd=tmp_path)
    assert (finished.returncode, finished.stdout) == (0, f"conformance {version('conformance')}\n")


def test_the_help_of_run_has_each_of_our_options_and_few_of_pytest_s(tmp_path):
    text = conformance("run", "-k", "SM80", "--help", cwd=tmp_path).stdout
    assert text.startswith("usage: conformance run")
    assert [name for name in options.NAMES if f"--{name.replace('_', '-')} " not in text] == []
    assert ("--junitxml" in text, "--doctest" in text) == (True, False)


def test_ids_and_notes_are_those_of_the_selection_from_any_folder(tmp_path):
    selection = ["-k", "Reduction and s8t and nvrtc", "--level=smoke", "--run-on=none"]
    output = conformance("run", *selection, "-v", "-rs", cwd=tmp_path).stdout
    assert "\nsuites/reduction_sm50.py::test_SM50" in output
    assert "../" not in output
    reductions, gemm = (
        conformance("run", "-k", words, "--collect-only", cwd=tmp_path).stdout.count("sweeps dropped")
        for words in ("Reduction", EXAMPLE)
    )
    assert (reductions, gemm) == (1, 0)


def test_selecting_nothing_exits_5(tmp_path):
    assert conformance("run", "-k", "SM12345", cwd=tmp_path).returncode == 5
    assert conformance("list", "SM12345", cwd=tmp_path).returncode == 5


@pytest.mark.parametrize("arguments", [["list"], ["run", "--collect-only"]])
def test_a_reader_that_stops_early_causes_no_traceback(arguments):
    command = [sys.executable, "-m", "conformance", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=CHECKOUT) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_the_suites_need_nothing_of_the_dev_extra(tmp_path):
    for name in ("junitparser", "hypothesis"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('not installed')")
    arguments = ["-k", "SM80", "--run-on", "gpu", "--collect-only", "-p", "no:hypothesispytest"]
    finished = finish(
        start("pytest", *arguments, cwd=CHECKOUT, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]))
    )
    assert finished.returncode == 0, finished.stdout


def test_list_and_pytest_agree(tmp_path):
    collected = finish(start("pytest", "--level=nightly", "--collect-only", "-q", cwd=CHECKOUT)).stdout
    listed = conformance("list", "--level=nightly", cwd=tmp_path).stdout.split()
    assert sorted(listed) == sorted(
        line.split("::")[1] for line in collected.splitlines() if "::test_" in line
    )
    assert f"test_{EXAMPLE}_nvrtc" in listed


def test_list_can_head_each_group_with_its_key(tmp_path):
    words = ["conv2d_dgrad", "f32nhwc_simt", "--compilers=nvcc"]
    key, best, *_, last = conformance("list", "--keys", *words, cwd=tmp_path).stdout.splitlines()
    assert key == "Conv2d a=f32 b=f32 output=f32 accumulator=f32 compute=f32 operator=dgrad"
    assert best.startswith("  test_SM80_Device_Conv2d_dgrad_optimized_")
    assert last.startswith("  test_SM50_Device_Conv2d_dgrad_analytic_")


@pytest.mark.parametrize("sizes", ["64x64x36", "64,64,36", " 64 X 64 X 36"])
def test_select_prints_a_name(tmp_path, sizes):
    finished = conformance("select", "F16", sizes, "--layouts=tnt", "--gpu=sm_86", cwd=tmp_path)
    assert finished.stdout == "SM80_Device_Gemm_f16t_f16n_f16t_tensorop_f16_256x128x32_1x1x1_3_align4-4-4\n"


def test_show_prints_the_source(tmp_path):
    assert "GemmShape<128, 128, 32>" in conformance("show", f"test_{EXAMPLE}_nvcc", cwd=tmp_path).stdout
    assert "device::GemmUniversal" in conformance("show", EXAMPLE, "--shim", cwd=tmp_path).stdout


def test_doctor_reports_what_is_there_and_goes_on_after_what_is_not(tmp_path):
    assert conformance("doctor", cwd=tmp_path).returncode == 0
    finished = conformance("doctor", "--cutlass", ".", cwd=tmp_path)
    lines = {line.split()[0]: line for line in finished.stdout.splitlines()}
    assert finished.returncode == 4
    assert "MISSING" in lines["CUTLASS"]
    assert find_toolkit(None).nvcc_version in lines["nvcc"]


@pytest.mark.slow
def test_a_wheel_runs_its_suites_from_any_folder(tmp_path):
    site, elsewhere = unpacked_wheel(tmp_path), tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "conftest.py").write_text("raise SystemExit('the working folder had a say')")
    selection = ["-k", "SM80 and Device_Gemm and simt and nvrtc", "--level", "smoke", "--run-on", "cpu"]
    finished = conformance("run", *selection, cwd=elsewhere, PYTHONPATH=str(site))
    assert f"rootdir: {site}" in finished.stdout
    assert "1 passed" in finished.stdout
