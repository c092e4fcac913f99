"""Messages arrive whole, or the receiver learns that the sender is gone."""

import pickle
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from conformance.execution.channel import HUNG_UP, Channel


@pytest.mark.parametrize("shares_memory", [False, True])
def test_arrays_larger_than_the_socket_s_buffer_and_the_shared_memory_arrive_and_stay(shares_memory):
    first, second = socket.socketpair()
    ours = Channel.offering_memory(first) if shares_memory else Channel(first)
    theirs = Channel.taking_memory(second) if shares_memory else Channel(second)
    random = np.random.default_rng(0)
    arrays = [random.integers(0, 256, size, np.uint8) for size in (3, 0, 40 << 20, 40 << 20, 5)]
    arrays += [random.random((3, 5)).T, random.random(9)[::2]]
    with closing(ours), closing(theirs), ThreadPoolExecutor(1) as pool:
        assert not ours.answers_within(0.01)
        pool.submit(theirs.send, arrays)
        assert ours.answers_within(60)
        received = ours.receive()
        ours.send(np.zeros(1000))
        assert not theirs.receive().any()
    assert all(np.array_equal(*pair) for pair in zip(received, arrays, strict=True))


@pytest.mark.parametrize("sent_bytes", [0, 1, 20, 70_000, -1])
def test_a_message_that_is_cut_short_is_a_hang_up(sent_bytes):
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.sendall(pickle.dumps(np.ones(80_000, np.uint8), pickle.HIGHEST_PROTOCOL)[:sent_bytes])
    with closing(Channel(ours)) as channel, pytest.raises(HUNG_UP):
        channel.receive()
