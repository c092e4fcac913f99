"""The problems cover what they claim to, and the comparison catches what it should."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.activations import Activation
from conformance.elements import cf32, f16, f32
from conformance.execution.device import CPU, Device
from conformance.reference.activations import activate
from conformance.reference.casts import limits, round_to, step_at
from conformance.reference.comparison import Output, describe_mismatch
from conformance.reference.epilogues import LinearEpilogue
from conformance.reference.expectation import Expectation
from conformance.reference.families.gemm import GemmSum
from conformance.testgen.combination_problems import Data
from conformance.testgen.families.gemm.problems import UniversalProblem
from conformance.testgen.family import BuildFacts
from conformance.testgen.registry import family_of
from conformance.verdict import Failure
from tests.kernels import BLOCKWISE, HOPPER, any_collective, any_gemm, prepare, problems_of
from tests.support import SMALL, gemm

BYTES = gemm(a="u8", b="u8", output="u8", accumulator="s32", compute="f32", tile=(64, 64, 64))


def _problem(kernel, purpose):
    return next(problem for problem in problems_of(kernel, 4) if problem.purpose == purpose)


def _draw(kernel, problem):
    problem = _problem(kernel, problem) if isinstance(problem, str) else problem
    return family_of(kernel).draw(kernel, problem, np.random.default_rng(0))


def _verdict(expectation, actual):
    return describe_mismatch(Output("D", expectation, np.asarray, (64, 64)), actual)


@settings(max_examples=25)
@given(st.data())
@pytest.mark.parametrize("kernels", [any_gemm(), any_collective()], ids=["2.x", "3.x"])
def test_every_problem_of_any_kernel_is_legal_and_can_show_an_error(kernels, data):
    kernel = data.draw(kernels)
    every = problems_of(kernel, 2)
    assert len({problem.purpose for problem in every}) == len(every)
    # Those of a GPU alone are large.
    for problem in (each for each in every if not (each.may_be_refused or each.needs_gpu)):
        trial = prepare(kernel, problem, np.random.default_rng(0))
        for name, alignment in zip(
            "abcd", (*kernel.alignment[:2], kernel.source_alignment, kernel.alignment[2]), strict=True
        ):
            assert (
                trial.arguments[f"ld{name}"] % alignment == trial.arguments[f"stride_{name}"] % alignment == 0
            )
        # The GPU reserves this much address space for a buffer.
        assert all(buffer.window_starts[-1] < 2**40 - 2**30 for buffer in trial.buffers.values())
        for output in trial.outputs:
            assert describe_mismatch(output, output.expectation.rounded) is None
            if not problem.in_place:
                unwritten = output.expectation.rejects(output.decode(trial.buffers[output.name].lines))
                assert unwritten.mean() > 0.99


def test_extents_follow_the_tile_the_stages_and_the_declared_alignment():
    every = problems_of(gemm(alignment=(2, 2, 4), stages=4), 132)
    assert {0, 2, 30, 32, 126, 128, 130} <= {problem.k for problem in every}
    assert {1, 63, 64, 65} <= {problem.m for problem in every}
    assert {4, 60, 64, 68} <= {problem.n for problem in every}
    assert max(problem.m for problem in every) > 132 * 64
    splits = {(problem.slices, problem.parallel) for problem in every if problem.slices > 1}
    assert splits == {(slices, parallel) for slices in (2, 3, 5) for parallel in (False, True)}


def test_every_stride_differs():
    arguments = prepare(SMALL, UniversalProblem("", 64, 64, 64, batch=2), np.random.default_rng(0)).arguments
    assert len({value for name, value in arguments.items() if name.startswith(("ld", "stride"))}) == 8


@pytest.mark.parametrize("purpose", ["lines gigabytes apart", "batches gigabytes apart"])
def test_far_problems_pass_32_bits_in_little_memory(purpose):
    for buffer in prepare(BYTES, _problem(BYTES, purpose), np.random.default_rng(0)).buffers.values():
        assert buffer.window_starts[-1] > 2**32
        assert buffer.content.nbytes < 2**20


def test_the_reference_agrees_with_a_plain_loop():
    random = np.random.default_rng(0)
    a, b, c = (random.integers(-9, 9, (2, *shape, 2)) @ [1, 1j] for shape in [(2, 3), (3, 4), (2, 4)])
    reference = LinearEpilogue(f32, f32).on(GemmSum(f32, a, b, (True, False)), c, 2j, -3)
    for batch, row, column in np.ndindex(c.shape):
        total = sum(a[batch, row, k].conjugate() * b[batch, k, column] for k in range(3))
        assert reference.linear[batch, row, column] == 2j * total - 3 * c[batch, row, column]


@pytest.mark.parametrize(
    ("activation", "at_minus_one", "at_two"),
    [
        ("relu", 0, 2),
        ("leaky_relu", -0.25, 2),
        ("gelu", -0.158655254, 1.954499736),
        ("silu", -0.268941421, 1.761594156),
        ("sigmoid", 0.268941421, 0.880797078),
        ("tanh", -0.761594156, 0.964027580),
    ],
)
def test_activations(activation, at_minus_one, at_two):
    assert activate(Activation(activation), np.array([-1.0, 2])) == pytest.approx([at_minus_one, at_two])


def test_exact_operands_sum_exactly_in_a_narrow_accumulator_in_any_order():
    reference, _ = _draw(gemm(accumulator="f16"), "K that wraps the stages twice")
    products = (reference.sum.a[0, :, None, :] * reference.sum.b[0].T).astype(np.float16)
    for order in (products, np.sort(products), -np.sort(-products)):
        assert (np.cumsum(order, axis=-1, dtype=np.float16)[..., -1] == reference.product[0]).all()


def _towards_zero(values):
    return np.trunc(values / step_at(f16, values)) * step_at(f16, values)


def _ties_away(values):
    return np.sign(values) * np.floor(np.abs(values) / step_at(f16, values) + 0.5) * step_at(f16, values)


@pytest.mark.parametrize("wrong_rounding", [_towards_zero, _ties_away])
def test_exact_mode_catches_a_wrong_rounding(wrong_rounding):
    _, expectation = _draw(SMALL, "rounding and ties")
    assert "exact comparison" in str(_verdict(expectation, wrong_rounding(expectation.ideal)))


def test_saturation_has_values_on_both_sides_of_the_limit_and_no_other_problem_saturates():
    for problem in problems_of(BYTES, 4):
        overflows = (_draw(BYTES, problem)[1].ideal > limits(BYTES.output)[1]).mean()
        assert 0.05 < overflows < 0.99 if problem.data is Data.SATURATING else overflows == 0


def test_unsigned_operands_are_never_all_alike():
    for problem in problems_of(BYTES, 4):
        reference, _ = _draw(BYTES, problem)
        if problem.k:
            assert min(np.unique(matrix).size for matrix in (reference.sum.a, reference.sum.b)) > 1, (
                problem.purpose
            )


@pytest.mark.parametrize(("purpose", "operand"), [("all the bits of A", "a"), ("all the bits of B", "b")])
def test_3xtf32_needs_its_correction_terms(purpose, operand):
    kernel = gemm(a="f32", b="f32", output="f32", math="fast_f32", alignment=(4, 4, 4))
    reference, expectation = _draw(kernel, purpose)
    rounded = round_to(replace(f32, precision=11), getattr(reference.sum, operand))
    coarse = replace(reference, sum=replace(reference.sum, **{operand: rounded}))
    assert _verdict(expectation, coarse.linear)


def test_the_overall_check_catches_what_the_bound_lets_through():
    _, expectation = _draw(SMALL, UniversalProblem("", 64, 64, 1024, data=Data.REAL))
    assert _verdict(expectation, expectation.rounded) is None
    assert "times what rounding explains" in str(_verdict(expectation, _towards_zero(expectation.ideal)))


def test_tolerance_mode_passes_f32_sums_and_catches_f16_sums_and_a_lost_term():
    reference, expectation = _draw(SMALL, "real values")
    products = reference.sum.a[0, :, None, :] * reference.sum.b[0].T

    def verdict(terms, dtype):
        total = np.cumsum(terms.astype(dtype), axis=-1, dtype=dtype)[..., -1].astype(np.float64)
        return _verdict(expectation, round_to(f16, reference.alpha * total + reference.source_term))

    assert verdict(products, np.float32) is None
    assert verdict(products, np.float16)
    assert "beyond the derived bound" in str(verdict(products[..., 1:], np.float32))


def test_the_bound_for_gelu_tells_it_from_its_tanh_approximation():
    kernel = gemm(a="f32", b="f32", output="f32", alignment=(4, 4, 4), activation="gelu")
    reference, expectation = _draw(kernel, "several tiles")
    x = reference.linear
    assert _verdict(expectation, round_to(f32, x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))))


def test_zeros_of_either_sign_and_all_nans_are_equal_but_nan_is_no_number():
    expectation = Expectation(f16, np.array([0.0, np.nan, 1, np.nan]))
    assert expectation.rejects(np.array([-0.0, -np.nan, np.nan, 1])).tolist() == [False, False, True, True]


def test_a_problem_that_could_not_show_an_error_is_vacuous():
    with pytest.raises(Failure, match="vacuous"):
        _draw(replace(BYTES, activation="relu"), UniversalProblem("", 8, 8, 16, alpha=2**-30, beta=1))


def test_a_mismatch_says_where_it_lies():
    expected = np.zeros((1, 136, 200))
    actual = expected.copy()
    actual[0, 128:, 192:] = 1
    failure = _verdict(Expectation(f16, expected), actual)
    assert failure.headline == "64 of 27,200 elements of D differ (exact comparison)"
    assert failure.details["where"].splitlines()[:2] == [
        "rows 128-135, columns 192-199: the last tile in both directions",
        "[128, 192]  expected 0.0  got 1.0",
    ]


FP8 = replace(HOPPER, a="e4m3", b="e4m3", output="f32", alignment=(16, 16, 4), tile=(128, 128, 128))


def _summed_in_14_bits(reference, span):
    """As Hopper's tensor cores do it, for integers: 32 products at a time, moved to f32 after each span."""
    total = run = 0
    for start in range(0, reference.sum.a.shape[-1], 32):
        run = run + reference.sum.a[..., start : start + 32] @ reference.sum.b[:, start : start + 32]
        step = 2.0 ** (np.frexp(run)[1] - 14)
        run = np.trunc(run / step) * step
        if (start + 32) % span == 0:
            total, run = total + run, 0
    return round_to(f32, reference.alpha * (total + run) + reference.source_term)


