"""The grouped, fused, mixed-input, sparse and gather/scatter families, and Hopper's convolutions."""

from collections import Counter
from dataclasses import fields, replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance import (
    CollectiveConv2d,
    CollectiveConv3d,
    FusedGemm,
    GatherScatterGemm,
    GroupedGemm,
    MixedInputGemm,
    SparseGemm,
)
from conformance.elements import bf16, e4m3, f16
from conformance.errors import UsageError
from conformance.faults.catalogue import catalogue
from conformance.kernels.source import render
from conformance.reference.comparison import describe_mismatch
from conformance.reference.families.mixed_input import Weights
from conformance.testgen.families.sparse.compression import Sparsity, compressed, sparsified
from conformance.testgen.registry import family_of, operation_table, parse_kernel
from conformance.testgen.shipped import shipped_suites
from tests.kernels import any_of, prepare, problems_of, shipped_kernels
from tests.planted import edited_headers
from tests.support import conformance, read_junit

KINDS = (GroupedGemm, FusedGemm, MixedInputGemm, SparseGemm, GatherScatterGemm, CollectiveConv2d)
every_kind = pytest.mark.parametrize("kind", [*KINDS, CollectiveConv3d], ids=lambda kind: kind.__name__)


def _smoke(kind, arch):
    kernels = (kernel for suite in shipped_suites() if suite.level == "smoke" for kernel in suite.kernels)
    return next(kernel for kernel in kernels if type(kernel) is kind and kernel.arch == arch)


def _trial(kernel, purpose):
    (problem,) = (each for each in problems_of(kernel) if each.purpose == purpose)
    return problem, prepare(kernel, problem, np.random.default_rng(0))


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_each_family_has_kernels_at_every_level_and_five_faults(kind):
    levels = {suite.level for suite in shipped_suites() if any(type(each) is kind for each in suite.kernels)}
    assert len(levels) == 3
    assert sum(type(fault.kernel) is kind for fault in catalogue()) >= 5


def test_half_of_the_nightly_level_is_for_sm90_and_later():
    assert np.mean([kernel.arch >= 90 for kernel in shipped_kernels()]) >= 0.5


@pytest.mark.slow
@every_kind
@settings(max_examples=3)
@given(st.data())
def test_any_kernel_parses_back_and_every_problem_of_it_can_show_an_error(kind, data):
    kernel = data.draw(any_of(kind))
    assert parse_kernel(kernel.name) == kernel
    every = problems_of(kernel, 2)
    assert len({problem.purpose for problem in every}) == len(every)
    # One whose M is 0 has no output, and those of a GPU alone are large.
    for problem in (each for each in every if not (each.needs_gpu or "empty_output" in each.classes)):
        trial = prepare(kernel, problem, np.random.default_rng(0))
        before = {name: buffer.lines for name, buffer in trial.buffers.items()}
        for output in trial.outputs:
            assert describe_mismatch(output, output.expectation.rounded) is None
        assert problem.in_place or describe_mismatch(trial.outputs[0], trial.outputs[0].values_after(before))


@every_kind
@settings(max_examples=30)
@given(st.data())
def test_two_kernels_that_differ_have_other_names_and_other_code(kind, data):
    first, other = data.draw(any_of(kind)), data.draw(any_of(kind))
    for name in (each.name for each in fields(kind) if each.init):
        try:
            second = replace(first, **{name: getattr(other, name)})
        except UsageError:
            continue
        code = [
            render(each, "device").body.replace(each.symbol, "").partition("extern")[0]
            for each in (first, second)
        ]
        assert (first == second) == (first.name == second.name)
        assert first == second or code[0] != code[1], name


@every_kind
def test_every_step_of_shrinking_is_a_problem_that_can_be_drawn(kind):
    kernel = next(each for each in shipped_kernels() if type(each) is kind)
    for problem in problems_of(kernel)[-4:]:
        steps = list(islice(family_of(kernel).simpler(kernel, problem), 12))
        assert problem not in steps
        assert all(prepare(kernel, step, np.random.default_rng(0)).outputs for step in steps)


@pytest.mark.parametrize("kind", KINDS[:5], ids=lambda kind: kind.__name__)
def test_the_operation_table_keeps_each_apart_from_plain_gemms(kind):
    kernel = _smoke(kind, 90 if kind is MixedInputGemm else 80)
    assert {type(each) for each in operation_table(shipped_kernels()).candidates(kernel.key)} == {kind}


@pytest.mark.parametrize(
    ("kind", "arch", "changes", "cause"),
    [
        (GroupedGemm, 80, {"grouping": "array"}, "are a ClassicGemm"),
        (GroupedGemm, 80, {"schedule": "1sm"}, "2.x API has no choice of schedule"),
        (GroupedGemm, 80, {"stages": "auto"}, "needs a number of stages"),
        (GroupedGemm, 90, {"epilogue": "auto"}, "(?s)an epilogue that is named.*nearest one.*epi_"),
        (FusedGemm, 80, {"fusion": "top2(alpha * acc)"}, "needs SM90"),
        (FusedGemm, 80, {"fusion": "row + c"}, "uses acc"),
        (FusedGemm, 80, {"fuser": "broadcast"}, "the broadcast kernel computes"),
        (FusedGemm, 90, {"fusion": "relu(top2(alpha * acc))"}, "comes last"),
        (MixedInputGemm, 90, {"scale": None}, "zeros need scales"),
        (SparseGemm, 80, {"tile": (64, 64, 32)}, "at least two instructions"),
        (GatherScatterGemm, 80, dict.fromkeys(("gather_a", "gather_b", "scatter_d"), False), "or scatters D"),
        (CollectiveConv2d, 90, {"a": "s8", "b": "s8", "operator": "wgrad"}, "take 16-bit operands"),
    ],
)
def test_an_impossible_kernel_says_why(kind, arch, changes, cause):
    with pytest.raises(UsageError, match=cause):
        replace(_smoke(kind, arch), **changes)


