"""The state of one launch: registers, memory, and which threads the current instruction is for."""

from collections.abc import Callable, Iterator
from functools import cached_property
from operator import is_
from typing import Any, TypeVar

import numpy as np

from conformance.arch import WARP_SIZE
from conformance.execution.plan import Launch
from conformance.execution.ptx.grid import Grid
from conformance.execution.ptx.state.launcher import Launcher
from conformance.execution.ptx.state.memory import Addressable, GlobalMemory, Parameters, Scratch
from conformance.execution.ptx.state.operands import Reader, Symbols
from conformance.execution.ptx.state.shared_memory import RANK_SHIFT, ClusterMemory, SharedMemory
from conformance.execution.ptx.state.tensor_memory import TensorMemory
from conformance.execution.ptx.synchronisation.barriers import BlockBarriers, ClusterBarrier
from conformance.execution.ptx.synchronisation.groups import Groups
from conformance.execution.ptx.synchronisation.lifetimes import Lifetimes
from conformance.execution.ptx.synchronisation.ordering import Ordering, Stream
from conformance.execution.ptx.synchronisation.wgmma_registers import WgmmaRegisters
from conformance.execution.ptx.types import Array, Indices, Mask, Violation
from conformance.verdict import FailureKind

Step = Callable[["Machine"], None]
_T = TypeVar("_T")


