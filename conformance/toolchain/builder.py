"""Builds whatever the cache lacks, in batches and on all cores."""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conformance.arch import Target
from conformance.kernels.kernel import Kernel
from conformance.kernels.source import Source, facts_tag, render
from conformance.toolchain.batching import Group, divide
from conformance.toolchain.cache import Cache, Entry, make_key
from conformance.toolchain.compilers import SOURCE_FILE, Compiler
from conformance.toolchain.diagnostics import first_error
from conformance.toolchain.processes import ProcessGroup, TooLarge
from conformance.toolchain.readback import read_facts, read_resources
from conformance.verdict import Failure, FailureKind

_SECONDS_BETWEEN_REPORTS = 15
# Below 4 GB by what a compiler can take between two looks at it.
_MOST_BYTES_FOR_A_BATCH = 3.7e9


@dataclass(frozen=True)
class Unit:
    """One kernel for one compiler: what the cache has an entry for."""

    kernel: Kernel
    compiler: Compiler
    target: Target | None

    @cached_property
    def source(self) -> Source:
        return render(self.kernel, self.compiler.side)

    @cached_property
    def key(self) -> str:
        return make_key(str(self.source), *self.compiler.identity(self.target))

    @property
    def file_name(self) -> str:
        """What diagnostics call this unit's part of a batch."""
        return f"kernel-{self.key[:12]}.cu"


Batch = list[Unit]


def plan_batches(units: Iterable[Unit], cores: int) -> list[Batch]:
    alike: dict[object, Batch] = defaultdict(list)
    for unit in units:
        alike[unit.compiler.name, unit.target, unit.source.prelude, unit.kernel.build_weight].append(unit)
    members = list(alike.values())
    return [members[index][span] for index, span in divide(list(map(_group, members)), cores)]


def _group(units: Batch) -> Group:
    compiler, weight = units[0].compiler, units[0].kernel.build_weight
    seconds = [unit.kernel.build_effort * compiler.seconds_for_each for unit in units]
    return Group(compiler.largest_batch // weight, compiler.seconds_to_start, seconds)


class Builder:
    def __init__(self, cache: Cache, run: str, report: Callable[[str], None]) -> None:
        """`run` is the same in all workers of one run. `report` takes lines of progress."""
        self._cache = cache
        self._run = run
        self._report = report

    def get(self, unit: Unit) -> Entry:
        self.build([unit])
        if entry := self._cache.get(unit.key):
            self._cache.note_use(unit.key)
            return entry
        error = self._cache.get_error(unit.key, self._run) or "the kernel cache lost the result"
        headline, _, excerpt = error.partition("\n")
        details = {"code": excerpt, "compiler": f"{unit.compiler.name} {unit.compiler.version}"}
        raise Failure(FailureKind.COMPILE, headline, details)

    def build(self, units: Iterable[Unit]) -> None:
        """Of the workers that ask for the same units, one builds on all cores while the others wait."""
        wanted = {unit.key: unit for unit in units}
        if not any(map(self._is_missing, wanted.values())):
            return
        with self._cache.lock(make_key(*sorted(wanted))):
            if missing := list(filter(self._is_missing, wanted.values())):
                self._build_all(missing)

    def _is_missing(self, unit: Unit) -> bool:
        return not self._cache.get(unit.key) and self._cache.get_error(unit.key, self._run) is None

    def _build_all(self, units: list[Unit]) -> None:
        cores = len(os.sched_getaffinity(0))
        batches, processes = plan_batches(units, cores), ProcessGroup()
        self._report(f"building {len(units)} binaries in {len(batches)} batches on {cores} cores")
        start = last_report = time.monotonic()
        with ThreadPoolExecutor(cores) as pool:
            try:
                pending = {pool.submit(self._build_batch, batch, processes): batch for batch in batches}
                while pending:
                    for future in wait(pending, _SECONDS_BETWEEN_REPORTS, FIRST_COMPLETED).done:
                        del pending[future]
                        for retry in future.result():
                            pending[pool.submit(self._build_batch, retry, processes)] = retry
                    now = time.monotonic()
                    if not pending or now - last_report >= _SECONDS_BETWEEN_REPORTS:
                        done, last_report = len(units) - sum(map(len, pending.values())), now
                        self._report(f"built {done} of {len(units)} in {now - start:.0f} s")
            finally:
                processes.cancel()

    def _build_batch(self, batch: Batch, processes: ProcessGroup) -> list[Batch]:
        """Returns the smaller batches to try if this one fails."""
        # Another run that shares the cache may have got there first.
        batch = list(filter(self._is_missing, batch))
        if not batch:
            return []
        try:
            exit_code, log, outputs = compile_batch(batch[0], batch, processes)
        except TooLarge:
            self._report(f"a batch of {len(batch)} takes too much memory, and is built in halves")
            return _halves(batch)
        if exit_code == 0:
            self._store(batch, log, outputs)
            return []
        if len(batch) > 1:
            blamed = [unit for unit in batch if unit.file_name in log]
            if blamed:
                return [[unit for unit in batch if unit not in blamed], *([unit] for unit in blamed)]
            # If the includes alone fail, no smaller batch can do better.
            exit_code, log, _ = compile_batch(batch[0], [], processes)
            if exit_code == 0:
                return _halves(batch)
        for unit in batch:
            error = first_error(log.replace(unit.file_name, "kernel.cu"), exit_code)
            self._cache.put_error(unit.key, self._run, error)
        return []

    def _store(self, batch: Batch, log: str, outputs: dict[str, bytes]) -> None:
        files = {suffix: self._cache.add_file(content, suffix) for suffix, content in outputs.items()}
        for unit in batch:
            facts = read_facts(outputs[unit.compiler.outputs[0]], facts_tag(unit.kernel))
            self._cache.put(unit.key, Entry(files, facts | read_resources(log, unit.kernel.symbol)))


def _halves(batch: Batch) -> list[Batch]:
    return [batch[: len(batch) // 2], batch[len(batch) // 2 :]]


def compile_batch(model: Unit, batch: Batch, processes: ProcessGroup) -> tuple[int, str, dict[str, bytes]]:
    """Compile `batch` after the prelude, and with the compiler and target, of `model`."""
    compiler, prelude = model.compiler, model.source.prelude
    # Numbered as in each kernel's source alone, which is the file that a failure leaves behind.
    first_line = prelude.count("\n") + 1
    bodies = (f'#line {first_line} "{unit.file_name}"\n{unit.source.body}' for unit in batch)
    with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
        source = Path(folder) / SOURCE_FILE
        source.write_text(compiler.translation_unit(prelude + "".join(bodies)))
        own_folders = (f"-I{folder}" for folder in model.kernel.include_folders)
        command = [*compiler.command(model.target), *own_folders]
        most_bytes = _MOST_BYTES_FOR_A_BATCH if len(batch) > 1 else None
        exit_code, log = processes.run(command, source.parent, most_bytes)
        produced = compiler.outputs if exit_code == 0 else ()
        return exit_code, log, {suffix: source.with_suffix(suffix).read_bytes() for suffix in produced}
