"""The names that CUTLASS's users have: the profiler's, its tests', and what tools print around them."""

import re
from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.errors import UsageError
from conformance.names.generate import matches
from conformance.names.instance import Instance
from conformance.names.lookup import look_up, look_up_one
from conformance.names.manifest import Manifest
from conformance.names.pasted import looks_like_a_name, names_in
from conformance.names.profiler import translate
from conformance.names.unit_tests import is_unit_test, nearest_to
from conformance.running.settings import Settings
from conformance.testgen.registry import EXAMPLE, PROFILER_EXAMPLE, parse_kernel
from tests.profiler_types import differing
from tests.support import SMALL, conformance, read_junit

OURS = "SM80_Device_Gemm_f16t_f16n_f32n_tensorop_f32_128x128x32_1x1x1_3_align8-8-4_swizzle8"
CPP_TEST = "SM80_Device_Gemm_f16n_f16t_f32t_tensor_op_f32.128x256x64_64x64x64"
SPARSE = "cutlass_tensorop_s16832spgemm_f16_64x64_64x4_tt_align8"
GROUPED = "cutlass_tensorop_s16816gemm_grouped_f16_64x128_64x3_nn_align8_scheduleDevice"
HOPPER = "cutlass3x_sm90_tensorop_gemm_f16_f16_f32_f16_f16_128x128x64_2x1x1_0_tnn_align8"
OF_THE_2X_API = [
    PROFILER_EXAMPLE,
    SPARSE,
    "cutlass_simt_sgemm_32x128_8x2_tt_align1",
    "cutlass_tensorop_s8_i8816gemm_s8_256x128_32x2_tn_align16",
    "cutlass_tensorop_gz884gemm_32x16_8x4_ch_align1",
    "cutlass_tensorop_f16_s16816gemm_u8_f16_128x128_64x3_tn_align16",
    "cutlass_tensorop_s16816fprop_fixed_channels_f16_128x256_32x3_nhwc_align4",
    "cutlass_tensorop_s16816dgrad_optimized_bf16_64x64_64x5_nhwc_align4",
    "cutlass_tensorop_s16816fprop3d_analytic_f16_256x128_32x3",
]
OF_HOPPER = [
    HOPPER,
    f"{HOPPER}_stream_k_warpspecialized_cooperative_epi_tma",
    "cutlass3x_sm90_tensorop_gemm_s4_bf16_f32_bf16_bf16_sclzr_128x128x64_2x1x1_0_tnn_align32"
    "_warpspecialized_cooperative_epi_tma",
    "cutlass3x_sm90_tensorop_gemm_grouped_1x128f32xe5m2_1x128f32xe5m2_f32_bf16_e4m3_128x128x128_1x2x1_0_tnn"
    "_align16_warpspecialized_cooperative_epi_nosmem",
    "cutlass3x_sm90_sptensorop_spgemm_f16_f16_f32_void_f16_128x128x64_1x2x1_0_ntn_align8"
    "_stream_k_warpspecialized_cooperative_epi_tma",
]
OF_BLACKWELL = [
    "cutlass3x_sm100_bstensorop_gemm_ue8m0xe5m2_ue8m0xe2m1_f32_f16_ue8m0xe5m2_256x128x128_4x4x1_0_tnn_align128"
    "_stream_k_q_2sm_epiVs32t",
    "cutlass3x_sm100_tensorop_gemm_grouped_bf16_bf16_f32_void_bf16_256x256x64_4x2x1_0_ttt_align8_2sm_epi_tma",
]
CONVOLUTION = "cutlass3x_sm90_tensorop_fprop_f16nhwc_f16nhwc_f16_f16_f16nhwc_64x64x64_1x1x1_0_align8"
CONVOLUTION += "_warpspecialized_epi_tma"


@cache
def _instances(*names):
    found = {each.name: each for each in Manifest.of(None).matching(names)}
    return [found[name] for name in names]


