"""Special values, scalars on the device and problems outside CUTLASS's limits: what they hold and catch."""

import re
from dataclasses import replace

import numpy as np
import pytest

from conformance.faults.catalogue import catalogue
from conformance.reference.casts import limits, smallest_step
from conformance.testgen.families.collective.problems import Scheduling
from conformance.testgen.problem import Limit
from conformance.testgen.registry import problem_classes
from tests.kernels import FPROP, HOPPER, prepare, problems_of
from tests.planted import edited_headers
from tests.support import CHECKOUT, SMALL, conformance, gemm, read_junit

SIMT = gemm(a="f32", b="f32", output="f32", opclass="simt", alignment=(1, 1, 1), tile=(32, 64, 8), stages=2)
FLOATS = [
    SMALL,
    SIMT,
    replace(SIMT, a="f64", b="f64", output="f64", accumulator="f64"),
    replace(SIMT, output="f16"),
    gemm(a="bf16", b="bf16", output="bf16"),
    gemm(accumulator="f16"),
    replace(HOPPER, a="e4m3", b="e5m2", alignment=(16, 16, 8), tile=(128, 128, 128)),
]
every_float = pytest.mark.parametrize(
    "kernel", FLOATS, ids=lambda each: f"{each.a}-{each.accumulator}-{each.output}"
)


def _trial(kernel, purpose, seed=0):
    (problem,) = (each for each in problems_of(kernel) if each.purpose == purpose)
    trial = prepare(kernel, problem, np.random.default_rng(seed))
    return trial, *(trial.operands[name] for name in "ABC")


@every_float
@pytest.mark.parametrize("seed", range(3))
def test_a_nan_reaches_exactly_its_own_row_column_or_element(kernel, seed):
    trial, a, b, c = _trial(kernel, "NaNs and -0", seed)
    reached = np.isnan(a).any(axis=2, keepdims=True) | np.isnan(b).any(axis=1, keepdims=True) | np.isnan(c)
    assert np.array_equal(np.isnan(trial.outputs[0].expectation.rounded), reached)
    assert 0 < reached.mean() < 0.5
    for values in (a, b, c):
        assert np.isnan(values).any()
        assert np.signbit(values[values == 0]).any()


def test_infinities_of_both_signs_meet_zeros():
    trial, a, b, _ = _trial(SMALL, "infinities, and 0 times infinity")
    d = trial.outputs[0].expectation.rounded
    zero_times_infinity = (np.isinf(a) @ (b == 0)) | ((a == 0) @ np.isinf(b))
    assert zero_times_infinity.any()
    assert np.isnan(d[zero_times_infinity]).all()
    assert {np.inf, -np.inf} <= set(d.ravel())
    assert np.isfinite(d).mean() > 0.5


@every_float
def test_every_operand_and_the_result_have_subnormals(kernel):
    trial, a, b, c = _trial(kernel, "subnormals")
    d = trial.outputs[0].expectation.rounded
    for element, values in ((kernel.a, a), (kernel.b, b), (kernel.output, c), (kernel.output, d)):
        smallest_normal = smallest_step(element) * 2 ** (element.precision - 1)
        assert np.isfinite(values).all()
        assert ((values != 0) & (np.abs(values) < smallest_normal)).any()


@every_float
def test_both_operands_reach_their_largest_value_and_nothing_overflows(kernel):
    trial, a, b, _ = _trial(kernel, "the largest finite values")
    assert (np.abs(a).max(), np.abs(b).max()) == (limits(kernel.a)[1], limits(kernel.b)[1])
    d = trial.outputs[0].expectation.rounded
    largest = min(limits(kernel.output)[1], max(limits(kernel.a)[1], limits(kernel.b)[1]))
    assert largest / 2 <= np.abs(d).max() <= largest


def test_each_batch_is_expected_with_the_scalars_that_lie_on_the_device():
    kernel = replace(HOPPER, output="f32", alignment=(8, 8, 4), epilogue="tma")
    trial, a, b, c = _trial(kernel, "alpha and beta for each batch")
    alpha, beta = (
        trial.buffers[f"device_{name}"].lines.view(np.float32).reshape(-1, 1, 1) for name in ("alpha", "beta")
    )
    assert len(set(zip(alpha.ravel(), beta.ravel(), strict=True))) == len(c) > 2
    assert np.array_equal(trial.outputs[0].expectation.rounded, alpha * (a @ b) + beta * c)


