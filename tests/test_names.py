"""A name is a true and complete statement about a kernel."""

import csv
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance import BlockScaledGemm, BlockwiseGemm, CollectiveGemm, Gemm
from conformance.activations import Activation
from conformance.errors import UsageError
from conformance.kernels.kernel import ImpossibleKernel, spell
from conformance.kernels.source import render
from conformance.testgen.cases import parse_cases
from conformance.testgen.registry import EXAMPLE, parse_kernel
from tests.kernels import (
    BLOCKWISE,
    EPILOGUE,
    FPROP,
    FPROP_3D,
    HOPPER,
    NVFP4,
    OTHER_FAMILIES,
    REDUCTION,
    WALK,
    any_collective,
    any_gemm,
    any_of,
    shipped_kernels,
)
from tests.support import SMALL, gemm

COMPLEX = gemm(a="cf64", b="cf64", output="cf64", accumulator="cf64", alignment=(1, 1, 1), tile=(32, 32, 8))
SINGLE = gemm(a="f32", b="f32", output="f32", alignment=(1, 1, 1), tile=(64, 64, 16))
BYTES = gemm(alignment=(8, 8, 8), tile=(64, 64, 64))

# For each field: a kernel, and another value that the field can take in it.
CHANGES = {
    "arch": (replace(SINGLE, opclass="simt", tile=(64, 64, 8), stages=2), 50),
    "a": (BYTES, "s8"),
    "b": (BYTES, "s8"),
    "output": (SMALL, "bf16"),
    "accumulator": (SMALL, "f16"),
    "layouts": (SMALL, "TTT"),
    "alignment": (SMALL, (8, 4, 8)),
    "tile": (SMALL, (64, 64, 64)),
    "stages": (SMALL, 4),
    "opclass": (replace(SINGLE, layouts="NTT"), "simt"),
    "math": (SINGLE, "fast_f32"),
    "conjugate": (COMPLEX, (False, True)),
    "swizzle": (SMALL, 2),
    "stream_k": (SMALL, True),
    "activation": (SMALL, "gelu"),
    "warps": (SMALL, (2, 1, 1)),
    "instruction": (SMALL, (16, 8, 8)),
    "compute": (gemm(accumulator="f16"), "f32"),
}

HOPPER_FP8 = replace(HOPPER, a="e4m3", b="e4m3", alignment=(16, 16, 8))
MXFP8 = replace(NVFP4, a="e4m3", b="e4m3", alignment=(16, 16, 8), scales=("ue8m0", 32))
TO_FP8 = replace(MXFP8, output="e4m3", alignment=(16, 16, 16))
HALVES = replace(HOPPER, output="f16")
COLLECTIVE_CHANGES = {
    "arch": (HOPPER, 100),
    "a": (HOPPER_FP8, "e5m2"),
    "b": (HOPPER_FP8, "e5m2"),
    "output": (HOPPER, "f16"),
    "accumulator": (HALVES, "f16"),
    "layouts": (HOPPER, "TNN"),
    "alignment": (HOPPER, (4, 8, 8)),
    "tile": (HOPPER, (128, 96, 64)),
    "stages": (HOPPER, 4),
    "stream_k": (HOPPER, True),
    "activation": (replace(HOPPER, epilogue="tma"), "silu"),
    "compute": (replace(HALVES, accumulator="f16"), "f32"),
    "cluster": (HOPPER, (1, 2, 1)),
    "schedule": (HOPPER, "warpspecialized_cooperative"),
    "epilogue": (HOPPER, "nosmem"),
    "source": (HOPPER, "void"),
    "granularity": (BLOCKWISE, (128, 128, 128)),
    "scales_along_k": (BLOCKWISE, True),
    "scales": (NVFP4, ("ue8m0", 16)),
    "output_scales": (TO_FP8, ("ue8m0", 32, "t")),
}


def _fields(*classes):
    return sorted({field.name for kind in classes for field in fields(kind) if field.init})


def _code(kernel, side):
    """Without the name, which would make any two sources differ."""
    lines = render(kernel, side).body.replace(kernel.symbol, "").splitlines()
    return [line for line in lines if "facts:" not in line]


