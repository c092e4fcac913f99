"""Messages between a sandbox and its child."""

import pickle
import socket
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

# The system may grant less.
_BUFFER_BYTES = 8 << 20

HUNG_UP = (EOFError, ConnectionError, pickle.UnpicklingError)
"""What a channel raises when the other side is gone, between messages or within one."""


class Channel:
    """The sides take turns. Arrays go straight to the socket, where multiprocessing would copy them twice."""

    def __init__(self, end: socket.socket) -> None:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        self._end, self._stream = end, end.makefile("rwb")

    def send(self, message: object) -> None:
        pickle.dump(message, self._stream, pickle.HIGHEST_PROTOCOL)
        self._stream.flush()

    def answers_within(self, seconds: float) -> bool:
        return bool(wait([self._end], seconds))

    def receive(self) -> Any:
        return pickle.load(self._stream)

    def close(self) -> None:
        with self._end, suppress(ConnectionError):
            self._stream.close()
