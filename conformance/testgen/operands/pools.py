"""Puts many matrices of different sizes into one guarded buffer."""

from collections.abc import Mapping
from dataclasses import replace
from math import gcd

import numpy as np

from conformance.buffers import Address, Buffer

# In units of the alignment. An odd number keeps each member no better aligned than it need be.
_GAP = 3


class Pool:
    """One buffer that holds the payloads of several, with their padding and with poison between them.

    A GPU needs pages and addresses for each buffer, and hundreds of groups would exhaust them. The members
    lie in the reverse of their order, so that a kernel cannot find one by stepping from the one before.
    """

    def __init__(self, members: Mapping[int, Buffer]) -> None:
        """The members have one name, one alignment and one window each."""
        last = next(iter(members.values()))
        piece = gcd(*(member.lines.shape[2] for member in members.values())) or 1
        self._starts, self._payloads = dict[int, int](), dict[int, slice]()
        offsets, start, size = [], 0, 0
        for key, member in reversed(list(members.items())):
            _, count, width = member.lines.shape
            self._starts[key], self._payloads[key] = start, slice(size, size + count * width)
            offsets.append((start + member.line_offsets[:, None] + np.arange(0, width, piece)).ravel())
            size += count * width
            if count * width:
                start += (-(-int(member.line_offsets[-1] + width) // last.alignment) + _GAP) * last.alignment
        content = np.concatenate([member.lines.ravel() for member in reversed(list(members.values()))])
        lines = content.reshape(1, size // piece, piece if size else 0)
        self.buffer = replace(last, lines=lines, line_offsets=np.concatenate(offsets))

    def address(self, key: int) -> Address:
        return Address(self.buffer.name, self._starts[key])

    def payload(self, key: int) -> slice:
        """Where a member's bytes lie among those of the buffer's lines."""
        return self._payloads[key]