@pytest.mark.parametrize(
    ("api", "field"),
    [(2, field) for field in _fields(Gemm)]
    + [(3, field) for field in _fields(CollectiveGemm, BlockwiseGemm, BlockScaledGemm)],
)
def test_every_field_reaches_the_name_and_the_source(api, field):
    before, value = {2: CHANGES, 3: COLLECTIVE_CHANGES}[api][field]
    after = replace(before, **{field: value})
    assert after != before
    assert after.name != before.name
    assert _code(after, "device") != _code(before, "device")
    assert _code(after, "host") != _code(before, "host")


@pytest.mark.parametrize(
    "kind",
    [kind for kind in OTHER_FAMILIES if kind.family_name != "Conv3d"],
    ids=lambda kind: kind.family_name,
)
def test_every_field_of_the_other_families_reaches_the_name_and_the_source(kind):
    kernels = [kernel for kernel in shipped_kernels() if type(kernel) is kind]
    more = {"arch": [75], "math": ["fast_f32"], "instruction": [(16, 8, 8)], "swizzle": [2]}
    more |= {"activation": ["silu"], "warps": [(2, 1, 1)], "alignment": [(8, 8, 4), 1], "compute": ["f32"]}
    for field in _fields(kind):
        # A convolution's A and B have one type. The last two families have the same code on any architecture.
        changed = ("a", "b") if field in ("a", "b") else (field,)
        values = dict.fromkeys([*(getattr(kernel, field) for kernel in kernels), *more.get(field, ())])
        variants = ((k, _changed(k, dict.fromkeys(changed, value))) for k in kernels for value in values)
        before, after = next(pair for pair in variants if pair[1] not in (None, pair[0]))
        assert after.name != before.name
        if field != "arch" or kind.family_name not in ("Reduction", "TileIterator"):
            assert _code(after, "host") != _code(before, "host")
            assert field == "slices" or _code(after, "device") != _code(before, "device")


def _changed(kernel, changes):
    with suppress(UsageError):
        return replace(kernel, **changes)


def test_a_convolution_has_the_name_of_upstream_s_tests():
    name = (
        "SM80_Device_Conv2d_fprop_optimized_ImplicitGemm_f16nhwc_f16nhwc_f16nhwc_tensor_op_f32_"
        "128x128x64_64x64x64_16816_stage3_swizzle1_serial1_identity"
    )
    assert name in {kernel.name for kernel in shipped_kernels()}
    assert parse_kernel(name.upper().replace("OPTIMIZED", "auto")).name == name.replace("optimized", "AUTO")


def test_only_a_tile_iterator_has_a_host_case():
    assert [case.compiler for case in parse_cases(WALK.name)] == ["nvcc", "nvrtc", "host"]
    assert [case.compiler for case in parse_cases(FPROP.name)] == ["nvcc", "nvrtc"]


@pytest.mark.parametrize("kernel", [SMALL, replace(HOPPER, epilogue="tma")], ids=["2.x", "3.x"])
def test_each_activation_has_its_own_source(kernel):
    sources = {tuple(_code(replace(kernel, activation=activation), "device")) for activation in Activation}
    assert len(sources) == len(Activation)


@settings(max_examples=300)
@given(st.one_of(any_gemm(), any_collective(), *map(any_of, OTHER_FAMILIES)))
def test_every_name_parses_back(kernel):
    parsed = parse_kernel(kernel.name)
    assert (parsed, parsed.name, render(parsed, "device")) == (kernel, kernel.name, render(kernel, "device"))


def test_shipped_names_parse_back():
    assert [kernel for kernel in shipped_kernels() if parse_kernel(kernel.name) != kernel] == []


def _upstream_rows(arch):
    with (Path(__file__).parent / "data" / f"upstream_{arch}.csv").open() as file:
        return list(csv.DictReader(file))


def test_the_standard_level_has_upstream_s_sm90_names():
    shipped = {kernel.name for kernel in shipped_kernels()}
    names = [
        row["name"].removeprefix("test_") + "_c_void" * bool(row["void_c"]) for row in _upstream_rows("sm90")
    ]
    assert len(names) == 48
    assert [name for name in names if name not in shipped] == []


def test_the_standard_level_has_the_kernels_of_upstream_s_tests():
    shipped = {kernel.name: kernel for kernel in shipped_kernels()}
    rows = _upstream_rows("sm80")
    assert len(rows) == 55
    for row in rows:
        name = row["name"].removeprefix("test_") + "_streamk" * bool(row["stream_k"])
        assert spell(shipped[name].warp_count) == row["warp_count"], name


