import re
import shutil

import numpy as np
import pytest
from cutlass_library import (
    DataType,
    EpilogueScheduleType,
    KernelScheduleType,
    LayoutType,
    OpcodeClass,
    SwizzlingFunctor,
)

from conformance.errors import UsageError
from conformance.porting import (
    LayoutCombination,
    add_test,
    add_test_gemm,
    conv2d_few_channel_problemsizes,
    cutlass_cppgen,
    get_conv_problems,
)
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


@pytest.mark.slow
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


@pytest.mark.slow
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
        (
            {"swizzle": SwizzlingFunctor.Identity2, "layouts": [LayoutType.ColumnMajor] * 3},
            "f16n_f16n_f16n_tensorop_f32_128x128x64_1x1x1_3_align8-8-8_swizzle2",
        ),
        (
            {
                "cc": 90,
                "kernel_schedule": KernelScheduleType.CpAsyncWarpSpecializedPingpong,
                "epilogue_schedule": EpilogueScheduleType.NoSmemWarpSpecialized,
            },
            "_cpasync_warpspecialized_pingpong_epi_nosmem",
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
        ({"cc": 90, "kernel_schedule": KernelScheduleType.TmaWarpSpecialized2SmSm100}, "no kernel schedule"),
        ({"cc": 90, "epilogue_schedule": EpilogueScheduleType.EpilogueTransposed}, "no such epilogue"),
        ({"swizzle": SwizzlingFunctor.Horizontal}, "swizzle takes"),
        ({"stages": 1}, "no such kernel"),
    ],
)
def test_an_argument_that_would_be_ignored_is_an_error(changes, words):
    with pytest.raises(UsageError, match=words):
        _names(**changes)


def test_a_file_like_cutlass_s_own_needs_no_torch_and_leaves_no_cache(tmp_path):
    shutil.copy(CHECKOUT / "tests" / "data" / "ported_like_cutlass.py", tmp_path / "ported.py")
    options = ["-p", "conformance.plugin", "-p", "no:cacheprovider", "--collect-only", "-q", "-m", "not skip"]
    output = finish(start("pytest", "ported.py", *options, cwd=tmp_path, PYTHONDONTWRITEBYTECODE="1")).stdout
    assert set(re.findall(r"::test_(SM\S+)", output)) == {
        "SM80_Device_Gemm_bf16n_bf16t_bf16t_tensorop_f32_128x64x64_1x1x1_4_align8-8-8_streamk_nvrtc",
        "SM90_Device_Gemm_bf16n_bf16t_bf16t_tensorop_f32_128x64x64_1x2x1_auto_align8-8-8"
        "_warpspecialized_cooperative_epi_tma_nvrtc",
        *(
            "SM80_Device_Conv2d_wgrad_AUTO_ImplicitGemm_bf16nhwc_bf16nhwc_f32nhwc_tensor_op_f32_64x64x32"
            f"_32x32x32_16816_stage4_swizzle1_serial1_identity_{compiler}"
            for compiler in ("nvcc", "nvrtc")
        ),
    }, output
    assert [each.name for each in tmp_path.iterdir()] == ["ported.py"]


@pytest.mark.parametrize(
    ("gpu", "changes", "arch"),
    [
        (90, {}, 90),
        (86, {}, 80),
        (89, {}, 80),
        (103, {}, 100),
        (90, {"warp_count": [2, 2, 1]}, 80),
        (80, {"cluster_shape": [2, 1, 1]}, 90),
        (100, {"kernel_schedule": KernelScheduleType.TmaWarpSpecializedPingpong}, 90),
    ],
)
def test_without_cc_a_kernel_is_for_the_gpu_if_it_can_be(monkeypatch, gpu, changes, arch):
    monkeypatch.setattr("conformance.porting.gemm.device_cc", lambda: gpu)
    (name,) = _names(cc=None, **changes)
    assert name.startswith(f"test_SM{arch}_")


def _convolutions(kind="fprop", problems=None, **changes):
    cls, types = type("Tests", (), {}), (DataType.f16, DataType.f32, DataType.f16)
    shapes = ([128, 128, 64], [2, 2, 1], [16, 8, 16])
    problems = problems or get_conv_problems()
    add_test(cls, 80, kind, problems, *types, "tensor_op", *shapes, 3, compilation_modes=["nvcc"], **changes)
    return [name.partition("_stage3_")[2].removesuffix("_nvcc") for name in vars(cls) if "Conv2d" in name]


@pytest.mark.parametrize(
    ("changes", "endings"),
    [
        ({"kind": "dgrad", "swizzle": 4}, ["swizzle4_serial1_identity", "swizzle4_serial1_identity_strided"]),
        ({"kind": "dgrad", "split_k_mode": "parallel", "split_k_slices": 5}, ["swizzle1_parallel5_identity"]),
        ({"split_k_mode": "parallel", "activation": "relu"}, ["swizzle1_serial1_relu"]),
        (
            {"problems": conv2d_few_channel_problemsizes(6), "iterator_algorithm": "few_channels"},
            ["swizzle1_serial1_identity_align2-2-8"],
        ),
    ],
)
def test_every_argument_reaches_the_convolution(changes, endings):
    assert _convolutions(**changes) == endings


def test_sizes_that_a_convolution_would_not_run_are_an_error():
    with pytest.raises(UsageError, match="would not run these"):
        _convolutions(problems=[(1, 8, 8, 64)])


@pytest.mark.slow
def test_a_plan_writes_batches_of_any_rank_into_d():
    random = np.random.default_rng(0)
    a, b, c = (
        random.integers(-3, 3, shape).astype(np.float16) for shape in [(2, 2, 16, 8), (8, 24), (16, 24)]
    )
    d = np.full((2, 2, 16, 24), np.nan, np.float16)
    cutlass_cppgen.op.Gemm(A=a, B=b, C=c, D=d, element_accumulator=DataType.f32).run(a, b, c, d, 1, 2)
    assert np.array_equal(d, a @ b + 2 * c)


def test_a_plan_refuses_an_accumulator_that_it_would_not_use():
    arrays = [np.ones((8, 8), np.float16)] * 4
    with pytest.raises(UsageError, match="accumulates in f32, not in f16"):
        cutlass_cppgen.op.Gemm(*arrays, element_accumulator=DataType.f16).run()