def _of_the_2x_api(name):
    return next(each for each in _instances(*OF_THE_2X_API, GROUPED) if each.name == name)


def _kernels(*texts, **options):
    return list(dict.fromkeys(case.kernel.name for case in look_up(texts, Settings(**options)).cases))


def test_a_kernel_is_the_very_type_that_the_generator_writes(tmp_path):
    instances = list(map(_of_the_2x_api, OF_THE_2X_API))
    grouped = _of_the_2x_api(GROUPED)
    pairs = [(each, translate(each).kernel) for each in instances]
    # The grouped kernel never uses its swizzle, which is all that differs.
    unswizzled = grouped.cpp.replace(
        "GemmIdentityThreadblockSwizzle<8>", "GemmBatchedIdentityThreadblockSwizzle"
    )
    pairs.append((replace(grouped, cpp=unswizzled), translate(grouped).kernel))
    planted = [
        (pairs[0][0], replace(pairs[0][1], swizzle=4)),
        (pairs[1][0], replace(pairs[1][1], splits_k=True)),
    ]
    assert differing(pairs + planted, tmp_path) == [PROFILER_EXAMPLE, SPARSE]


@pytest.mark.slow
@pytest.mark.parametrize("names", [OF_HOPPER, OF_BLACKWELL, [CONVOLUTION]], ids=["sm90", "sm100", "conv"])
def test_so_is_one_of_the_3x_api(names, tmp_path):
    assert differing([(each, translate(each).kernel) for each in _instances(*names)], tmp_path) == []


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("LinearCombination<", "LinearCombinationClamp<", "our epilogue is LinearCombination"),
        ("OpMultiplyAdd", "OpMultiplyAddSaturate", "we build OpMultiplyAdd"),
        ("GemmIdentityThreadblockSwizzle<8>", "GemmHorizontalThreadblockSwizzle", "no such swizzle"),
        ("OpClassTensorOp", "OpClassWmmaTensorOp", "no WMMA"),
        ("OpMultiplyAdd", "OpMultiplyAdd, true", "other arguments than we know"),
        ("DefaultGemmUniversal", "DefaultGemmOfTomorrow", "no family"),
        ("    3,", "    30,", "must fit in shared memory"),
    ],
)
def test_a_kernel_that_differs_from_ours_in_any_argument_is_refused(old, new, reason):
    instance = _of_the_2x_api(PROFILER_EXAMPLE)
    assert old in instance.cpp
    match = translate(Instance(instance.name, instance.cpp.replace(old, new)))
    assert match.kernel is None
    assert reason in match.reason


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("epilogue::TmaWarpSpecializedCooperative", "epilogue::TmaWarpSpecialized", "another epilogue"),
        ("cutlass::epilogue::collective::EpilogueTileAuto", "cute::Shape<_64, _32>", "epilogue's tile"),
        ("cute::_2, cute::_1", "int, int", "chosen at run time"),
        ("StreamKScheduler", "PersistentScheduler", "no such tile scheduler"),
        ("fusion::LinearCombination", "fusion::ScaledAcc", "no such fusion"),
        ("KernelTmaWarpSpecializedCooperative", "KernelMultistage", "no such kernel schedule"),
    ],
)
def test_so_is_one_of_hopper(old, new, reason):
    instance = _instances(*OF_HOPPER)[1]
    assert old in instance.cpp
    assert reason in translate(Instance(instance.name, instance.cpp.replace(old, new))).reason


def test_a_sparse_kernel_without_split_k_has_a_name_that_says_so():
    kernel = translate(_of_the_2x_api(SPARSE)).kernel
    assert kernel.name.endswith("_unsplit")
    assert parse_kernel(kernel.name) == kernel != replace(kernel, splits_k=True)


@pytest.mark.slow
def test_no_two_of_the_profiler_s_kernels_up_to_hopper_become_one_of_ours():
    every = map(translate, Manifest.of(None).matching(["cutlass_", "sm90"]))
    kernels = [match.kernel for match in every if match.kernel]
    assert len({kernel.name for kernel in kernels}) == len(kernels) > 30_000
    assert all(parse_kernel(kernel.name) == kernel for kernel in kernels[::50])