def test_a_default_that_is_spelled_out_is_the_same_kernel():
    assert parse_kernel(f"{EXAMPLE}_warps2x2x1_inst16x8x16_swizzle1_identity").name == EXAMPLE


@pytest.mark.parametrize(
    "typed", [f"test_{EXAMPLE}", EXAMPLE.upper(), f" {EXAMPLE.lower()}\r\n", f"suites/x.py::test_{EXAMPLE}"]
)
def test_names_as_people_paste_them(typed):
    assert [case.name for case in parse_cases(typed)] == [f"test_{EXAMPLE}_nvcc", f"test_{EXAMPLE}_nvrtc"]


def test_a_compiler_suffix_selects_one_case():
    assert [case.compiler for case in parse_cases(f"{EXAMPLE}_nvrtc")] == ["nvrtc"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("SM80", "use -k"),
        (EXAMPLE.replace("Gemm", "Gem"), "Did you mean 'Gemm'"),
        (EXAMPLE.replace("f16n", "f17n"), "unknown b value 'f17'"),
        (EXAMPLE.replace("128x128x32", "128x128"), "expected the tile"),
        (EXAMPLE.replace("SM80", "SM75"), "more than 2 stages need SM80"),
        (f"{EXAMPLE}_clang", "'clang' is not an extra"),
        (f"{EXAMPLE}_relu_gelu", "activation twice"),
        (f'{EXAMPLE}"); int x; //', "expected the alignments"),
        (f"{EXAMPLE}_known_nothing", "unknown known issue"),
        (EXAMPLE.replace("1x1x1", "2x1x1"), "2.x API has no choice of cluster"),
        (EXAMPLE.replace("_3_", "_auto_"), "stages takes values of type int"),
        (f"{HOPPER.name}_warps2x2x1", "3.x API has no choice of warps"),
        (f"{HOPPER.name}_gelu", "(?s)activations need the TMA epilogue.*_epi_tma_gelu"),
        (f"{HOPPER.name}_1sm", "the schedules here are auto, unspecialized"),
        (f"{HOPPER.name}_warpspecialized_pingpong_streamk", "stream-K needs a cooperative schedule"),
        (BLOCKWISE.name.replace("scale1x", "scale0x"), "a scale's block divides the tile"),
        (f"{NVFP4.name}_o_vs32_1sm", "must name the scales' vector size"),
        (FPROP.name.replace("nhwc", "ndhwc"), "expected A's type and layout, like f16nhwc"),
        (FPROP.name.replace("16816", "16817"), "unknown instruction '16817'. Did you mean '16816'"),
        (
            FPROP.name.replace("32_64x64", "32_48x64").replace("f32_48", "f32_64"),
            "the warp's tile must divide",
        ),
        (FPROP.name.replace("SM80", "SM75").replace("16816", "1688"), "(?s)need SM80.*Conv2d.*_stage2_"),
        (f"{FPROP_3D.name}_align4-4-4", "a 3-D convolution loads whole vectors"),
        (WALK.name.replace("threads64", "threads96"), "(?s)as many vectors.*_threads64_"),
        (EXAMPLE * 100, "at most 1000 characters"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_bad_name_says_why(name, cause):
    with pytest.raises(UsageError, match=cause):
        parse_cases(name)


@settings(max_examples=300)
@given(st.data(), st.integers(0, 4), st.text("0123456789_-xnt\n٣", max_size=4))
@pytest.mark.parametrize(
    "name",
    [
        EXAMPLE,
        HOPPER.name,
        BLOCKWISE.name,
        f"{TO_FP8.name}_sfd_ue8m0x32t",
        *(kernel.name for kernel in (FPROP, REDUCTION, EPILOGUE, WALK)),
    ],
)
def test_a_damaged_name_is_a_kernel_or_a_usage_error(name, data, removed, inserted):
    position = data.draw(st.integers(0, len(name)))
    try:
        kernel = parse_cases(name[:position] + inserted + name[position + removed :])[0].kernel
    except UsageError:
        return
    assert parse_kernel(kernel.name) == kernel


def test_an_impossible_kernel_gives_its_rule_and_the_nearest_one():
    with pytest.raises(ImpossibleKernel) as caught:
        Gemm.from_name(EXAMPLE.replace("_3_", "_30_"))
    assert "must fit in shared memory" in str(caught.value)
    assert EXAMPLE.replace("_3_", "_8_") in str(caught.value)
