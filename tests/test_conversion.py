"""The family `Conversion`: its oracle against others, its inputs, its names, and faults that it catches."""

import subprocess
from bisect import bisect_left
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from conformance import Conversion
from conformance.elements import bf16, e2m1, e4m3, e5m2, f16, f32, f64, s4, s8, s32, tf32, u8, ue4m3, ue8m0
from conformance.errors import UsageError
from conformance.faults.catalogue import catalogue
from conformance.kernels.source import render
from conformance.reference import casts
from conformance.reference.comparison import judge
from conformance.reference.families.conversion import FORMATS, ConversionReference, Rounding
from conformance.testgen.families.conversion.contract import Contract
from conformance.testgen.families.conversion.groups import fixed_groups
from conformance.testgen.families.conversion.inputs import fixed_inputs
from conformance.testgen.family import BuildFacts
from conformance.testgen.registry import family_of, parse_kernel
from conformance.verdict import Failure
from tests.kernels import problems_of
from tests.planted import edited_headers
from tests.support import conformance, needs_gpu, read_junit

INF, NAN = np.inf, np.nan
HALVES = Conversion(arch=50, source=f32, target=f16)
NARROW_FLOATS = [each for each in FORMATS if each.bits <= 16 and not each.is_integer]


def _values(source, target):
    return FORMATS[source].values(fixed_inputs(source, target))


def _trial(kernel, purpose):
    problem = next(each for each in problems_of(kernel) if each.purpose == purpose)
    return family_of(kernel).trial(kernel, problem, np.random.default_rng(0))


@pytest.mark.parametrize("element", [*NARROW_FLOATS, tf32, f32, f64, s32, s8, u8], ids=str)
def test_codes_mean_what_numpy_and_ml_dtypes_say(element):
    codes = fixed_inputs(element, e4m3)
    values = FORMATS[element].values(codes)
    stored = codes.astype(f"u{max(1, element.bits // 8)}").view(np.uint8)
    theirs = casts.decode(replace(element, bits=8) if element.bits < 8 else element, stored)
    assert np.array_equal(values, theirs, equal_nan=True)
    is_number, unused = ~np.isnan(values), np.uint64(0x1FFF * (element == tf32))
    assert np.array_equal(FORMATS[element].codes(values)[is_number], codes[is_number] & ~unused)


@pytest.mark.parametrize("target", [*NARROW_FLOATS, tf32, s8, s4, s32], ids=str)
def test_the_default_style_agrees_with_the_gemms_rounding(target):
    values = _values(f32, target)
    values = values[np.isfinite(values) & ((values > 0) | (target.kind != "scale"))]
    assert np.array_equal(ConversionReference(f32, target).results(values), casts.round_to(target, values))


@pytest.mark.parametrize("rounding", ["rz", "rn", "rp", "rm", "halfulp"])
def test_each_style_picks_the_right_neighbour_in_exact_arithmetic(rounding):
    grid = FORMATS[e4m3].values(np.arange(0x7F, dtype=np.uint64)).tolist()
    values = _values(f64, e4m3)
    values = values[(np.abs(values) > 2.0**-12) & (np.abs(values) <= grid[-1])]
    results = ConversionReference(f64, e4m3, Rounding(rounding)).results(values)
    for value, result in zip(values.tolist(), results.tolist(), strict=True):
        code = bisect_left(grid, abs(value))
        low, high = grid[code - (grid[code] != abs(value))], grid[code]
        excess = 2 * Fraction(abs(value)) - Fraction(low) - Fraction(high)
        goes_away = {
            "rz": False,
            "rn": excess > 0 or (excess == 0 and code % 2 == 0),
            "rp": value > 0,
            "rm": value < 0,
            "halfulp": excess >= 0,
        }[rounding]
        assert repr(result) == repr(float(np.copysign(high if goes_away else low, value))), value