def test_a_whole_name_is_one_kernel_although_others_start_with_it():
    (name,) = _kernels(HOPPER.upper())
    assert name == "SM90_Device_Gemm_f16t_f16n_f16n_tensorop_f32_128x128x64_2x1x1_auto_align8-8-8"


def test_a_list_may_mix_every_kind_of_name():
    lookup = look_up([f"{PROFILER_EXAMPLE}_nvrtc, {SMALL.name}_nvcc,{CPP_TEST}"], Settings())
    assert [case.name for case in lookup.cases][:2] == [f"test_{OURS}_nvrtc", f"test_{SMALL.name}_nvcc"]
    assert len(lookup.cases) == 4
    assert lookup.notes == [f"{PROFILER_EXAMPLE} is {OURS}"]
    assert lookup.caveats[0].startswith(f"{CPP_TEST} itself is NOT tested")


def test_a_pattern_counts_what_it_cannot_test():
    lookup = look_up(["cutlass3x_sm90_*_f16nhwc_f16nhwc_f32_f32_f32*_64x64x64_2x1x1"], Settings())
    assert {case.kernel.operator for case in lookup.cases} == {"fprop", "dgrad"}
    assert re.search(r"matches 3 .* 1 .* NOT tested:\s+1 +our wgrad has no TMA", "\n".join(lookup.caveats))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HOPPER.replace("align8", "algn8"), f"(?s)nothing in the manifest.*Did you mean.*  {HOPPER}(\n|$)"),
        ("cutlass*", "matches over 200"),
        (f"{HOPPER}*", "this takes one kernel"),
        ("cutlass3x_sm90_*_s4_f16_*_shfl_128x128x64_2x1x1", "none can be tested:\n.*shuffled"),
        (CONVOLUTION + "_nvrtc", "built by nvcc"),
        ("SM80_Device_Gemm_f16*", "use -k"),
        (
            "SM80_Device_Trmm_f64n_f64n_f64t_ls_l_nu_tensor_op_f64.32x32x16_16x16x16",
            "nothing of ours is near",
        ),
        ("void cutlass::Kernel2<cutlass::gemm::kernel::GemmUniversal<A, B>>(Params)", "UserGemm"),
        ("ampere_sgemm_128x64_nn", "a name looks like"),
        ("cutlass_" + "*" * 1000, "at most 1000 characters"),
    ],
    ids=lambda text: text[-20:],
)
def test_what_leads_to_no_one_kernel_says_why(text, words):
    with pytest.raises(UsageError, match=words):
        look_up_one(text, Settings())


def test_a_kernel_of_cublas_and_an_old_name_get_only_the_nearest():
    old = HOPPER.replace("_gemm", "_s64x128x16gemm")
    lookup = look_up(["cutlass_80_simt_sgemm_128x128_8x2_nn_align1", old], Settings())
    assert [line for line in lookup.caveats if "NOT tested" in line] == [*lookup.caveats[::3]] != []
    assert lookup.caveats[-1].endswith(HOPPER)


def test_our_own_names_never_start_the_generator(monkeypatch):
    monkeypatch.delattr(Manifest, "of")
    assert (_kernels(), _kernels(EXAMPLE)) == ([], [EXAMPLE])


def test_a_checkout_s_own_generator_is_used_and_left_as_it_was(tmp_path):
    (tmp_path / "include" / "cutlass").mkdir(parents=True)
    (tmp_path / "include" / "cutlass" / "cutlass.h").touch()
    assert Manifest.of(tmp_path) == Manifest.of(None)
    package = tmp_path / "python" / "cutlass_library"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "generator.py").write_text("raise RuntimeError('half an edit')")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(UsageError, match=f"generator in {package} failed: RuntimeError: half an edit"):
        _kernels(PROFILER_EXAMPLE, cutlass=tmp_path)
    assert set(tmp_path.rglob("*")) == before


