"""The state of one launch: registers, memory, and which threads the current instruction is for."""

from collections.abc import Callable

import numpy as np

from conformance.execution.plan import Launch
from conformance.execution.ptx.grid import Grid
from conformance.execution.ptx.memory import GlobalMemory, Scratch, Space
from conformance.execution.ptx.operands import Symbols
from conformance.execution.ptx.shared_memory import SharedMemory
from conformance.execution.ptx.types import Array, Indices, Mask

Step = Callable[["Machine"], None]


class Machine:
    """The registers and memory of one launch, on which instructions act.

    A register is a NumPy array with an element for every thread of the grid, or with one if all threads
    agree. An instruction acts on all selected threads at once: `mask` says which those are, and `threads`
    lists them.
    """

    def __init__(self, symbols: Symbols, launch: Launch, memory: GlobalMemory) -> None:
        self.grid = grid = Grid(launch.grid, launch.block)
        self.registers = list(symbols.initial)
        for name, slot in symbols.special.items():
            self.registers[slot] = grid.special_register(name)

        params = Scratch("the parameters", symbols.static_bytes["param"], np.zeros_like(grid.threads))
        for offset, value in zip(symbols.parameter_offsets, launch.parameters, strict=True):
            params.content[offset : offset + len(value)] = np.frombuffer(value, np.uint8)
        self.shared = SharedMemory(symbols.static_bytes["shared"] + launch.shared_bytes, grid)
        self.spaces: dict[str, Space] = {
            "global": memory,
            "param": params,
            "shared": self.shared,
            "local": Scratch("local memory", symbols.static_bytes["local"], grid.threads),
        }
        self.store_count = 0
        """While it stands still, a thread that polls memory has nothing new to see."""
        self.fragments: dict[object, tuple[list[Array], Array]] = {}
        """Matrices that `mma` has gathered, with the registers that they came from."""

        self.mask: Mask = grid.started
        self.threads: Indices = grid.threads
        self.everyone = False
        self.select(grid.started)

    def select(self, mask: Mask) -> None:
        self.mask, self.threads = mask, mask.nonzero()[0]
        self.everyone = self.threads.size == mask.size

    def run_where(self, condition: Array, step: Step) -> None:
        """Run `step` for those of the selected threads where `condition` holds."""
        selection = self.mask, self.threads, self.everyone
        self.select(self.mask & condition)
        if self.threads.size:
            step(self)
        self.mask, self.threads, self.everyone = selection

    def write(self, slot: int, values: Array) -> None:
        """`values` is a whole register. Only the selected threads take theirs."""
        if self.everyone:
            self.registers[slot] = values
        else:
            self.registers[slot] = np.where(self.mask, values, self.registers[slot].view(values.dtype))

    def write_selected(self, slot: int, values: Array) -> None:
        """`values` has one element for each selected thread."""
        if not self.everyone:
            register = self.whole(self.registers[slot]).view(values.dtype).copy()
            register[self.threads] = values
            values = register
        self.registers[slot] = values

    def whole(self, register: Array) -> Array:
        """Returns the values with an element for every thread of the grid."""
        return register if len(register) > 1 else register.repeat(self.grid.size)

    def selected(self, register: Array) -> Array:
        """Returns the values of the selected threads alone."""
        if len(register) == 1:
            return register.repeat(self.threads.size)
        return register if self.everyone else register.take(self.threads)