@pytest.mark.parametrize(
    ("target", "rounding", "table"),
    [
        (f16, "rn", {65519: 0x7BFF, 65520: 0x7C00, -0.0: 0x8000, -(2.0**-25): 0x8000, NAN: 0x7FFF}),
        (f16, "rz", {1e9: 0x7BFF, -INF: 0xFC00}),
        (f16, "rp", {65505: 0x7C00, -1e9: 0xFBFF, 1e-30: 0x0001, -1e-30: 0x8000}),
        (f16, "rm", {1e9: 0x7BFF, -65505: 0xFC00}),
        (bf16, "satfinite", {INF: 0x7F7F, -3.4e38: 0xFF7F, NAN: 0x7FFF}),
        (tf32, "dntz", {2049: 0x45002000, 1.75 * 2.0**-136: 0x2000}),
        (e4m3, "rn", {INF: 0x7E, -1000: 0xFE, NAN: 0x7F}),
        (e5m2, "rn", {-INF: 0xFB}),
        (e2m1, "rn", {-NAN: 0x7, -100: 0xF, -0.25: 0x8}),
        (ue4m3, "rn", {-1: 0x38}),
        (ue8m0, "rn", {0: 0x00, 1.01: 0x80, INF: 0xFE, NAN: 0xFF}),
        (ue8m0, "rz", {1.99: 0x7F}),
        (s8, "rn", {NAN: 0, INF: 0x7F, -128.6: 0x80, -2.5: 0xFE}),
    ],
    ids=str,
)
def test_the_ends_of_each_range(target, rounding, table):
    codes = ConversionReference(f32, target, Rounding(rounding)).codes(np.array([*table], np.float64))
    assert codes.tolist() == [*table.values()]


def test_every_input_of_16_bits_is_in_one_problem_and_visits_every_lane():
    kernel = replace(HALVES, source=bf16, target=e4m3, width=4)
    assert sum(map(len, fixed_groups(Contract.of(kernel)).values())) == 1 << 16
    sources = [_trial(kernel, each.purpose).operands["source_bits"] for each in problems_of(kernel)]
    assert [len(np.unique(lane)) for lane in np.concatenate(sources).T] == [1 << 16] * 4


def test_a_wide_source_has_every_tie_and_its_neighbours():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    wanted = np.concatenate([halves, ties, *(np.nextafter(ties, np.float32(end)) for end in (0, INF))])
    assert np.isin(np.concatenate([wanted, -wanted]).view(np.uint32), fixed_inputs(f32, f16)).all()


def test_only_the_device_gets_what_cxx_leaves_undefined():
    kernel = replace(HALVES, target=s32)
    host, device = (
        {
            each.purpose
            for each in family_of(kernel).problems(kernel, BuildFacts({"capability": capability}, 1))
        }
        for capability in (0, 80)
    )
    assert host < device
    assert {"NaNs, undefined in C++", "infinities, undefined in C++"} <= device - host


@pytest.mark.parametrize("kernel", [HALVES, replace(HALVES, target=f64, width=3)], ids=lambda each: each.name)
def test_results_that_were_never_written_are_all_wrong(kernel):
    for problem in problems_of(kernel):
        trial = _trial(kernel, problem.purpose)
        count = trial.operands["sources"].size
        with pytest.raises(Failure, match=f"{count:,} of {count:,} results differ"):
            judge(trial.outputs, [{name: buffer.lines for name, buffer in trial.buffers.items()}])


@pytest.mark.parametrize(
    ("changes", "ending"),
    [
        ({"source": "s2", "width": 16}, "s2_to_f16_rn_array16"),
        ({"target": "ue8m0", "rounding": "rp"}, "f32_to_ue8m0_rp"),
        ({"width": 1}, "f32_to_f16_rn_array1"),
        ({"target": "s8", "variant": "clamp"}, "f32_to_s8_rn_clamp"),
        ({"target": "s8", "variant": "fast", "width": 4}, "f32_to_s8_rn_array4_fast"),
    ],
)
def test_a_name_parses_back_and_each_field_reaches_the_source(changes, ending):
    kernel = replace(HALVES, **changes)
    assert kernel.name == f"SM50_Device_Conversion_{ending}"
    assert parse_kernel(kernel.name) == kernel
    ours, plain = (render(each, "device") for each in (kernel, HALVES))
    assert ours.prelude == plain.prelude, "they must be able to share a batch"
    assert ours.body.split("extern")[0].split("{", 1)[1] != plain.body.split("extern")[0].split("{", 1)[1]


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("cf32_to_f16_rn", "types are among"),
        ("u4_to_tf32_rn", "ambiguous"),
        ("f16_to_f32_rz", "never rounds"),
        ("f32_to_f16_halfulp", "halfulp is for"),
        ("f32_to_s8_rn_array3", "multiple of 4 elements.\nThe nearest one that exists is .*_array8"),
        ("e4m3_to_ue8m0_rn_array4", "among each other"),
        ("f32_to_f16_rn_array0", "1 to 32"),
        ("f32_to_f16_rn_clamp", "the clamp is for"),
        ("f32_to_s8_rn_fast", "fast converts arrays"),
        ("f32_to_f16", "expected the rounding style"),
    ],
)
def test_what_cutlass_lacks_is_refused(ending, cause):
    with pytest.raises(UsageError, match=cause):
        parse_kernel(f"SM50_Device_Conversion_{ending}")