def test_fp8_sums_that_are_never_promoted_are_caught():
    reference, expectation = _draw(FP8, "sums that only f32 holds")
    assert _verdict(expectation, _summed_in_14_bits(reference, 128)) is None
    assert _verdict(expectation, _summed_in_14_bits(reference, np.inf))


def test_fast_accumulation_gets_only_sums_that_it_can_hold():
    kernel = replace(FP8, schedule="warpspecialized_cooperative_fp8_fastaccum")
    reference, expectation = _draw(kernel, _problem(FP8, "sums that only f32 holds"))
    assert _verdict(expectation, _summed_in_14_bits(reference, np.inf)) is None


@pytest.mark.parametrize("granularity", [(1, 128, 128), (128, 128, 128)])
def test_blockwise_problems_have_ragged_edges_one_tile_of_k_and_distinct_scales(granularity):
    kernel = replace(BLOCKWISE, granularity=granularity)
    every = problems_of(kernel)
    assert any(problem.m % 128 and problem.n % 128 for problem in every)
    assert any(problem.k == 128 for problem in every)
    scales = _draw(kernel, "real values")[0].sum.scales
    assert len(np.union1d(scales.a, scales.b)) == scales.a.size + scales.b.size


@pytest.mark.parametrize(
    ("registers", "shared_bytes", "blocks"), [(232, 49152, 2), (96, 81920, 2), (24, 1024, 16)]
)
def test_split_k_has_more_than_two_waves_of_first_slices(registers, shared_bytes, blocks):
    facts = {"registers": registers, "threads": 128, "shared_bytes": shared_bytes}
    assert (Device("H100", 132, 90, 232448).most_blocks(facts), CPU.most_blocks(facts)) == (blocks, 1)
    problems = family_of(SMALL).problems(SMALL, BuildFacts({}, 132, blocks))
    (waves,) = (problem for problem in problems if "several waves" in problem.purpose)
    assert waves.n > 2 * 132 * blocks * SMALL.tile[1]


@given(st.integers(0, 2**32), st.integers(0, 9), st.sampled_from([1, 1 + 1j]), st.integers(1, 200))
def test_the_shortcut_never_calls_a_sum_smaller_than_it_is(seed, depth, unit, limit):
    random = np.random.default_rng(seed)
    a, b = (unit * random.integers(-4, 3, shape).astype(float) for shape in ((1, 2, depth), (1, depth, 2)))
    total = GemmSum(f32 if unit == 1 else cf32, a, b)
    assert total.partials_satisfy(lambda size: size < limit) == (total.largest_partial < limit)
