import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.elements import (
    ELEMENTS,
    bf16,
    cf32,
    e2m1,
    e2m3,
    e4m3,
    e5m2,
    f16,
    f32,
    f64,
    s4,
    s8,
    s32,
    tf32,
    u4,
    u8,
    ue4m3,
    ue8m0,
)
from conformance.reference.casts import decode, encode, limits, round_to


@pytest.mark.parametrize(
    ("element", "value", "expected"),
    [
        (f16, 2049, 2048),
        (f16, 2051, 2052),
        (f16, 65519.99, 65504),
        (f16, -65520, -np.inf),
        (f16, 2.0**-25, 0),
        (f16, 1.5 * 2.0**-24, 2.0**-23),
        (bf16, 257 + 2.0**-30, 258),  # Rounding through f32 would make this a tie.
        (tf32, 2.0**100 * 2049, 2.0**100 * 2048),
        (cf32, complex(2**24 + 1, -(2**24) - 3), complex(2**24, -(2**24) - 4)),
        (e4m3, 17, 16),
        (e4m3, 470, 448),
        (e5m2, -1e9, -57344),
        (e2m1, 5, 4),
        (e2m1, 0.75, 1),
        (e2m3, 8, 7.5),
        (ue4m3, -1, 0),
        (ue8m0, 4, 4),
        (ue8m0, 4.001, 8),
        (ue8m0, 0, 2.0**-127),
        (s8, 2.5, 2),
        (s8, 127.5, 127),
        (s8, -1000, -128),
        (u8, -1, 0),
        (s4, 9, 7),
        (u4, 14.5, 14),
        (s32, 2.0**40, 2**31 - 1),
    ],
)
def test_rounding_is_cutlass_s(element, value, expected):
    assert round_to(element, np.array([value + 0.0])) == expected


@pytest.mark.parametrize(("element", "dtype"), [(f16, np.float16), (f32, np.float32)])
@given(st.floats(-70000, 70000) | st.floats(-1e-4, 1e-4) | st.floats(width=32, allow_nan=False))
def test_rounding_agrees_with_numpy_where_numpy_has_the_type(element, dtype, value):
    with np.errstate(over="ignore"):
        assert round_to(element, np.array([value])) == np.array([value]).astype(dtype)


@pytest.mark.parametrize("element", ELEMENTS.values(), ids=str)
@given(st.lists(st.floats(-60000, 60000), min_size=4, max_size=4))
def test_rounded_values_survive_their_bytes(element, numbers):
    values = np.array([numbers])
    rounded = round_to(element, values + 1j * values[:, ::-1] if element.is_complex else values)
    content = encode(element, rounded)
    assert content.size * 8 == 4 * element.bits
    assert (decode(element, content) == rounded).all()


def test_the_first_of_two_nibbles_is_the_low_one():
    assert encode(s4, np.array([[1.0, -8.0]])).tolist() == [[0x81]]


def test_four_fp6_values_fill_three_bytes_from_the_lowest_bit():
    content = encode(e2m3, np.array([0.125, -7.5, 0, 1]))
    assert int.from_bytes(content, "little") == 0b001000_000000_111111_000001


def test_limits():
    assert [limits(element) for element in (f16, s4, u8)] == [(-65504, 65504), (-8, 7), (0, 255)]


@pytest.mark.parametrize("element", [f16, bf16, f64])
def test_rounding_keeps_infinities_and_nans_and_takes_a_scalar(element):
    special = np.array([np.inf, -np.inf, np.nan, 0])
    assert np.array_equal(round_to(element, special), special, equal_nan=True)
    assert round_to(element, np.array(-1.5)).item() == -1.5


@pytest.mark.parametrize("element", [f16, e4m3, s8], ids=str)
def test_a_large_array_rounds_as_its_rows_do(element):
    values = np.random.default_rng(0).normal(0, 100, (301, 333)).T
    assert np.array_equal(round_to(element, values), [round_to(element, row) for row in values])