class Machine:
    """The registers and memory of one launch, on which instructions act.

    A register is a NumPy array with an element for every thread of the grid, or with one if all threads
    agree. An instruction acts on all selected threads at once: `mask` says which those are, and `threads`
    lists them. It tells `ordering` and the barriers what it has done, and they raise a `Violation` if the
    program does not order that after what it conflicts with.
    """

    def __init__(
        self,
        symbols: Symbols,
        launch: Launch,
        memory: GlobalMemory,
        staggered: bool,
        cancels: bool,
        multiprocessors: int,
    ) -> None:
        """The last three are for the `Launcher`."""
        self.grid = grid = Grid(launch.grid, launch.block, launch.cluster)
        self._symbols, self._temporaries = symbols, symbols.temporaries
        self.registers = registers = list(symbols.initial)
        for name, slot in symbols.special.items():
            registers[slot] = grid.special_register(name)
        if "%dynamic_smem_size" in symbols.special:
            registers[symbols.special["%dynamic_smem_size"]] = np.array([launch.shared_bytes], np.uint32)
        for slot in symbols.shared_addresses if grid.cluster_size > 1 else ():
            registers[slot] = registers[slot] + (grid.rank_of << RANK_SHIFT).astype(registers[slot].dtype)

        self.exited: Mask = ~grid.started
        """Changed in place, so that the barriers see it."""
        self.launcher = Launcher(
            grid, self.exited, staggered, cancels, multiprocessors if "%smid" in symbols.special else None
        )
        self.ordering = ordering = Ordering(grid)
        self._lifetimes = Lifetimes(ordering)
        self.barriers = BlockBarriers(ordering, self.exited)
        self.cluster_barrier = ClusterBarrier(ordering, self.exited)

        params = Parameters("the parameters", symbols.static_bytes["param"], np.zeros_like(grid.threads))
        for offset, value in zip(symbols.parameter_offsets, launch.parameters, strict=True):
            params.content[offset : offset + len(value)] = np.frombuffer(value, np.uint8)
        self.shared = SharedMemory(
            symbols.static_bytes["shared"] + launch.shared_bytes, ordering, self._lifetimes
        )
        self.spaces: dict[str, Addressable] = {
            "global": memory,
            "const": memory,
            "param": params,
            "shared": self.shared,
            "shared::cluster": ClusterMemory(self.shared) if grid.cluster_size > 1 else self.shared,
            "local": Scratch("local memory", symbols.static_bytes["local"], grid.threads),
        }
        self.changes = 0
        """While it stands still, a thread that polls has nothing new to see."""
        self.time = 0
        """What `%clock` and its like gave last."""
        self.derived: dict[object, tuple[list[Array], Any]] = {}
        """What instructions have worked out, such as a matrix, with the arrays that it came from."""
        self.descriptor_holders: dict[int, set[int]] = {}
        """By the address of each TMA descriptor that was changed: the blocks that acquired it since."""
        self.partners: tuple[Mask, Array] | None = None
        """While lanes in several arms of a branch take a warp instruction: all of them, and their values."""

        self.mask: Mask = grid.started
        self.threads: Indices = grid.threads
        self.everyone = False
        self._warps: tuple[Mask | None, Indices] = None, grid.threads
        self.select(grid.started)

    @cached_property
    def copy_groups(self) -> Groups:
        return Groups(self.ordering, Stream.COPIES)

    @cached_property
    def bulk_groups(self) -> Groups:
        return Groups(self.ordering, Stream.BULK_STORES)

    @cached_property
    def wgmma_registers(self) -> WgmmaRegisters:
        return WgmmaRegisters(self.ordering, len(self._symbols.wgmma_rows))

    @cached_property
    def tensor_memory(self) -> TensorMemory:
        return TensorMemory(self.ordering, self._lifetimes)

    def start_more(self) -> Mask | None:
        """Returns the threads that start now, if any can."""
        starting = self.launcher.start_more()
        if (slot := self._symbols.special.get("%smid")) is not None:
            self.registers[slot] = self.launcher.multiprocessor_of_threads()
        return starting

    def select(self, mask: Mask) -> None:
        self.mask, self.threads = mask, mask.nonzero()[0]
        self.everyone = self.threads.size == mask.size

    @property
    def warps(self) -> Indices:
        """Those with any selected lane."""
        if self._warps[0] is not self.mask:
            self._warps = self.mask, np.packbits(self.mask).view(np.uint32).nonzero()[0]
        return self._warps[1]

    def run_where(self, condition: Array, step: Step) -> None:
        """Run `step` for those of the selected threads where `condition` holds."""
        selection = self.mask, self.threads, self.everyone
        if len(condition) > 1:
            self.select(self.mask & condition)
        if self.threads.size and (len(condition) > 1 or condition[0]):
            step(self)
        self.mask, self.threads, self.everyone = selection

    def exit(self) -> None:
        """The selected threads end."""
        grid = self.grid
        self.exited |= self.mask
        self.barriers.note_exits()
        self.cluster_barrier.note_exits()
        blocks, first = np.unique(self.warps // grid.warps_per_block, return_index=True)
        ended = self.exited.reshape(grid.block_count, -1)[blocks].all(axis=1)
        self._lifetimes.end(blocks[ended], self.warps[first[ended]])
        for block in blocks[ended].tolist() if "tensor_memory" in vars(self) else ():
            self.tensor_memory.require_freed(block)

    def write(self, slot: int, values: Array) -> None:
        """`values` is a whole register. Only the selected threads take theirs."""
        if self.everyone or slot in self._temporaries:
            self.registers[slot] = values
        else:
            self.registers[slot] = np.where(self.mask, values, self.registers[slot].view(values.dtype))

    def write_selected(self, slot: int, values: Array) -> None:
        """`values` has one element for each selected thread."""
        if not self.everyone:
            register = self.registers[slot].view(values.dtype)
            register = register.copy() if len(register) > 1 else register.repeat(self.grid.size)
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

    def remembered(self, key: object, sources: list[Array], make: Callable[[], _T]) -> _T:
        """Calls `make` only if `sources` are not the very arrays of last time. No array changes in place."""
        known = self.derived.get(key)
        if not (known and all(map(is_, known[0], sources))):
            known = self.derived[key] = sources, make()
        result: _T = known[1]
        return result

    def by_thread(self, *readers: Reader) -> Iterator[tuple[Any, ...]]:
        """Yields each selected thread with its operands, for an instruction that few threads issue."""
        values = (self.selected(read(self.registers)).tolist() for read in readers)
        return zip(self.threads.tolist(), *values, strict=True)

    def agreed(self, read: Reader, what: str, lanes: int = WARP_SIZE) -> Array:
        """One value for each selected group of `lanes` threads, which must all give the same."""
        groups = self.selected(read(self.registers)).reshape(-1, lanes)
        if np.count_nonzero(differs := groups != groups[:, :1]):
            headline = f"the {lanes} threads that take an instruction together differ in {what}"
            raise Violation(FailureKind.FAULT, headline, int(self.threads[differs.argmax()]))
        return groups[:, 0]
