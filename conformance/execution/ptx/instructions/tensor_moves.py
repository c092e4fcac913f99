"""`tcgen05.ld` and `tcgen05.st`, which move words between tensor memory and a warp's registers."""

from collections.abc import Callable, Iterator

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.ptx.grid import WARPS_PER_WARPGROUP
from conformance.execution.ptx.instructions.effects import Collective
from conformance.execution.ptx.instructions.table import spelling
from conformance.execution.ptx.instructions.tensor_memory import by_warp
from conformance.execution.ptx.state.machine import Machine
from conformance.execution.ptx.state.operands import Operands, integer, vector
from conformance.execution.ptx.state.tensor_memory import CELL_LANES, split_address
from conformance.execution.ptx.synchronisation.ordering import Stream
from conformance.execution.ptx.syntax.instruction import Operand
from conformance.execution.ptx.types import Array, Indices, Violation
from conformance.verdict import FailureKind

# From a thread's lane and a register's index, to a lane and a column of tensor memory.
_SHAPES: dict[str, Callable[[Indices, Indices], tuple[Indices, Indices]]] = {
    "32x32b": lambda t, i: (t, i),
    "16x32bx2": lambda t, i: (t % 16, i),
    "16x64b": lambda t, i: (t // 4 + 8 * (t % 2), t // 2 % 2 + 2 * i),
    "16x128b": lambda t, i: (t // 4 + 8 * (i % 2), t % 4 + 4 * (i // 2)),
    "16x256b": lambda t, i: (t // 4 + 8 * (i // 2 % 2), 2 * (t % 4) + i % 2 + 8 * (i // 4)),
}

_REGISTERS_PER_REPEAT = {"16x128b": 2, "16x256b": 4}

_SHAPE = rf"\.sync\.aligned\.({'|'.join(_SHAPES)})\.x(\d+)"


def _complete(machine: Machine, stream: Stream) -> None:
    ordering, warps = machine.ordering, machine.warps
    ordering.learn(warps, ordering.column(stream, warps), ordering.tick())


class _Patch:
    """The words that one instruction moves. `lanes` and `columns` have the axes register and thread."""

    def __init__(
        self,
        operands: Operands,
        address: Operand,
        split: list[Operand],
        shape: str,
        repeats: str,
        packs: bool,
    ) -> None:
        """`split` holds the distance to the second half's columns, for the one shape that has two."""
        self._read, self._height = operands.address(address), int(shape[:2])
        self.registers = int(repeats) * _REGISTERS_PER_REPEAT.get(shape, 1)
        register, lane = np.indices((self.registers, WARP_SIZE))
        self.lanes, columns = _SHAPES[shape](lane, register)
        self.columns = columns * (1 + packs) + (integer(split[0]) * (lane // 16) if split else 0)
        self._touched = np.unique([self.columns, self.columns + packs])

    def access(self, machine: Machine, stream: Stream) -> Iterator[Array]:
        """Checks each selected warp's access, and yields tensor memory from that warp's address on."""
        memory = machine.tensor_memory
        note = memory.read if stream is Stream.TENSOR_LOADS else memory.write
        # The allowance `tensor_moves_in_order` of docs/findings.md.
        _complete(machine, Stream.TENSOR_STORES if stream is Stream.TENSOR_LOADS else Stream.TENSOR_LOADS)
        for block, thread, address in by_warp(machine, self._read):
            lane, column = split_address(address)
            lowest = thread % machine.grid.block_size // WARP_SIZE % WARPS_PER_WARPGROUP * WARP_SIZE
            if lane % self._height or not lowest <= lane < lowest + WARP_SIZE:
                reach = f"lanes {lowest} to {lowest + WARP_SIZE - 1} of tensor memory"
                headline = f"a warp that can reach {reach} takes {self._height} from lane {lane}"
                raise Violation(FailureKind.OUT_OF_BOUNDS, headline, thread)
            cells = np.arange(lane, lane + self._height, CELL_LANES) // CELL_LANES
            note(block, cells, column + self._touched, thread, stream)
            yield memory.words[block][lane:, column:]


@spelling(rf"tcgen05\.ld{_SHAPE}(\.pack::16b)?\.b32")
def load(operands: Operands, shape: str, repeats: str, packs: str | None) -> Collective:
    """The registers can be used at once. Only the end of the read needs `tcgen05.wait::ld`."""
    destination, address, *split = operands.take(3 if shape == "16x32bx2" else 2)
    patch = _Patch(operands, address, split, shape, repeats, bool(packs))
    targets = [operands.slot(each, "b32") for each in vector(destination, patch.registers)]

    def step(machine: Machine) -> None:
        loaded = []
        for words in patch.access(machine, Stream.TENSOR_LOADS):
            low = words[patch.lanes, patch.columns]
            loaded.append(low & 0xFFFF | words[patch.lanes, patch.columns + 1] << 16 if packs else low)
        for slot, values in zip(targets, np.concatenate(loaded, axis=1), strict=True):
            machine.write_selected(slot, values)

    return Collective(step)


@spelling(rf"tcgen05\.st{_SHAPE}\.b32")
def store(operands: Operands, shape: str, repeats: str) -> Collective:
    address, *split, source = operands.take(3 if shape == "16x32bx2" else 2)
    patch = _Patch(operands, address, split, shape, repeats, packs=False)
    readers = [operands.reader(each, "b32") for each in vector(source, patch.registers)]

    def step(machine: Machine) -> None:
        values = np.array([machine.selected(read(machine.registers)) for read in readers])
        by_warps = values.reshape(len(readers), -1, WARP_SIZE).swapaxes(0, 1)
        for words, stored in zip(patch.access(machine, Stream.TENSOR_STORES), by_warps, strict=True):
            words[patch.lanes, patch.columns] = stored

    return Collective(step)


@spelling(r"tcgen05\.wait::(ld|st)\.sync\.aligned")
def wait(operands: Operands, name: str) -> Collective:
    stream = Stream.TENSOR_LOADS if name == "ld" else Stream.TENSOR_STORES
    return Collective(lambda machine: _complete(machine, stream))
