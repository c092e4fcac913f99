"""`device::Gemm` and its relatives: their names and problems, and faults that only they can show."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from conformance import ClassicGemm
from conformance.errors import UsageError
from conformance.faults.catalogue import catalogue
from conformance.kernels.families.classic_gemm.kernel import Variant
from conformance.kernels.source import render
from conformance.reference.comparison import describe_mismatch
from conformance.testgen.family import LeftOut, OfferedShape
from conformance.testgen.gemms.grids import is_at_the_grids_limits
from conformance.testgen.registry import family_of, parse_kernel
from conformance.testgen.shipped import shipped_suites
from tests.kernels import any_of, prepare, problems_of
from tests.planted import edited_headers
from tests.support import conformance, read_junit

PLAIN = parse_kernel("SM80_Device_ClassicGemm_f16t_f16n_f16t_tensorop_f32_64x64x32_1x1x1_3_align8-8-8")


def test_each_variant_has_its_own_name_and_class():
    classes = ["Gemm", "Gemm", "GemmSplitKParallel", "GemmBatched", "GemmArray"]
    kernels = [replace(PLAIN, variant=variant) for variant in Variant]
    assert (
        len(
            {
                render(kernel, "device").body.replace(kernel.symbol, "").partition("extern")[0]
                for kernel in kernels
            }
        )
        == 5
    )
    for kernel, name in zip(kernels, classes, strict=True):
        assert f"device::{name}<" in render(kernel, "host").body


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (f"{PLAIN.name}_streamk", "no choice of stream_k"),
        (f"{PLAIN.name}_batched_array", "gives variant twice"),
        (f"{PLAIN.name}_array_swizzle2", "(?s)swizzles of their own.*align8-8-8_array$"),
        (PLAIN.name.replace("Classic", "") + "_batched", "'batched' is not an extra"),
    ],
)
def test_a_bad_name_says_why(name, cause):
    with pytest.raises(UsageError, match=cause):
        parse_kernel(name)


@pytest.mark.parametrize("level", ["smoke", "standard", "nightly"])
def test_every_level_has_kernels_of_its_own_from_sm50_to_sm80(level):
    kernels = [
        each
        for suite in shipped_suites()
        if suite.level == level
        for each in suite.kernels
        if type(each) is ClassicGemm
    ]
    assert {each.arch for each in kernels} == {50, 61, 70, 75, 80}
    assert {each.variant for each in kernels} == set(Variant)


@settings(max_examples=20)
@given(any_of(ClassicGemm))
def test_any_kernel_parses_back_and_every_problem_of_it_can_show_an_error(kernel):
    assert parse_kernel(kernel.name) == kernel
    every = problems_of(kernel, 2)
    assert len({problem.purpose for problem in every}) == len(every)
    assert any(problem.batch > 1 for problem in every) == kernel.variant.has_batches
    assert any(problem.has_empty_slices for problem in every) == ("splitk" in kernel.variant)
    # One whose M is 0 has no output, and those at the grid's limits are large.
    for problem in (each for each in every if not (each.needs_gpu or is_at_the_grids_limits(each))):
        trial = prepare(kernel, problem, np.random.default_rng(0))
        (d,) = trial.outputs
        assert describe_mismatch(d, d.expectation.rounded) is None
        assert problem.in_place or describe_mismatch(d, d.decode(trial.buffers["D"].lines))


def test_a_batched_shape_is_left_out_and_counted_where_the_variant_has_no_batches():
    shape, array = OfferedShape(8, 8, 8, batch=2), replace(PLAIN, variant="array")
    assert family_of(PLAIN).from_shape(PLAIN, shape) is LeftOut.UNSUPPORTED
    assert family_of(array).from_shape(array, shape).batch == 2


@pytest.mark.slow
def test_a_fault_in_each_variant_fails_its_case_and_spares_the_universal_kernel(run_on, tmp_path):
    """The catalogue's faults in the four kernels' headers, all planted at once."""
    chosen = (
        "kernel_returns_at_once",
        "last_slice_drops_the_rest",
        "batch_of_c_by_d_stride",
        "array_taken_for_strided",
    )
    faults = [fault for fault in catalogue() if fault.id.removeprefix("classic_") in chosen]
    edited_headers(tmp_path, *((fault.header, fault.find, fault.put) for fault in faults))
    names = [*(fault.kernel.name for fault in faults), PLAIN.name.replace("Classic", "")]
    options = [
        "--cutlass=.",
        f"--run-on={run_on}",
        "--compilers=nvrtc",
        "--shrink-time=0",
        "--locate=0",
        "--junitxml=junit.xml",
    ]
    finished = conformance("run", *names, *options, cwd=tmp_path)
    results = read_junit(tmp_path / "junit.xml")
    *faulty, universal = (results[f"test_{name}_nvrtc"] for name in names)
    assert [each.properties.get("failure") in ("mismatch", "out_of_bounds") for each in faulty] == [
        True
    ] * 4, finished.stdout
    assert universal.outcome == "passed"
