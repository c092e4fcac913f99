"""The worked example, in a project outside the checkout."""

import re
import shlex
import shutil

import numpy as np
import pytest

from conformance import UserCollectiveGemm, UserGemm
from conformance.errors import UsageError
from conformance.porting import device_cc
from tests.support import CHECKOUT, finish, in_project, replace_in, start

LINEAR, CLAMPED = (f"test_SM80_Device_UserGemm_my_{name}" for name in ("Linear", "Clamped"))
EXAMPLE = CHECKOUT / "examples" / "own_kernel"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "my project")


@pytest.mark.slow
def test_the_example_passes_and_an_edit_of_an_included_file_is_built_and_caught(project, run_on):
    finished, results = in_project(project, "-k", "SM80", f"--run-on={run_on}", "--problems=shapes.csv")
    assert [result.outcome for result in results.values()] == ["passed"] * 4, finished.stdout
    properties = results[f"{LINEAR}_nvrtc"].properties
    assert properties["kernel"].endswith(
        "f16t_f16n_f16t_tensorop_f32_64x64x32_1x1x1_3_align8-4-8_warps2x2x1_swizzle2"
    )
    assert properties["set_aside"].startswith("empty_operands (k_zero_reads), misaligned_addresses")
    assert int(properties["problems"]) > 30
    counts = "12 ran, 4 excluded by alignment, 4 too large" if run_on == "cpu" else "16 ran, 4 excluded"
    assert counts in finished.stdout

    replace_in(project / "relu6.cuh", "? T(6) :", "? T(6.5) :")
    _, results = in_project(project, "-k", "SM80 and nvrtc", f"--run-on={run_on}")
    assert results[f"{LINEAR}_nvrtc"].outcome == "passed"
    failed = results[f"{CLAMPED}_nvrtc"]
    assert re.search(r"expected 6.0 +got 6.5", failed.text), failed.text
    again = finish(start(*shlex.split(failed.text.splitlines()[-1])[1:], cwd=project))
    assert "1 failed" in again.stdout


@pytest.mark.slow
def test_the_hopper_example_is_read_from_its_type(project, run_on):
    finished, results = in_project(project, "-k", "SM90 and nvrtc", f"--run-on={run_on}")
    (result,) = results.values()
    can_run = run_on == "cpu" or device_cc() == 90
    assert result.outcome == ("passed" if can_run else "skipped"), finished.stdout
    assert result.properties["kernel"].endswith(
        "128x64x64_2x1x1_4_align8-8-8_warpspecialized_cooperative_epi_tma"
    )


@pytest.mark.slow
def test_a_header_for_nvcc_alone_and_mistakes_in_a_suite(project):
    (project / "headers").mkdir()
    (project / "headers" / "host.cuh").write_text("#include <iostream>\n#include <my_gemm.cuh>\n")
    (project / "test_more.py").write_text(
        "import numpy as np\n"
        "from conformance import Suite, UserGemm\n"
        "def own(label, type, arch=80, header='my_gemm.cuh', **more):\n"
        "    return UserGemm(arch=arch, header=header, type=type, label=label, **more)\n"
        "suite = Suite(\n"
        "    own('host', 'my::Linear', header='headers/host.cuh', include='.', without=['FAR', 'batched']),\n"
        "    own('no_reference', 'my::Clamped'),\n"
        "    own('raises', 'my::Clamped', reference=lambda product, c, alpha, beta: {}['oops']),\n"
        "    own('other_arch', 'my::Linear', arch=89),\n"
        "    own('no_gemm', 'my::Half'),\n"
        ")\n"
    )
    _, results = in_project(project, "test_more.py", "--run-on=cpu", "-k", "nvrtc or UserGemm_host")
    by_label = {name.partition("UserGemm_")[2]: result for name, result in results.items()}
    assert by_label["host_nvcc"].outcome == "passed"
    assert "far (declared unsupported)" in by_label["host_nvcc"].properties["set_aside"]
    assert by_label["host_nvrtc"].outcome == "skipped"
    assert "iostream" in by_label["host_nvrtc"].properties["not_built"]
    assert by_label["no_reference_nvrtc"].properties["failure"] == "mismatch"
    assert "give it a reference" in " ".join(by_label["no_reference_nvrtc"].text.split())
    raised = by_label["raises_nvrtc"].text
    assert raised.startswith("vacuous: the reference raised KeyError: 'oops'")
    assert (re.findall(r'File ".*/(\S+)"', raised), len(raised.splitlines()) < 12) == (["test_more.py"], True)
    assert "arch is 80, not 89" in by_label["other_arch_nvrtc"].text
    assert "my::Half is a cutlass::half_t, which is none of the GEMMs" in by_label["no_gemm_nvrtc"].text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"header": "nowhere.cuh"}, "cannot read the header"),
        ({"header": 'a"\n#error.cuh'}, "cannot be given a path"),
        ({"include": ["$(touch x)"]}, "cannot be given a path"),
        ({"include": ["nowhere"]}, "include takes folders"),
        ({"type": "my::Gemm; int x"}, "is not a name like my::Gemm"),
        ({"label": "a b"}, "letters, digits and underscores"),
        ({"arch": "sm80"}, "Write it like arch=80"),
        ({"reference": "relu"}, "takes a function"),
        ({"ulps": 4}, "belongs to a reference"),
        ({"reference": np.add, "ulps": -1}, "from 0 up"),
    ],
)
def test_a_bad_field_names_its_cause(fields, words):
    with pytest.raises(UsageError, match=words):
        UserGemm(**{"arch": 80, "header": EXAMPLE / "my_gemm.cuh", "type": "my::Linear"} | fields)
    with pytest.raises(UsageError, match="arch=90 or arch=100"):
        UserCollectiveGemm(arch=80, header=EXAMPLE / "my_gemm.cuh", type="my::Linear")


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ("header='relu6.cuh'", "two different kernels"),
        ("header='relu6.cuh', label='x', without='fra'", "'far'?"),
    ],
)
def test_a_clash_of_names_or_an_unknown_class_stops_the_collection(project, second, words):
    (project / "test_more.py").write_text(
        "from conformance import Suite, UserGemm\n"
        f"suite = Suite(UserGemm(arch=80, type='my::Linear', {second}))\n"
    )
    finished, _ = in_project(project, "--collect-only")
    assert (finished.returncode, words in finished.stdout) == (2, True), finished.stdout
