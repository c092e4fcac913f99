"""What an executor offers, and how a job is carried out on one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from math import prod
from operator import gt

from conformance.arch import LARGEST_GRID
from conformance.buffers import Buffer, Bytes
from conformance.execution.device import Device
from conformance.execution.job_memory import JobMemory
from conformance.execution.plan import Copy, Fill, Job, Launch, Outputs, Step, TensorMap, Upload
from conformance.execution.recorder import Recorder
from conformance.execution.shim import call_plan
from conformance.verdict import CannotRun, Failure, FailureKind

# By cudaDeviceAttr.
_MULTIPROCESSOR_COUNT = 16


class Executor(ABC):
    """Runs a job's host code, and then the steps that it asked for.

    It knows buffers, plans and entry points, and no kernel family. A subclass supplies the memory and the
    launches of one kind of device.
    """

    device: Device
    job: Job

    def begin(self, job: Job) -> None:
        """A subclass loads the job's binary here, and forgets the buffers of the job before."""
        self.job = job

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
    def write(self, address: int, content: bytes) -> None:
        """For a memset or a copy by the host code."""

    @abstractmethod
    def copy(self, copy: Copy) -> None: ...

    @abstractmethod
    def launch(self, launch: Launch) -> None:
        """Returns when the kernel has ended."""

    def attribute(self, number: int) -> int:
        """The answer to cudaDeviceGetAttribute."""
        if number != _MULTIPROCESSOR_COUNT:
            raise CannotRun(f"a GPU, because the host code asks for the cudaDeviceAttr {number}")
        return self.device.multiprocessors

    def entry_name(self, label: str, parameter_bytes: tuple[int, ...]) -> str:
        """The binary's name for one of the template's entries, if it takes what the host will pass."""
        if not (entry_point := self.job.entry_points.get(label)):
            raise Failure(FailureKind.NAME, f"the binary lacks the entry {label}")
        if entry_point.parameter_bytes != parameter_bytes:
            headline = (
                f"the host passes parameters of {list(parameter_bytes)} bytes to the entry {label}, "
                f"and the kernel takes {list(entry_point.parameter_bytes)}"
            )
            raise Failure(FailureKind.FAULT, headline)
        return entry_point.name

    def run(self, job: Job) -> list[Outputs]:
        """The outputs of each of the job's launches. There are none if it was refused, and may be."""
        self.begin(job)
        memory = JobMemory(self.place)
        memory.add_operands(job.buffers)
        try:
            steps = self._plan(memory)
        except Failure as failure:
            if failure.kind is FailureKind.REFUSED and job.may_be_refused:
                return []
            raise
        results = [self._carry_out(steps, memory)]
        if not job.refills:
            # The kernel must have left its workspace ready for the next launch.
            steps = [
                step
                for step in steps
                if not (isinstance(step, Fill) and memory.is_in_workspace(step.address))
            ]
        for _ in range(job.launches - 1):
            memory.restore_operands()
            results.append(self._carry_out(steps, memory))
        return results

    def run_at(self, job: Job, pointers: Mapping[str, int]) -> None:
        """On the caller's own memory, and so without guards."""
        self.begin(job)
        memory = JobMemory(self.place, pointers)
        self._carry_out(self._plan(memory), memory)

    def _plan(self, memory: JobMemory) -> list[Step]:
        job, recorder = self.job, Recorder(self.job, self, memory)
        call_plan(job.files[".so"], job.symbol, recorder, job.function, job.trace)
        launches = [step for step in recorder.steps if isinstance(step, Launch)]
        # If nothing is to be done, nothing need be launched. The outputs show whether that was so.
        if not (launches or job.may_be_refused):
            raise Failure(FailureKind.VACUOUS, f"{job.author} launched no kernel")
        if empty := [launch for launch in launches if not prod(launch.grid + launch.block)]:
            raise Failure(FailureKind.FAULT, f"{job.author} asks for the empty grid {empty[0].grid}")
        if large := [launch for launch in launches if any(map(gt, launch.grid, LARGEST_GRID))]:
            headline = f"{job.author} asks for the grid {large[0].grid}, where CUDA allows {LARGEST_GRID}"
            raise Failure(FailureKind.FAULT, headline)
        if not job.may_be_refused and job.grid_depth not in (None, depth := launches[0].grid[2]):
            headline = (
                f"CUTLASS's host code launched {depth} of the {job.grid_depth} slices or batches asked for"
            )
            raise Failure(FailureKind.VACUOUS, headline)
        return recorder.steps

    def _carry_out(self, steps: list[Step], memory: JobMemory) -> Outputs:
        for step in steps:
            match step:
                case Fill():
                    self.write(step.address, step.pattern * step.count)
                case Upload():
                    self.write(step.address, step.content)
                case Copy():
                    self.copy(step)
                case Launch():
                    self.launch(step)
        payloads = {buffer: buffer.payload_after(self.read(buffer)) for buffer in memory.buffers}
        return {buffer.name: lines for buffer, lines in payloads.items() if buffer.writable}
