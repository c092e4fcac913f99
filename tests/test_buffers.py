"""The guards that find a stray store after a launch, on any executor."""

import numpy as np
import pytest

from conformance.buffers import GUARD_BYTES, Buffer
from conformance.elements import f16
from conformance.layouts import Layout
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.verdict import Failure

# Three rows of 8 bytes, 12 bytes apart.
MATRIX = MatrixLayout(f16, Layout.ROW_MAJOR, 2, (1, 3, 4), leading_dimension=6)
VALUES = np.arange(12.0).reshape(1, 3, 4)
OUTPUT = MATRIX.output("D", MATRIX.encode(VALUES), tile_lines=4)
INPUT = MATRIX.input("A", MATRIX.encode(VALUES))


def _after_a_store(buffer, offset, byte):
    windows = buffer.content.copy()
    windows[0, GUARD_BYTES + offset] = byte
    return buffer.payload_after(windows)


def test_a_store_inside_the_output_is_its_result():
    assert np.argwhere(MATRIX.decode(_after_a_store(OUTPUT, 15, 0)) != VALUES).tolist() == [[0, 1, 1]]


@pytest.mark.parametrize("byte", [0x00, 0xFF])
@pytest.mark.parametrize(
    ("offset", "where"),
    [(-1, "1 bytes before D"), (21, "into the padding after line 1"), (32, "0 bytes past the end of D")],
)
def test_a_store_around_the_output_is_found(offset, where, byte):
    with pytest.raises(Failure, match="out_of_bounds") as caught:
        _after_a_store(OUTPUT, offset, byte)
    assert where in caught.value.details["where"]


def test_a_store_to_an_input_is_found():
    with pytest.raises(Failure, match="of the input A"):
        _after_a_store(INPUT, 0, 1)


def test_the_padding_of_an_input_is_nan():
    assert np.isnan(INPUT.content[0, GUARD_BYTES + 8 : GUARD_BYTES + 12].view(np.float16)).all()


def test_an_input_ends_where_mapped_memory_ends():
    assert INPUT.pointer_below(4096) == 4096 - 32


@pytest.mark.parametrize("gap", [0, 2, 200, 2**19 - 2, 2**19, 2**30])
@pytest.mark.parametrize("length", [4, 2**19 - 2, 2**19, 2**20])
def test_the_guards_of_one_line_never_cover_another(length, gap):
    matrix = MatrixLayout(f16, Layout.ROW_MAJOR, 2, (1, 3, length), leading_dimension=length + gap)
    for buffer in (matrix.input("B", matrix.poison()), matrix.output("D", matrix.poison(), tile_lines=4)):
        assert (np.diff(buffer.window_starts) >= buffer.window_bytes).all()
        assert buffer.content.nbytes < 2**24


@pytest.mark.parametrize("moved", [0, 1])
def test_many_lines_lie_at_their_offsets_whether_or_not_those_are_evenly_spaced(moved):
    lines, offsets = np.random.default_rng(0).integers(0, 64, (1, 600, 4), np.uint8), 8 * np.arange(600)
    offsets[300] += moved
    buffer = Buffer("D", lines, offsets, 4, writable=True, rear_guard=8)
    places = GUARD_BYTES + offsets[:, None] + np.arange(4)
    assert np.array_equal(buffer.content[0, places], lines[0])
    assert np.array_equal(buffer.payload_after(buffer.content.copy()), lines)
    with pytest.raises(Failure, match="1 bytes outside D"):
        _after_a_store(buffer, offsets[300] - 1, 0)