FAULTS = {
    fault.id: fault
    for fault in catalogue()
    if isinstance(fault.kernel, Conversion) and fault.kernel.arch == 50
}
MISNAMED = replace(HALVES, source=f16, target=s8)
WRONG_STYLE = (
    "numeric_conversion.h",
    r"(?s)(struct NumericConverter<int8_t, cutlass::half_t, .*?round_style = FloatRoundStyle::)\w+",
    r"\1round_toward_zero",
)
# It leaves the host's rounding mode changed. The kernel after it rounds in the host's own instructions.
TRUNCATING, SINGLES = replace(HALVES, target=s32, rounding="rz"), replace(HALVES, source=f64, target=f32)


@pytest.fixture(scope="module")
def run(run_on, tmp_path_factory):
    folder = tmp_path_factory.mktemp("conversion")
    headers = edited_headers(folder, WRONG_STYLE, *((f.header, f.find, f.put) for f in FAULTS.values()))
    names = [
        TRUNCATING.name,
        f"{TRUNCATING.name}_known_host_rounding_mode_stays",
        SINGLES.name,
        MISNAMED.name,
    ]
    names += [fault.kernel.name for fault in FAULTS.values()]
    options = [f"--run-on={run_on}", f"--cutlass={headers}", "--compilers=nvrtc,host", "--junitxml=junit.xml"]
    finished = conformance("run", *names, *options, cwd=folder)
    assert finished.returncode == 1, finished.stdout
    return folder, read_junit(folder / "junit.xml")


def _result(run, kernel, ending="nvrtc"):
    return run[1][f"test_{kernel.name}_{ending}"]


@pytest.mark.parametrize("name", FAULTS)
def test_each_planted_fault_is_a_mismatch(run, name):
    assert _result(run, FAULTS[name].kernel).properties.get("failure") == "mismatch"


def test_right_kernels_pass_with_the_same_bits_on_the_host_and_the_device(run):
    for kernel in (TRUNCATING, SINGLES):
        host, device = (_result(run, kernel, compiler) for compiler in ("host", "nvrtc"))
        assert (host.outcome, device.outcome) == ("passed", "passed")
    assert host.properties["output_digest"] == device.properties["output_digest"] != "none"


def test_a_changed_rounding_mode_shows_only_on_the_host(run):
    witnesses = (
        _result(run, TRUNCATING, f"known_host_rounding_mode_stays_{each}") for each in ("host", "nvrtc")
    )
    assert [each.outcome for each in witnesses] == ["xfailed", "passed"]


def test_a_binary_with_another_style_than_its_name_fails(run):
    assert "rounding is 1, not 2" in _result(run, MISNAMED).text


@pytest.mark.parametrize("compiler", ["nvrtc", "host"])
def test_a_failure_shows_its_input_and_shrinks_to_it(run, compiler):
    text = _result(run, FAULTS["tf32_loses_negative_zero"].kernel, compiler).text
    assert "input -0.0 (0x80000000)  expected -0.0 (0x80000000)  got 0.0 (0x00000000)" in text
    assert "smallest    input=-0.0 (0x80000000) vectors=1" in text


def test_a_failure_names_the_lanes(run):
    assert "only in lane 4\n" in _result(run, FAULTS["odd_element_from_first_lane"].kernel).text


@needs_gpu
def test_the_reproducer_sees_the_sign_of_zero_on_a_gpu(run):
    lines = _result(run, FAULTS["tf32_loses_negative_zero"].kernel).text.splitlines()
    command = next(line for line in lines if line.startswith("reproducer")).removeprefix("reproducer")
    ending = subprocess.run(command, shell=True, cwd=run[0], capture_output=True, text=True)
    assert "FAULT: 1 of 1 elements of results differ" in ending.stdout, ending.stdout + ending.stderr
