"""Cold builds, which need no GPU."""

import os
import resource
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from elftools.elf.elffile import ELFFile

from benchmarks import baseline
from benchmarks.costs import Cost, measure, measure_run
from conformance.kernels.entry_points import MAIN
from conformance.kernels.kernel import Kernel
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.toolchain.compilation import Batch, compile_batch
from conformance.toolchain.processes import ProcessGroup

_WINDOWS, _WINDOW = 6, 8


def against_baseline(folder: Path, kernels: Sequence[Kernel]) -> Iterator[str]:
    ours = measure_run(folder, kernels, "--run-on=none")
    yield f"{2 * len(kernels)} cases: {ours}; {_memory(ours)}"
    theirs = measure(folder, "benchmarks.baseline", *(kernel.name for kernel in kernels))
    yield (
        f"baseline: {theirs}; {_memory(theirs)}. That is {theirs.seconds / ours.seconds:.1f} times the time, "
        f"and {theirs.cpu_seconds / ours.cpu_seconds:.1f} times the CPU seconds"
    )
    batched = _environment(folder)
    cases = [Case(kernel, compiler) for kernel in kernels for compiler in kernel.compilers]
    differing = [
        case.name
        for case in cases
        if machine_code(batched, case) != machine_code(baseline.alone(folder, case), case)
    ]
    yield f"machine code in a batch and alone: the same in {len(cases) - len(differing)} of {len(cases)}"
    yield from (f"  differs: {name}" for name in differing)


def machine_code(environment: Environment, case: Case) -> bytes:
    """The instructions of the case's main kernel."""
    built = environment.builder.get(environment.units(case)[0])
    with built.files[".cubin"].open("rb") as file:
        return bytes(ELFFile(file).get_section_by_name(f".text.{built.entry_points[MAIN].name}").data())


def against_floor(folder: Path, kernels: Sequence[Kernel]) -> Iterator[str]:
    (folder / "tenth").mkdir()
    tenth = measure_run(folder / "tenth", kernels[::10], "--run-on=none")
    yield f"{len(kernels[::10])} kernels: {tenth}; {_memory(tenth)}"
    whole = measure_run(folder, kernels, "--run-on=none")
    yield f"{len(kernels)} kernels: {whole}; {_memory(whole)}"
    floor = len(kernels) * _further_cost(_environment(folder), kernels)
    yield f"floor: {floor:.0f} CPU s. The sweep takes {whole.cpu_seconds / floor:.2f} times that"


def _further_cost(environment: Environment, kernels: Sequence[Kernel]) -> float:
    """The CPU seconds that one more kernel adds to nvcc's, NVRTC's and the shim's compile."""
    units = [
        dict.fromkeys(unit for name in kernel.compilers for unit in environment.units(Case(kernel, name)))
        for kernel in kernels
    ]
    starts = [(len(kernels) - _WINDOW) * index // (_WINDOWS - 1) for index in range(_WINDOWS)]
    batches = [
        list(column[start : start + _WINDOW]) for column in zip(*units, strict=True) for start in starts
    ]
    added = _cpu_seconds(batches) - _cpu_seconds([batch[:1] for batch in batches])
    return added / (_WINDOWS * (_WINDOW - 1))


def _cpu_seconds(batches: Sequence[Batch]) -> float:
    """On all cores, as in a run: a core is slower while its neighbour works."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for compilation in pool.map(lambda batch: compile_batch(batch[0], batch, ProcessGroup()), batches):
            if compilation.exit_code:
                raise SystemExit(compilation.log)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _environment(folder: Path) -> Environment:
    return Environment(Settings(run_on="none", kernel_cache=folder / "cache"), "benchmarks")


def _memory(cost: Cost) -> str:
    return f"controller {cost.own_bytes / 1e6:.0f} MB, largest job {cost.largest_bytes / 1e9:.1f} GB"