@given(st.text("ab*", max_size=6), st.text("ab", max_size=8))
def test_a_pattern_is_its_pieces_in_order(pattern, name):
    assert matches(pattern, name) == bool(re.search(pattern.replace("*", ".*"), name))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (f"void cutlass::Kernel2<{PROFILER_EXAMPLE}>(T1::Params)", PROFILER_EXAMPLE),
        (f"void cutlass::device_kernel<{HOPPER}>({HOPPER}::Params)", HOPPER),
        (f"_ZN7cutlass7Kernel2I{len(PROFILER_EXAMPLE)}{PROFILER_EXAMPLE}EEvNT_6ParamsE", PROFILER_EXAMPLE),
        (f"       Operation: {PROFILER_EXAMPLE}", PROFILER_EXAMPLE),
        (f"generated/gemm/80/{PROFILER_EXAMPLE}.cu", PROFILER_EXAMPLE),
        (f"[  FAILED  ] {CPP_TEST} (12 ms)", CPP_TEST),
        ("TEST({}, {}) {{".format(*CPP_TEST.split(".")), CPP_TEST),
        (f"FAIL: test_{EXAMPLE}_nvcc (gemm_f16_sm80.GemmF16Sm80)", f"test_{EXAMPLE}_nvcc"),
        (f"gemm_f16_sm80.GemmF16Sm80.test_{EXAMPLE}_nvcc", f"test_{EXAMPLE}_nvcc"),
        (f"cutlass_simt_x/a,b.py::test_{EXAMPLE}", f"cutlass_simt_x/a,b.py::test_{EXAMPLE}"),
    ],
)
def test_a_name_is_found_in_what_a_tool_prints(text, name):
    assert names_in(text) == [name]


def test_an_option_s_value_is_not_taken_for_a_name():
    assert all(map(looks_like_a_name, [EXAMPLE, PROFILER_EXAMPLE, CPP_TEST, "cutlass3x*", "*sgemm*"]))
    assert not any(map(looks_like_a_name, ["cutlass", "cutlass_4.2", "cpu", f"out/{PROFILER_EXAMPLE}.xml"]))


NEAREST = {
    CPP_TEST: "SM80_Device_ClassicGemm_f16n_f16t_f32t_tensorop_f32_128x256x64_1x1x1_3_align8-8-4",
    "SM80_Device_GemmUniversal_f16n_f16t_f32t_tensor_op_f32.64x64x32_32x32x32": (
        "SM80_Device_Gemm_f16n_f16t_f32t_tensorop_f32_64x64x32_1x1x1_3_align8-8-4_warps2x2x1"
    ),
    "SM50_device_sgemm_nn.16x128x8_16x64x1_4x8_4x8_1x2": (
        "SM50_Device_ClassicGemm_f32n_f32n_f32n_simt_f32_16x128x8_1x1x1_2_align1-1-1"
    ),
    "SM90_Device_Gemm_f16n_f16t_f32n_tensor_op_gmma_f32_cooperative_stream_k.128x128x64_2x2x1": (
        "SM90_Device_Gemm_f16n_f16t_f32n_tensorop_f32_128x128x64_2x2x1_auto_align8-8-4"
        "_warpspecialized_cooperative_streamk"
    ),
    "SM80_Device_Conv2d_Strided_Dgrad_Analytic_ImplicitGemm_f16nhwc_f16nhwc_f32nhwc_tensor_op_f32_align4"
    ".128x128_32x4_64x32x32": (
        "SM80_Device_Conv2d_dgrad_analytic_ImplicitGemm_f16nhwc_f16nhwc_f32nhwc_tensor_op_f32_128x128x32"
        "_64x32x32_16816_stage4_swizzle1_serial1_identity_align4-4-4_strided"
    ),
    "SM90_device_conv3d_dgrad_implicitgemm_f16ndhwc_f16ndhwc_f32ndhwc_tensor_op_f32.128x64x64_2x2x1": (
        "SM90_Device_Conv3d_dgrad_ImplicitGemm_f16ndhwc_f16ndhwc_f32ndhwc_tensor_op_f32_128x64x64_2x2x1_auto"
    ),
    "test_SMNone_Device_Gemm_f16n_f16n_voidt_tensorop_f32_128x128x32_2x1x1_auto_align8-8-8_nvcc": (
        "SM90_Device_Gemm_f16n_f16n_f16t_tensorop_f32_128x128x32_2x1x1_auto_align8-8-8_c_void"
    ),
}