def test_a_problem_outside_an_alignment_breaks_that_one_alone_and_by_half():
    def misses(trial):
        sizes = ("n", "k", *(f"{kind}{name}" for kind in ("ld", "stride_") for name in "abcd"))
        pointers = [buffer.pointer_below(1 << 20) // 2 % 8 for buffer in trial.buffers.values()]
        return sorted(filter(None, [*(trial.arguments[name] % 8 for name in sizes), *pointers]))

    outside = [each for each in problems_of(SMALL) if each.classes & {"misaligned_addresses", Limit.EXTENT}]
    assert len(outside) == 2 + 3 * 4
    for problem in outside:
        assert misses(prepare(SMALL, problem, np.random.default_rng(0))) == [4], problem.purpose


def test_each_limit_of_the_grid_is_met_from_both_sides():
    every = problems_of(SIMT)
    assert {65535, 65536} <= {each.batch for each in every}
    assert {65535, 65536} <= {-(-each.n // SIMT.tile[1]) for each in every}
    assert all(each.needs_gpu for each in every if max(each.batch, each.n) > 65000 and not each.outside)


def test_a_convolution_pads_every_stride_differently_and_spans_gigabytes():
    arguments = _trial(FPROP, "every stride of C and D padded")[0].arguments
    assert len({arguments[f"{name}_stride{axis}"] for name in "CD" for axis in range(3)}) == 6
    for purpose, names in (("A", "A"), ("B", "B"), ("C and D", "CD")):
        buffers = _trial(FPROP, f"{purpose} over gigabytes")[0].buffers
        assert all(buffers[name].span > 2 * 2**31 for name in names)


def test_every_argument_of_a_scheduler_takes_several_values():
    every = problems_of(replace(HOPPER, stream_k=True))
    assert all(len({getattr(each.scheduling, name) for each in every}) > 1 for name in vars(Scheduling()))


def test_the_docs_name_every_class_of_problems():
    pages = "".join(page.read_text() for page in (CHECKOUT / "docs").glob("*.md"))
    assert [name for name in problem_classes() if f"`{name}`" not in pages] == []


FAULTS = {fault.id: fault for fault in catalogue()}
# Its smallest D is too large for 65,536 batches, whose fault would end the case before the misaligned N.
OUTER = gemm(layouts="NNT")
# A mismatch does not end a case, so one build of each kernel shows several faults.
SHOWN_BY = {
    OUTER: {
        "beta_pointer_ignored": "alpha and beta on the device",
        "array_mode_takes_the_first_b": "arrays of pointers",
        "subnormal_halves_flushed": "subnormals",
        "half_aligned_n_accepted": "a misaligned N",
    },
    SIMT: {
        "beta_pointer_ignored": "alpha and beta on the device",
        "array_mode_takes_the_first_b": "arrays of pointers",
        "zero_times_infinity_skipped": "infinities, and 0 times infinity",
        "sums_doubled_on_the_way": "the largest finite values",
        "batches_past_the_grid_accepted": "a batch more than a grid holds",
    },
}
MENDED = f"test_{OUTER.name}_known_empty_output_launches_nvrtc"


@pytest.fixture(scope="module")
def planted(run_on, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hard")
    faults = [FAULTS[name] for name in dict.fromkeys(name for each in SHOWN_BY.values() for name in each)]
    # An M of 0 is refused for one kernel. For the other it is accepted, and then fails in `run`.
    base = "gemm/device/gemm_universal_base.h"
    refusal = "if (!grid.x && ThreadblockShape::kM == 64) return Status::kErrorInvalidProblem;"
    mend = (base, r"dim3 grid = get_grid_shape\(args, cuda_adapter\);", rf"\g<0> {refusal}")
    late = (
        base,
        r"dim3 grid = params_\.get_grid_dims\(\);",
        r"\g<0> if (!grid.x) return Status::kErrorInternal;",
    )
    edited_headers(folder, *((each.header, each.find, each.put) for each in faults), mend, late)
    names = [*(f"{kernel.name}_nvrtc" for kernel in SHOWN_BY), MENDED, MENDED.replace(OUTER.name, SIMT.name)]
    options = ["--cutlass=.", f"--run-on={run_on}", "--shrink-time=0", "--locate=0", "--junitxml=junit.xml"]
    conformance("run", *names, *options, cwd=folder)
    return read_junit(folder / "junit.xml")


@pytest.mark.slow
@pytest.mark.parametrize("kernel", SHOWN_BY, ids=lambda kernel: kernel.opclass)
def test_each_planted_fault_fails_its_own_problem_and_no_other(planted, kernel):
    text = " ".join(planted[f"test_{kernel.name}_nvrtc"].text.split())
    (count,) = re.findall(r"also (\d+) more", text)
    assert [purpose for purpose in SHOWN_BY[kernel].values() if purpose not in text] == []
    assert 1 + int(count) == len(SHOWN_BY[kernel]), text


@pytest.mark.slow
def test_a_witness_whose_problem_is_refused_says_that_its_issue_is_mended(planted):
    properties = planted[MENDED].properties
    assert (properties["failure"], properties["outside_refused"]) == ("unexpected_pass", "1")


@pytest.mark.slow
def test_a_failure_after_acceptance_is_no_refusal(planted):
    result = planted[MENDED.replace(OUTER.name, SIMT.name)]
    assert result.outcome == "xfailed"
    assert "fault: the launch failed after the problem was accepted" in result.text
