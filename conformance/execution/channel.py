"""Messages between two of the harness's processes."""

import ctypes
import mmap
import os
import pickle
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, Self

# The system may grant less.
_BUFFER_BYTES = 8 << 20
# Only the pages that a message has used take memory.
_SHARED_BYTES = 64 << 20
_CLOSE_ON_EXEC = 1
_LENGTH = struct.Struct("Q")

HUNG_UP = (EOFError, ConnectionError, pickle.UnpicklingError)
"""What a channel raises when the other side is gone, between messages or within one."""


class Channel:
    """Pickles over a socket.

    If the sides share memory, a message's arrays go through that as far as they fit, which is several times
    quicker. Each message uses it from its start, so the sides must then take turns.
    """

    def __init__(self, end: socket.socket, shared: mmap.mmap | None = None) -> None:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        self._end, self._stream = end, end.makefile("rwb")
        self._shared = memoryview(shared or b"")

    @classmethod
    def offering_memory(cls, end: socket.socket) -> Self:
        """The other end must be opened with `taking_memory`."""
        # Not os.memfd_create, which a Python that was built for an older glibc lacks, as conda's is.
        if (descriptor := ctypes.CDLL(None, use_errno=True).memfd_create(b"conformance", _CLOSE_ON_EXEC)) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        with os.fdopen(descriptor, "r+b") as file:
            file.truncate(_SHARED_BYTES)
            socket.send_fds(end, [b"m"], [file.fileno()])
            return cls(end, mmap.mmap(file.fileno(), 0))

    @classmethod
    def taking_memory(cls, end: socket.socket) -> Self:
        _, (descriptor,), _, _ = socket.recv_fds(end, 1, 1)
        with os.fdopen(descriptor, "r+b") as file:
            return cls(end, mmap.mmap(file.fileno(), 0))

    def send(self, message: object) -> None:
        free = self._shared

        def stays_in_the_stream(array: pickle.PickleBuffer) -> bool:
            nonlocal free
            content = array.raw()
            if (stop := _LENGTH.size + len(content)) > len(free):
                return True
            _LENGTH.pack_into(free, 0, len(content))
            free[_LENGTH.size : stop] = content
            free = free[stop:]
            return False

        pickle.dump(message, self._stream, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_in_the_stream)
        self._stream.flush()

    def answers_within(self, seconds: float) -> bool:
        return bool(wait([self._end], seconds))

    def receive(self) -> Any:
        return pickle.load(self._stream, buffers=self._shared_arrays())

    def close(self) -> None:
        with self._end, suppress(ConnectionError):
            self._stream.close()

    def _shared_arrays(self) -> Iterator[bytearray]:
        """Copies, since the next message overwrites them."""
        rest = self._shared
        while True:
            stop = _LENGTH.size + _LENGTH.unpack_from(rest)[0]
            yield bytearray(rest[_LENGTH.size : stop])
            rest = rest[stop:]
