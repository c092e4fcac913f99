"""Runs launch plans by interpreting the PTX that the compiler produced."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from math import prod
from pathlib import Path

import numpy as np

from conformance.buffers import Buffer, Bytes
from conformance.execution.device import CPU
from conformance.execution.executor import Executor
from conformance.execution.plan import Copy, Job, Launch, TensorMap
from conformance.execution.ptx.attributes import MOST_THREADS_PER_BLOCK, attributes_of
from conformance.execution.ptx.interpreter.program import Program, load
from conformance.execution.ptx.interpreter.scheduler import Scheduler
from conformance.execution.ptx.state import tensor_map as descriptors
from conformance.execution.ptx.state.machine import Machine
from conformance.execution.ptx.state.memory import GlobalMemory
from conformance.execution.ptx.syntax.parser import parse_entry
from conformance.execution.ptx.types import Violation
from conformance.execution.traces import note_ptx_lines
from conformance.verdict import Failure, FailureKind, TooLargeForTheCpu

# Far more than any operand spans, so that a stray address is nearest to the buffer that it was meant for.
_ADDRESSES_PER_BUFFER = 1 << 44
_LARGEST_REGISTER_FILE = _MOST_LOCAL_MEMORY = 1 << 30
_MOST_BLOCKS_PER_CLUSTER = 16


class CpuExecutor(Executor):
    """Carries out a plan with no GPU, by interpreting the PTX of each launch.

    `program.load` decodes an entry once. For each launch a `Machine` holds the state of all threads, and a
    `Scheduler` runs them. Every access is checked, so it also finds reads of padding and races in shared
    and tensor memory, which a GPU often hides.
    """

    device = CPU

    def __init__(self, multiprocessors: int | None = None) -> None:
        if multiprocessors:
            self.device = replace(CPU, multiprocessors=multiprocessors)
        self._pointers: dict[Buffer, int] = {}
        self._memory: GlobalMemory | None = None

    def begin(self, job: Job) -> None:
        super().begin(job)
        self._pointers, self._memory = {}, None
        self._launched = set[str]()
        self._variable_addresses = set[int]()

    def place(self, buffer: Buffer) -> int:
        if buffer in self._pointers:
            self.memory.restore(buffer)
        else:
            assert self._memory is None, "every buffer is placed before the first launch"
            self._pointers[buffer] = buffer.pointer_below((len(self._pointers) + 1) * _ADDRESSES_PER_BUFFER)
        return self._pointers[buffer]

    @property
    def memory(self) -> GlobalMemory:
        self._memory = self._memory or GlobalMemory(self._pointers)
        return self._memory

    def read(self, buffer: Buffer) -> Bytes:
        return self.memory.windows(buffer)

    def occupancy(self, entry: str, threads: int, shared_bytes: int) -> int:
        # More than one, so that stream-K weighs its choices as it does on a GPU.
        return 2

    def attribute(self, number: int) -> int:
        answers = attributes_of(_capability(self.job.files[".ptx"]))
        return answers[number] if number in answers else super().attribute(number)

    def encode(self, tensor_map: TensorMap) -> bytes:
        if rule := descriptors.broken_rule(tensor_map):
            headline = (
                f"CUTLASS's host code asks for a TMA descriptor that the driver rejects: it needs {rule}"
            )
            raise Failure(FailureKind.FAULT, headline, {"descriptor": str(tensor_map)})
        return descriptors.encode(tensor_map)

    def write(self, address: int, content: bytes) -> None:
        addresses = address + np.arange(len(content))
        with _blaming_the_host_code():
            self.memory.store(addresses, np.frombuffer(content, np.uint8)[:, None], addresses)

    def copy(self, copy: Copy) -> None:
        sources = copy.source + np.arange(copy.size)
        with _blaming_the_host_code():
            content = self.memory.load(sources, 1, sources)
        self.write(copy.address, content.tobytes())

    def launch(self, launch: Launch) -> None:
        program = _program(self.job.files[".ptx"], launch.entry)
        _require_launchable(launch)
        threads = prod(launch.grid + launch.block)
        if threads * program.register_bytes > _LARGEST_REGISTER_FILE:
            raise TooLargeForTheCpu(
                f"a GPU, because the registers of {threads:,} threads exceed the CPU executor's 1 GiB"
            )
        if threads * program.symbols.static_bytes["local"] > _MOST_LOCAL_MEMORY:
            raise TooLargeForTheCpu(
                f"a GPU, because the local memory of {threads:,} threads exceeds the CPU executor's 1 GiB"
            )
        self._add_variables(program)
        is_repeat = launch.entry in self._launched
        self._launched.add(launch.entry)
        machine = Machine(
            program.symbols, launch, self.memory, is_repeat, program.cancels, self.device.multiprocessors
        )
        scheduler = Scheduler(program, machine, self.job.timeout)
        try:
            scheduler.run()
        finally:
            if self.job.trace:
                runs = map(program.runs.__getitem__, scheduler.entered)
                note_ptx_lines(self.job.trace, (line for run in runs for line in run.ptx_lines))

    def _add_variables(self, program: Program) -> None:
        """Each gets its initial value once in a job, and all launches and entries share it."""
        if new := {each: at for each, at in program.variables.items() if at not in self._variable_addresses}:
            self._variable_addresses.update(new.values())
            self._memory = self._memory.with_more(new) if self._memory else GlobalMemory(self._pointers | new)


def _require_launchable(launch: Launch) -> None:
    threads, blocks = prod(launch.block), prod(launch.cluster)
    if threads > MOST_THREADS_PER_BLOCK:
        cause = f"a block of {threads:,} threads, where CUDA allows {MOST_THREADS_PER_BLOCK:,}"
    elif blocks > _MOST_BLOCKS_PER_CLUSTER:
        cause = f"a cluster of {blocks} blocks, where CUDA allows {_MOST_BLOCKS_PER_CLUSTER}"
    elif np.remainder(launch.grid, launch.cluster).any():
        cause = f"the grid {launch.grid}, which clusters of {launch.cluster} do not divide"
    else:
        return
    raise Failure(FailureKind.FAULT, f"the host code launches {cause}")


@contextmanager
def _blaming_the_host_code() -> Iterator[None]:
    try:
        yield
    except Violation as violation:
        raise Failure(
            violation.kind, f"a memset or a copy by the host code makes {violation.headline}"
        ) from None


@lru_cache(maxsize=4)
def _program(file: Path, entry: str) -> Program:
    return load(parse_entry(file.read_text(), entry))


@lru_cache(maxsize=4)
def _capability(file: Path) -> int:
    target = re.search(r"^\.target\s+sm_(\d+)", file.read_text(), re.MULTILINE)
    assert target, "every PTX module names its target"
    return int(target[1])
