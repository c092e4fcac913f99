"""The buffers of one job, and where an executor has put them."""

from collections.abc import Callable, Mapping
from itertools import chain, count

from conformance.buffers import GUARD_BYTES, Buffer


class JobMemory:
    """The buffers of one job, and the address of each.

    The operands come first, and `pointers` has them by the names under which the host code asks. The host
    code may then allocate workspaces, which keep their content between launches while operands are restored.
    """

    def __init__(self, place: Callable[[Buffer], int], pointers: Mapping[str, int] | None = None) -> None:
        """`pointers` is for memory that the caller owns, and which therefore has no guards."""
        self._place = place
        self.pointers = dict(pointers or {})
        self.buffers = dict[Buffer, int]()

    def add_operands(self, by_name: Mapping[str, Buffer]) -> None:
        # Those that hold addresses come last, when the others have theirs.
        for buffer in sorted(dict.fromkeys(by_name.values()), key=lambda each: bool(each.addresses)):
            pointer = self._add(buffer.resolved(self.pointers))
            self.pointers |= {name: pointer for name, each in by_name.items() if each is buffer}

    def allocate(self, name: str, size: int) -> int:
        # An executor tells buffers apart by their names.
        taken = {buffer.name for buffer in self.buffers}
        unique = next(each for each in chain([name], (f"{name}_{n}" for n in count(2))) if each not in taken)
        return self._add(Buffer.workspace(unique, size))

    def restore_operands(self) -> None:
        for buffer in self.buffers:
            if not buffer.is_workspace:
                self._place(buffer)

    def holds(self, address: int) -> bool:
        return self._buffer_at(address) is not None

    def is_in_workspace(self, address: int) -> bool:
        return (buffer := self._buffer_at(address)) is not None and buffer.is_workspace

    def _buffer_at(self, address: int) -> Buffer | None:
        spans = ((buffer, address - pointer + GUARD_BYTES) for buffer, pointer in self.buffers.items())
        return next((buffer for buffer, offset in spans if 0 <= offset < buffer.span), None)

    def _add(self, buffer: Buffer) -> int:
        self.buffers[buffer] = self._place(buffer)
        return self.buffers[buffer]
