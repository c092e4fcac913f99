import shutil

import pytest
from cutlass_library import DataType, OpcodeClass

from conformance.errors import UsageError
from conformance.porting import LayoutCombination, add_test_gemm
from tests.planted import SCALING, edited_headers
from tests.support import CHECKOUT, SMALL, finish, read_junit, start

BASE = {
    "cc": 80,
    "element": "f16",
    "element_accumulator": "f32",
    "layouts": LayoutCombination.TNT,
    "alignments": [8, 8, 8],
    "threadblock_shape": [128, 128, 64],
    "compilation_modes": ["nvcc"],
}


def _names(**changes):
    cls = type("Tests", (), {})
    add_test_gemm(cls=cls, **BASE | changes)
    return [name for name in vars(cls) if name.startswith("test_")]


@pytest.fixture
def project(tmp_path):
    shutil.copy(CHECKOUT / "tests" / "data" / "ported_gemm_file.py", tmp_path / "gemm_f16.py")
    return tmp_path


def test_a_ported_file_gives_ordinary_cases_and_keeps_its_own_tests_and_skips(project):
    options = ["-p", "conformance.plugin", "--run-on=cpu", "--compilers=nvrtc", "--junitxml=junit.xml", "-n2"]
    finished = finish(start("pytest", "gemm_f16.py", *options, cwd=project))
    results = read_junit(project / "junit.xml")
    assert {name: result.outcome for name, result in results.items()} == {
        f"test_{SMALL.name}_nvrtc": "passed",
        f"test_{SMALL.name}_streamk_nvrtc": "skipped",
        "test_of_its_own": "passed",
    }, finished.stdout
    assert results[f"test_{SMALL.name}_nvrtc"].properties["ran_on"] == "cpu"


@pytest.mark.parametrize("is_clean", [True, False])
def test_it_runs_under_unittest_too(project, is_clean):
    headers = (
        {}
        if is_clean
        else {"CUTLASS_PATH": str(edited_headers(project, (SCALING, r"= params\.beta;", "= 0;")))}
    )
    finished = finish(start("gemm_f16", "-k", "warps2x2x1_nvrtc", cwd=project, **headers))
    assert "Ran 1 test" in finished.stdout
    assert (finished.returncode, "mismatch" in finished.stdout) == ((0, False) if is_clean else (1, True))


@pytest.mark.parametrize(
    ("changes", "ending"),
    [
        (
            {"element": DataType.bf16, "opclass": OpcodeClass.TensorOp},
            "bf16t_tensorop_f32_128x128x64_1x1x1_3_align8-8-8",
        ),
        ({"swizzle": 4, "warp_count": [4, 2, 1], "stages": 4}, "_4_align8-8-8_warps4x2x1_swizzle4"),
        (
            {
                "cc": 90,
                "opclass": OpcodeClass.Simt,
                "alignments": [1, 1, 1],
                "threadblock_shape": [128, 128, 8],
            },
            "simt_f32_128x128x8_1x1x1_2_align1-1-1",
        ),
        (
            {
                "cc": 90,
                "cluster_shape": [2, 1, 1],
                "kernel_schedule": "warpspecialized_pingpong",
                "epilogue_schedule": "tma",
                "element_C": DataType.void,
            },
            "2x1x1_auto_align8-8-8_warpspecialized_pingpong_epi_tma_c_void",
        ),
    ],
)
def test_every_argument_reaches_the_kernel(changes, ending):
    (name,) = _names(**changes)
    assert name.endswith(f"{ending}_nvcc")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"cluster_shape": [2, 1, 1]}, "no clusters"),
        ({"kernel_schedule": "auto"}, "no schedules"),
        ({"cc": 90, "warp_count": [4, 1, 1]}, "no choice of warp_count"),
        ({"swizzle": "horizontal"}, "swizzle takes"),
        ({"compilation_modes": []}, "would test nothing"),
        ({"compilation_modes": ["nvrt"]}, "Did you mean 'nvrtc'"),
        ({"stages": 1}, "no such kernel"),
    ],
)
def test_an_argument_that_would_be_ignored_is_an_error(changes, words):
    with pytest.raises(UsageError, match=words):
        _names(**changes)
