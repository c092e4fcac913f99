"""What an executor offers, and how a job is carried out on one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from math import prod

from conformance.buffers import Buffer, Bytes
from conformance.execution import shim
from conformance.execution.plan import Device, Fill, Job, Launch, Outputs, TensorMap
from conformance.verdict import Failure, FailureKind


class Executor(ABC):
    device: Device

    @abstractmethod
    def begin(self, job: Job) -> None:
        """Load the job's binary, and forget the buffers of the job before."""

    @abstractmethod
    def place(self, buffer: Buffer) -> int:
        """Give the buffer an address and its content. Placing it again restores the content."""

    @abstractmethod
    def read(self, buffer: Buffer) -> Bytes:
        """What the buffer's windows hold now."""

    @abstractmethod
    def occupancy(self, entry: str, threads: int, shared_bytes: int) -> int:
        """How many blocks one multiprocessor holds."""

    @abstractmethod
    def encode(self, tensor_map: TensorMap) -> bytes:
        """The descriptor that a kernel gets for it."""

    @abstractmethod
    def fill(self, fill: Fill) -> None: ...

    @abstractmethod
    def launch(self, launch: Launch) -> None:
        """Returns when the kernel has ended."""

    def run(self, job: Job) -> list[Outputs]:
        self.begin(job)
        operands = list(dict.fromkeys(job.buffers.values()))
        addresses = {buffer: self.place(buffer) for buffer in operands}
        workspaces: list[Buffer] = []

        def allocate(name: str, size: int) -> int:
            workspaces.append(Buffer.workspace(name, size))
            return self.place(workspaces[-1])

        steps = self._plan(job, {name: addresses[buffer] for name, buffer in job.buffers.items()}, allocate)
        launches = [step for step in steps if isinstance(step, Launch)]
        results = [self._carry_out(steps, operands + workspaces)]
        for _ in range(job.launches - 1):
            for buffer in operands:
                self.place(buffer)
            # Without fills, the kernel must have left its workspace ready for the next launch.
            results.append(self._carry_out(steps if job.refills else [*launches], operands + workspaces))
        return results

    def run_at(self, job: Job, addresses: Mapping[str, int]) -> None:
        """On the caller's own memory, and so without guards. The job must need no workspace."""

        def allocate(name: str, size: int) -> int:
            raise ValueError(f"{job.symbol} needs a {name}")

        self.begin(job)
        self._carry_out(self._plan(job, addresses, allocate), [])

    def _plan(
        self, job: Job, addresses: Mapping[str, int], allocate: Callable[[str, int], int]
    ) -> list[Fill | Launch]:
        steps = shim.plan(
            job.files[".so"],
            job.symbol,
            job.arguments | self.device.arguments,
            addresses,
            allocate,
            self.occupancy,
            self.encode,
        )
        launches = [step for step in steps if isinstance(step, Launch)]
        if not launches:
            raise Failure(FailureKind.VACUOUS, "CUTLASS's host code launched no kernel")
        if empty := [launch for launch in launches if not prod(launch.grid + launch.block)]:
            raise Failure(FailureKind.FAULT, f"CUTLASS's host code asks for the empty grid {empty[0].grid}")
        if job.grid_depth not in (None, depth := launches[0].grid[2]):
            headline = (
                f"CUTLASS's host code launched {depth} of the {job.grid_depth} slices or batches asked for"
            )
            raise Failure(FailureKind.VACUOUS, headline)
        return steps

    def _carry_out(self, steps: list[Fill | Launch], buffers: list[Buffer]) -> Outputs:
        for step in steps:
            if isinstance(step, Fill):
                self.fill(step)
            else:
                self.launch(step)
        payloads = {buffer: buffer.payload_after(self.read(buffer)) for buffer in buffers}
        return {buffer.name: lines for buffer, lines in payloads.items() if buffer.writable}
