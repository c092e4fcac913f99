"""Messages arrive whole, or the receiver learns that the sender is gone."""

import pickle
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from conformance.execution.channel import HUNG_UP, Channel


def test_an_array_larger_than_the_socket_s_buffer_arrives():
    ours, theirs = map(Channel, socket.socketpair())
    array = np.random.default_rng(0).integers(0, 256, 40 << 20, np.uint8)
    with closing(ours), closing(theirs), ThreadPoolExecutor(1) as pool:
        assert not ours.answers_within(0.01)
        pool.submit(theirs.send, {"D": array})
        assert ours.answers_within(60)
        assert np.array_equal(ours.receive()["D"], array)


@pytest.mark.parametrize("sent_bytes", [0, 1, 20, 70_000, -1])
def test_a_message_that_is_cut_short_is_a_hang_up(sent_bytes):
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.sendall(pickle.dumps(np.ones(80_000, np.uint8), pickle.HIGHEST_PROTOCOL)[:sent_bytes])
    with closing(Channel(ours)) as channel, pytest.raises(HUNG_UP):
        channel.receive()
