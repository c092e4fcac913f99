"""Which instructions, tiles and outputs have names. Nothing here is compiled."""

from dataclasses import replace

import numpy as np
import pytest

from conformance import GroupedGemm, SparseGemm
from conformance.elements import f32
from conformance.kernels.kernel import ImpossibleKernel
from conformance.testgen.known_issues.files import shipped_issues
from conformance.testgen.registry import parse_kernel
from tests.kernels import BLOCKWISE, HOPPER, NVFP4, prepare, problems_of
from tests.support import gemm

BYTES = gemm(a="s8", b="s8", output="s32", accumulator="s32", alignment=(16, 16, 8), tile=(64, 64, 64))
SINGLE = gemm(a="tf32", b="tf32", output="f32", alignment=(4, 4, 4))
DOUBLE = gemm(arch=90, a="f64", b="f64", output="f64", accumulator="f64", alignment=(1, 1, 1))
HOPPER_BYTES = replace(HOPPER, a="s8", b="s8", output="f32", accumulator="s32", alignment=(16, 16, 4))
BLACKWELL = replace(HOPPER, arch=100)


@pytest.mark.parametrize(
    ("kernel", "default", "other"), [(BYTES, 32, 16), (SINGLE, 8, 4), (DOUBLE, 4, 8), (DOUBLE, 4, 16)]
)
def test_another_instruction_is_named_and_promised_and_the_default_stays(kernel, default, other):
    changed = replace(kernel, instruction=(16, 8, other))
    assert kernel.instruction_shape == (16, 8, default)
    assert (changed.name, parse_kernel(changed.name)) == (f"{kernel.name}_inst16x8x{other}", changed)
    assert changed.promised_by_name()["instruction_k"] == other


@pytest.mark.parametrize(
    ("kernel", "changes", "rule"),
    [
        (BYTES, {"output": "f16", "alignment": (16, 16, 4)}, "8 elements at a time"),
        (BYTES, {"output": "f32", "compute": "s32"}, "only in f32"),
        (HOPPER_BYTES, {"output": "s32", "source": "f32"}, "both integers or both floats"),
        (HOPPER, {"tile": (64, 12, 64)}, "multiple of 8"),
        (HOPPER, {"tile": (64, 24, 64), "stages": 4}, "whole periods"),
        (HOPPER, {"tile": (64, 24, 128)}, "whole periods"),
        (HOPPER, {"tile": (64, 8, 64), "stages": 3}, "whole periods"),
        (HOPPER, {"tile": (64, 16, 16), "cluster": (8, 1, 1)}, "multiple of 128 bytes"),
        (HOPPER, {"tile": (64, 48, 64), "cluster": (3, 1, 1)}, "powers of two"),
        (HOPPER, {"tile": (64, 8, 128), "alignment": (4, 4, 8)}, "with cp.async"),
        (
            HOPPER_BYTES,
            {"tile": (64, 8, 128), "output": "s8", "alignment": (16, 16, 16), "epilogue": "tma"},
            "16 bytes at a time",
        ),
        (BLACKWELL, {"tile": (128, 16, 64), "cluster": (2, 1, 1)}, "at least 32"),
        (BLACKWELL, {"tile": (128, 32, 64), "layouts": "TTT"}, "column-major B"),
        (BLOCKWISE, {"tile": (128, 8, 128), "granularity": (1, 8, 128)}, "only a plain Gemm"),
        (NVFP4, {"tile": (128, 32, 256)}, "only a plain Gemm"),
    ],
)
def test_a_kernel_just_past_a_limit_gives_the_rule(kernel, changes, rule):
    with pytest.raises(ImpossibleKernel) as refused:
        replace(kernel, **changes)
    assert rule in refused.value.rule


@pytest.mark.parametrize("kind", [GroupedGemm, SparseGemm])
def test_a_wrapper_does_not_inherit_the_finest_tiles(kind):
    plain = replace(HOPPER, tile=(64, 8, 128), schedule="warpspecialized_pingpong", epilogue="tma")
    name = plain.name.replace("Gemm", kind.family_name)
    with pytest.raises(ImpossibleKernel, match="only a plain Gemm"):
        kind.from_name(name.replace("align8", "align16") if kind is SparseGemm else name)


@pytest.mark.parametrize("kernel", [replace(BYTES, output="f16"), HOPPER_BYTES], ids=["2.x", "3.x"])
def test_floats_from_integer_sums_are_compared_exactly_on_varied_values(kernel):
    assert kernel.compute_type == f32
    assert "compute" not in kernel.name
    problems = {problem.purpose: problem for problem in problems_of(kernel)}
    for purpose in ("one whole tile", "all the bits of A", "all the bits of B"):
        (output,) = prepare(kernel, problems[purpose], np.random.default_rng(0)).outputs
        assert output.expectation.bound is None
        assert len(np.unique(output.expectation.ideal)) > 100


@pytest.mark.parametrize(
    ("rows", "granularity", "is_touched"),
    [
        (256, (128, 1), True),
        (256, (256, 4), True),
        (256, (256, 128), False),
        (256, (1, 1), False),
        (128, (128, 1), False),
    ],
)
def test_only_a_second_wave_with_one_scale_of_a_rescales_b(rows, granularity, is_touched):
    (issue,) = (issue for issue in shipped_issues() if issue.id == "second_wave_rescales_b")
    kernel = replace(BLOCKWISE, tile=(rows, 128, 128), granularity=(*granularity, 128))
    assert issue.touches(kernel) == is_touched
