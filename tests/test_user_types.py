"""UserGemm and UserConv2d: each kind of type is read as what it is, and any other gets one sentence."""

import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance import UserGemm
from conformance.errors import UsageError
from tests.support import CHECKOUT, in_project, needs_cores

DATA = CHECKOUT / "tests" / "data"
F16 = "f16t_f16n_f16t_tensorop_f32_64x64x32_1x1x1_3_align8"
SCALING = "my::thread::LinearCombination<my::Half, 8, float, float, my::thread::ScaleType::{}>"

# Each type, and a pattern for the end of the name of the shipped kernel that it is like.
READ = {
    "my::Classic<my::Linear, my::N, true>": "ClassicGemm_f16t_f16n_f16n_.*_align8-4-8_splitk_serial.*",
    "my::Classic<my::thread::LinearCombinationLeakyRelu<my::Half, 8, float, float>>": f"{F16}.*_leaky_relu",
    "my::Classic<my::thread::LinearCombinationGELU<my::Half, 8, float, float>>": f"{F16}.*_gelu",
    f"my::Classic<{SCALING.format('NoBetaScaling')}>": f"ClassicGemm_{F16}.*",
    f"my::Classic<{SCALING.format('OnlyAlphaScaling')}, my::T, true>": f"ClassicGemm_{F16}.*",
    "my::Batched": f"ClassicGemm_{F16}-8-8_batched.*",
    "my::Array": "ClassicGemm_f16n_f16n_f16t_.*_array.*",
    "my::Gathering": "GatherScatterGemm_f16t_f16n_f16n_.*x1_gather_a",
    "my::Grouped": "GroupedGemm_f16t_f16n_f16n_tensorop_f32_.*_align8-4-8.*",
    "my::Sparse": "SparseGemm_f16t_f16n_f16t_tensorop_f32_64x64x64.*",
    # The adapter computes the transpose of its kernel.
    "my::device::GemmUniversalAdapter<my::Named>": "Gemm_f32t_f32n_f32n_.*_align2-4-4.*_fast_bf16",
}
DECLINED = {
    "my::Half": "my::Half is a cutlass::half_t, which is none of the GEMMs that the harness knows",
    "my::SummingK": "is a cutlass::gemm::device::GemmWithKReduction, which is none of the GEMMs",
    "my::Permuting": "is a cutlass::gemm::device::GemmUniversal that permutes a tensor",
    "my::Conv": "which is a convolution: that takes a UserConv2d",
    f"my::Classic<{SCALING.format('Nothing')}>": "Gemm whose epilogue has no single alpha",
}


def _run(folder, header, declarations, *options):
    """Each declaration is a class and its fields. Returns the results in their order."""
    shutil.copy(DATA / header, folder)
    lines = [
        f"    conformance.{kind}(header={header!r}, label='n{place}', **{fields!r}),"
        for place, (kind, fields) in enumerate(declarations)
    ]
    (folder / "test_mine.py").write_text(
        "\n".join(["import conformance", "suite = conformance.Suite(", *lines, ")"])
    )
    finished, results = in_project(folder, "--compilers=nvcc", *options)
    assert len(results) == len(declarations), finished.stdout
    return list(results.values())


def _threadblock(type, kind="UserGemm"):
    return kind, {"arch": 80, "type": type, "defines": {"TILE": 64}}


@pytest.fixture(scope="module")
def of_2x(tmp_path_factory, run_on):
    types = [*READ, *DECLINED]
    results = _run(
        tmp_path_factory.mktemp("types"), "types_2x.cuh", [*map(_threadblock, types)], f"--run-on={run_on}"
    )
    return dict(zip(types, results, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("type", READ)
def test_a_type_is_read_and_passes(of_2x, type):
    result = of_2x[type]
    assert result.outcome == "passed", result.text
    assert re.search(f"{READ[type]}$", result.properties["kernel"]), result.properties["kernel"]
    assert int(result.properties["problems"]) >= 18


@pytest.mark.slow
@pytest.mark.parametrize("type", DECLINED)
def test_any_other_type_gets_one_sentence_and_the_second_door(of_2x, type):
    first, second, *_ = of_2x[type].text.splitlines()
    assert (DECLINED[type] in first, "A UserKernel can test it" in second) == (True, True), first


@pytest.mark.slow
def test_a_convolution_is_read_with_its_own_accumulator(tmp_path, run_on):
    declarations = [_threadblock("my::Conv", kind) for kind in ("UserConv3d", "UserConv2d")]
    declarations.append(_threadblock("my::Batched", "UserConv2d"))
    right, flat, gemm = _run(tmp_path, "types_2x.cuh", declarations, f"--run-on={run_on}")
    assert right.outcome == "passed", right.text
    assert (
        "Conv3d_fprop_optimized_ImplicitGemm_f16ndhwc_f16ndhwc_f16ndhwc_tensor_op_f32"
        in right.properties["kernel"]
    )
    assert flat.text.startswith("name: my::Conv has 3 spatial axes, so it takes a UserConv3d")
    assert "which is a GEMM: that takes a UserGemm" in gemm.text


def test_an_error_within_cutlass_names_its_file_and_the_user_s_line(tmp_path):
    (result,) = _run(tmp_path, "types_2x.cuh", [_threadblock("my::Broken<short>")], "--run-on=none")
    file, line = re.search(r"^file +(.*):(\d+)$", result.text, re.MULTILINE).groups()
    assert len(Path(tmp_path, file).read_text().splitlines()) >= int(line)
    file, line = re.search(r"^from +(.*)\((\d+)\)$", result.text, re.MULTILINE).groups()
    assert "struct Broken" in Path(file).read_text().splitlines()[int(line) - 1]


@pytest.mark.slow
def test_the_plain_hopper_example_runs_unedited(tmp_path):
    project = shutil.copytree(CHECKOUT / "examples" / "cutlass", tmp_path / "mine")
    finished, results = in_project(project, "-k", "example_48")
    with_nvcc, with_nvrtc = results.values()
    assert with_nvcc.outcome == "passed", finished.stdout
    assert "f32t_f32n_f32n_tensorop_f32_128x128x32_4x2x1" in with_nvcc.properties["kernel"]
    assert "iostream" in with_nvrtc.properties["not_built"]


@pytest.mark.slow
@needs_cores
def test_the_types_of_serving_libraries(tmp_path):
    gemm, conv = ({"arch": 90, "defines": {"CONVOLUTION": each}} for each in (False, True))
    declarations = [("UserGemm", gemm | {"type": f"Quantised<{each}>"}) for each in ("Leaky", "ByRow")]
    leaky, by_row, convolution = _run(
        tmp_path, "types_3x.cuh", [*declarations, ("UserConv2d", conv | {"type": "Conv"})]
    )
    assert (leaky.outcome, convolution.outcome) == ("passed", "passed"), leaky.text + convolution.text
    assert leaky.properties["kernel"].endswith("pingpong_epi_tma_c_void_compute_f32_leaky_relu")
    assert "whose epilogue is a visitor tree with arguments of its own" in by_row.text


@given(st.text(st.sampled_from('ab:<>(){}[], \n;#/*"\\'), max_size=12))
def test_a_type_stays_within_its_declaration_and_gives_a_plain_name(text):
    try:
        kernel = UserGemm(arch=80, header=DATA / "types_2x.cuh", type=text)
    except UsageError:
        return
    assert not re.search(r"[;#\n\"\\]|//|/\*", kernel.type)
    assert kernel.type.count("{") == kernel.type.count("}")
    assert kernel.symbol.isidentifier()
