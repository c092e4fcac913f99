"""Each hint that a failure prints is followed, for Hopper's and Blackwell's kernels too."""

import re
import shlex
import shutil
import tomllib

import pytest

from conformance.toolchain.toolkit import INSTALL_HINT
from tests.support import CHECKOUT, finish, in_project, needs_gpu, read_junit, replace_in, start
from tests.test_machines import machine  # noqa: F401

ILLEGAL_ADDRESS = 700
HOPPER_AND_BLACKWELL = [90, pytest.param(100, marks=pytest.mark.slow)]
LOOP = "columns; column += kThreads) largest"


def _softmax(folder, arch, past_the_end=0):
    project = shutil.copytree(CHECKOUT / "examples" / "softmax", folder / "mine")
    replace_in(project / "test_softmax.py", "arch=80", f"arch={arch}")
    if past_the_end:
        replace_in(project / "softmax.cuh", LOOP, LOOP.replace("columns", f"columns + {past_the_end}"))
    return project


def _run(project, *options, **variables):
    """Returns how it ended, and the text of its failure if it has one."""
    junit = project / "junit.xml"
    finished = finish(start("pytest", *options, f"--junitxml={junit}", cwd=project, **variables))
    texts = [result.text for name, result in read_junit(junit).items() if name.endswith("_nvcc")]
    return finished, "".join(texts)


def _on_a_gpu(project, *options, **variables):
    usual = ["-p", "conformance.plugin", "--run-on=gpu", "--compilers=nvcc", "--shrink-time=0"]
    return _run(project, *usual, *options, **variables)[1]


def _line(label, text):
    found = re.search(rf"^{label} +(.*)", text, re.MULTILINE)
    assert found, text
    return found[1]


def _rerun_as_hinted(text):
    program, *options = shlex.split(_line("rerun", text))
    assert program == "pytest"
    return [*options, re.search(r"add (--\S+) to the rerun", _line("hint", text))[1]]


@pytest.mark.slow
@pytest.mark.parametrize("arch", HOPPER_AND_BLACKWELL)
def test_a_bad_access_needs_no_hint_once_the_cpu_has_named_it(arch, machine, tmp_path):  # noqa: F811
    gpu = machine(capability=arch, launch_status=ILLEGAL_ADDRESS)
    text = _on_a_gpu(_softmax(tmp_path, arch, past_the_end=1), **gpu)
    assert text.startswith("out_of_bounds: an access outside every buffer"), text
    assert _line("on the CPU", text).startswith("out_of_bounds: a read"), text
    assert re.search(r"softmax\.cuh:\d+:.*x\[size_t\(row\)", text), text
    assert not re.search("^hint", text, re.MULTILINE)


def test_a_bad_access_that_the_cpu_does_not_see_is_not_sent_to_the_cpu(machine, tmp_path):  # noqa: F811
    project, gpu = _softmax(tmp_path, 90), machine(capability=90, launch_status=ILLEGAL_ADDRESS)
    text = _on_a_gpu(project, **gpu)
    assert _line("on the CPU", text).startswith("that problem passes"), text
    assert "cpu" not in _line("hint", text)
    # No sanitizer works on a stand-in. Either it is started, or the run says how to get it.
    finished, text = _run(project, *_rerun_as_hinted(text), **gpu)
    assert re.search("under memcheck of|compute-sanitizer", finished.stdout), finished.stdout
    assert finished.returncode in (1, 4)


@needs_gpu
def test_the_hinted_sanitizer_names_the_access_on_a_gpu(tmp_path):
    project = _softmax(tmp_path, 80, past_the_end=4096)
    _, text = _run(project, *_rerun_as_hinted(_on_a_gpu(project, "--locate=0")))
    assert re.search(r"(?s)Invalid __global__ read.*by thread", text), text


@pytest.mark.slow
def test_a_hopper_epilogue_passes_once_it_has_the_advised_reference(tmp_path):
    project = shutil.copytree(CHECKOUT / "examples" / "own_kernel", tmp_path / "mine")
    suite, options = project / "test_my_kernels.py", ["-k", "SM90", "--compilers=nvcc"]
    replace_in(suite, 'hopper::Clamped", reference=relu6', 'hopper::Clamped"')
    (without,) = in_project(project, *options)[1].values()
    assert re.search(r"(?s)^mismatch.*\nadvice .*give\s+it\s+a\s+reference", without.text), without.text
    replace_in(suite, 'hopper::Clamped"', 'hopper::Clamped", reference=relu6')
    (advised,) = in_project(project, *options)[1].values()
    assert advised.outcome == "passed", advised.text


@pytest.mark.slow
@pytest.mark.parametrize("arch", HOPPER_AND_BLACKWELL)
def test_a_narrow_intermediate_passes_once_it_is_stated_as_advised(arch, tmp_path):
    project = _softmax(tmp_path, arch)
    header, weight = project / "softmax.cuh", "__expf(logit(column) - largest)"
    replace_in(header, "<cuda_fp16.h>", "<cuda_fp16.h>\n#include <cuda_bf16.h>")
    replace_in(header, weight, f"__bfloat162float(__float2bfloat16({weight}))")
    (unstated,) = in_project(project, "--compilers=nvcc", "--run-on=cpu")[1].values()
    assert re.search(r"(?s)\nadvice .*rounded\(\)", unstated.text), unstated.text
    suite = project / "test_softmax.py"
    replace_in(suite, "UserKernel\n", "UserKernel, rounded\n")
    replace_in(suite, "    return weights", '    weights = rounded(weights, "bf16")\n    return weights')
    (stated,) = in_project(project, "--compilers=nvcc", "--run-on=cpu")[1].values()
    assert stated.outcome == "passed", stated.text


def test_a_missing_toolkit_is_answered_with_the_one_that_the_package_needs():
    needs = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert re.search("pip install '(.*)'", INSTALL_HINT)[1] in needs