@pytest.mark.parametrize("name", NEAREST, ids=lambda name: name[:30])
def test_a_test_of_cutlass_gets_the_nearest_and_is_told_so(name):
    lookup = look_up_one(name, Settings())
    assert lookup.cases[0].kernel.name == NEAREST[name]
    assert f"{name} itself is NOT tested" in lookup.caveats[0]


def test_the_known_differences_from_a_cpp_test_are_named():
    name = "SM80_Device_Gemm_f16t_f16n_f16t_tensor_op_f32_bias.256x256x128_64x64x128"
    unread, changed = nearest_to(name).differences
    assert unread.endswith(": bias")
    assert "must fit in shared memory" in changed


@settings(max_examples=60)
@given(st.sampled_from(list(NEAREST)), st.data(), st.integers(0, 6), st.text("0129_.xnt*", max_size=3))
def test_a_damaged_test_name_is_a_kernel_or_a_usage_error(name, data, removed, inserted):
    position = data.draw(st.integers(0, len(name)))
    damaged = name[:position] + inserted + name[position + removed :]
    try:
        kernel = nearest_to(damaged).kernel if is_unit_test(damaged) else SMALL
    except UsageError:
        return
    assert parse_kernel(kernel.name) == kernel


def test_show_prints_the_source_and_leaves_no_file(tmp_path):
    shown = conformance("show", PROFILER_EXAMPLE, cwd=tmp_path).stdout
    assert (
        shown.replace(f"{PROFILER_EXAMPLE} is {OURS}\n", "") == conformance("show", OURS, cwd=tmp_path).stdout
    )
    assert OURS in shown
    assert list(tmp_path.iterdir()) == []


def test_the_manifest_command_counts_and_lists(tmp_path):
    pattern = "cutlass3x_sm90_*_f16nhwc_f16nhwc_f32_f32_f32*_64x64x64_2x1x1"
    counted, listed = (
        conformance("manifest", pattern, *more, cwd=tmp_path).stdout for more in ([], ["--list"])
    )
    assert re.search(r"2 of 3 kernels can be tested.*\n +1  our wgrad has no TMA epilogue", counted)
    assert [line.split("\t")[1][:12] for line in listed.splitlines()].count("not testable") == 1


@pytest.mark.slow
def test_a_quiet_run_on_workers_ends_with_what_it_did_not_test(tmp_path):
    name = "SM80_Device_GemmUniversal_f16t_f16n_f16t_tensor_op_f32.64x64x32_32x32x32"
    options = ["-q", "-n1", "--run-on=cpu", "--compilers=nvrtc", "--junitxml=junit.xml"]
    output = conformance("run", *options, name, cwd=tmp_path).stdout
    results = read_junit(tmp_path / "junit.xml")
    assert {name: each.outcome for name, each in results.items()} == {f"test_{SMALL.name}_nvrtc": "passed"}
    assert f"{name} itself is NOT tested" in output.partition("asked for, and not tested")[2]


@pytest.mark.slow
def test_a_sparse_kernel_of_the_profiler_passes(tmp_path, run_on):
    options = [f"--run-on={run_on}", "--compilers=nvrtc", "--junitxml=junit.xml"]
    output = conformance("run", SPARSE, *options, cwd=tmp_path).stdout
    assert [each.outcome for each in read_junit(tmp_path / "junit.xml").values()] == ["passed"], output