def test_groups_are_as_a_mixture_of_experts_makes_them():
    every = problems_of(_smoke(GroupedGemm, 90))
    assert {len(problem.shapes) for problem in every} >= {1, 32, 261}
    rows = [[m for m, _, _ in problem.shapes] for problem in every if problem.hides_shapes]
    assert any(each[0] == each[-1] == 0 and 0 in np.trim_zeros(each) for each in rows)
    _, trial = _trial(_smoke(GroupedGemm, 90), "scalars for each group")
    for name, kind in (("alpha", np.float32), ("beta", np.float32), ("strides_of_A", np.int64)):
        assert len(set(trial.buffers[name].lines.view(kind).ravel())) > 2
    # With no guard behind them, they end where mapped memory ends.
    assert {trial.buffers[name].rear_guard for name in ("shapes", "pointers_to_A", "strides_of_D")} == {0}


def test_a_wrong_group_is_named():
    _, trial = _trial(_smoke(GroupedGemm, 80), "empty groups first, between and last")
    assert [output.name for output in trial.outputs] == ["D[2]", "D[4]", "D[8]"]


def test_weights_round_in_the_scales_type_and_then_in_the_activations():
    codes = np.array([[[127.0, 7, 5]]])
    weights = Weights(codes, bf16, np.array([[[3.0, 2]]]), None, 2)
    assert weights.dequantised(bf16).tolist() == [[[380, 21, 10]]]
    assert replace(weights, scale=f16).dequantised(e4m3).tolist() == [[[384, 20, 10]]]
    assert not replace(weights, zeros=np.ones((1, 1, 2))).has_one_value


@pytest.mark.parametrize(("sparsity", "patterns"), [(Sparsity.FULL, 6), (Sparsity.NEGATIVE_ZEROS, 11)])
def test_a_sparse_a_has_every_pattern_and_compresses_whole(sparsity, patterns):
    a = sparsified(np.arange(1.0, 89).reshape(1, 2, 44), sparsity, np.random.default_rng(0))
    assert len(Counter(map(bytes, a.reshape(-1, 4) != 0))) == patterns
    assert np.signbit(a).any() == (sparsity is Sparsity.NEGATIVE_ZEROS)
    values, places = (each.reshape(-1, 2) for each in compressed(a))
    assert (places[:, 0] < places[:, 1]).all()
    restored = np.zeros((len(values), 4))
    np.put_along_axis(restored, places, values, axis=1)
    assert np.array_equal(restored.ravel(), a.ravel())


def test_gathers_repeat_and_a_scatter_leaves_rows_that_must_stay_untouched():
    problem, trial = _trial(_smoke(GatherScatterGemm, 80), "indices that are repeated")
    a, d = (trial.operands[f"indices_of_{name}"] for name in "AD")
    assert len(set(a)) < problem.m == len(set(d)) < d.max()
    buffer, untouched = trial.buffers["D"], min(set(range(d.max())) - set(d))
    after = buffer.content.copy()
    after[0, 256 + 2 * untouched * int(trial.arguments["ldd"])] ^= 1
    with pytest.raises(Exception, match="1 bytes outside D were overwritten"):
        buffer.payload_after(after)


@pytest.mark.slow
def test_a_fault_in_each_ampere_family_fails_its_case_and_shrinks(run_on, tmp_path):
    chosen = (
        "grouped_first_stride_for_all",
        "fused_row_starts_at_zero",
        "sparse_first_selector_for_all",
        "gather_b_by_indices_of_a",
    )
    faults = [fault for fault in catalogue() if fault.id in chosen]
    edited_headers(tmp_path, *((fault.header, fault.find, fault.put) for fault in faults))
    names = [f"test_{fault.kernel.name}_nvrtc" for fault in faults]
    options = ["--cutlass=.", f"--run-on={run_on}", "--shrink-time=3", "--locate=0", "--junitxml=junit.xml"]
    finished = conformance("run", *names, *options, cwd=tmp_path)
    results = read_junit(tmp_path / "junit.xml")
    for name in names:
        assert results[name].properties.get("failure") in ("mismatch", "out_of_bounds"), finished.stdout
        assert "\nsmallest " in results[name].text
    assert len(list(tmp_path.glob("reports/failures/*/reproducer.cu"))) == len(chosen)


@pytest.mark.slow
def test_each_family_passes_on_hopper_s_instructions(tmp_path):
    # One compiler for each keeps this short. These two have needs of their own under NVRTC.
    compilers = {FusedGemm: "nvrtc", MixedInputGemm: "nvrtc"}
    kinds = (kind for kind in KINDS if kind is not GatherScatterGemm)
    names = [f"test_{_smoke(kind, 90).name}_{compilers.get(kind, 'nvcc')}" for kind in kinds]
    finished = conformance("run", *names, "--run-on=cpu", "--junitxml=junit.xml", cwd=tmp_path)
    results = read_junit(tmp_path / "junit.xml")
    for name in names:
        assert results[name].outcome == "passed", finished.stdout
        assert int(results[name].properties["problems"]) >= 20
