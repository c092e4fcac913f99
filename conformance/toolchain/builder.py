"""Builds whatever the cache lacks, in batches and on all cores."""

import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from conformance.kernels.entry_points import MAIN
from conformance.kernels.source import FILE_OF_SIDE, facts_tag
from conformance.toolchain.cache import READS, BuildError, Cache, Entry, make_key
from conformance.toolchain.compilation import Batch, Compilation, Killed, Unit, compile_batch
from conformance.toolchain.compilers import SOURCE_FILE
from conformance.toolchain.diagnostics import asked_from, first_error
from conformance.toolchain.processes import ProcessGroup, TookTooLong, TookTooMuchMemory
from conformance.toolchain.readback import EntryPoints, read_facts, read_resources, read_unknown_kernels
from conformance.toolchain.schedule import BuildProgress, Pace, plan_batches, plan_for_early_results
from conformance.toolchain.snapshot import ABSENT
from conformance.verdict import Failure, FailureKind, MachineTrouble

_SECONDS_BETWEEN_REPORTS, _SECONDS_BETWEEN_LOOKS = 15, 2
_TRIES_ON_MOVING_FILES = 3

_Plan = Callable[[list[Unit], int], list[Batch]]


class Builder:
    """Finds each unit's binary in the cache, or builds it.

    A unit ends in one of three ways: with an entry, with a compile error, which is a verdict on its kernel,
    or with trouble of the machine's, which is none. The last two are remembered only for this run.
    """

    def __init__(
        self, cache: Cache, run: str, report: Callable[[str], None], compile_timeout: float = math.inf
    ) -> None:
        """`run` is the same in all workers of one run. `report` takes lines of progress."""
        self._cache = cache
        self._run = run
        self._report = report
        self._compile_timeout = compile_timeout
        self._errors: dict[str, BuildError] = {}
        self._fingerprints: dict[tuple[str, Path], str] = {}
        self._hopeless: dict[str, str] = {}
        """By a compiler's name, why no further batch is worth starting."""
        self.watch: Callable[[BuildProgress], None] | None = None
        """If set, it hears how far a build has come, in place of `report`."""

    def get(self, unit: Unit) -> Entry:
        self.build([unit])
        if found := self._find(unit):
            self._cache.note_use(found[0])
            return found[1]
        error = self._error_of(unit) or BuildError("the kernel cache lost the result", is_the_machines=True)
        if error.is_the_machines:
            raise MachineTrouble(error.text)
        headline, _, excerpt = error.text.partition("\n")
        details = {"code": excerpt, **({"from": error.asked_from} if error.asked_from else {})}
        details["compiler"] = f"{unit.compiler.name} {unit.compiler.version}"
        raise Failure(FailureKind.COMPILE, headline, details)

    def has_ended(self, unit: Unit) -> bool:
        """Whether `get` would answer with no build."""
        return not self._is_missing(unit)

    def build(self, units: Iterable[Unit], in_background: ProcessGroup | None = None) -> None:
        """Of the workers that ask for the same units, one builds on all cores while the others wait.

        A build `in_background` serves the first units first, and cancelling that group ends it.
        """
        processes = in_background or ProcessGroup(self._compile_timeout)
        wanted = {unit.key: unit for unit in units}
        if not any(map(self._is_missing, wanted.values())):
            return
        # A run on another tree asks for the same units, and has no use for our binaries.
        trees = {unit.compiler.tools.headers_digest for unit in wanted.values()}
        lock = self._cache.lock(make_key(*sorted(trees), *sorted(wanted)))
        try:
            self._cache.check_writable()
            lock.acquire(cancel_check=lambda: processes.is_cancelled)
        except Timeout:
            raise CancelledError from None
        except OSError as error:
            self._fail(filter(self._is_missing, wanted.values()), self._cannot_store(error))
            return
        try:
            if missing := list(filter(self._is_missing, wanted.values())):
                self._build_all(missing, processes, plan_for_early_results if in_background else plan_batches)
        finally:
            lock.release()

    def _find(self, unit: Unit) -> tuple[str, Entry] | None:
        for reads in self._cache.reads_of(unit.recipe):
            if (unit.recipe, reads) not in self._fingerprints and (names := self._cache.names_in(reads)):
                fingerprint = unit.compiler.tools.dependencies.fingerprint(names, _rivals(unit, names))
                self._fingerprints[unit.recipe, reads] = fingerprint
            key = make_key(unit.key, self._fingerprints.get((unit.recipe, reads), ""))
            if entry := self._cache.get(key):
                return key, entry
        return None

    def _error_of(self, unit: Unit) -> BuildError | None:
        return self._errors.get(unit.key) or self._cache.get_error(unit.key, self._run)

    def _is_missing(self, unit: Unit) -> bool:
        return not (self._find(unit) or self._error_of(unit))

    def _build_all(self, units: list[Unit], processes: ProcessGroup, plan: _Plan) -> None:
        cores = len(os.sched_getaffinity(0))
        batches, pace = plan(units, cores), Pace(cores)
        self._report(f"building {len(units)} binaries in {len(batches)} batches on {cores} cores")

        def build(batch: Batch) -> list[Batch]:
            pace.begin(batch)
            retries = self.build_batch(batch, processes)
            pace.end(batch)
            return list(filter(None, retries))

        start = last_report = time.monotonic()
        queue, running = deque(batches), dict[Future[list[Batch]], Batch]()
        with ThreadPoolExecutor(cores) as pool:
            try:
                while queue or running:
                    while queue and len(running) < cores:
                        running[pool.submit(build, queue[0])] = queue[0]
                        queue.popleft()
                    unfinished = [*running.values(), *queue]
                    built, now = len(units) - sum(map(len, unfinished)), time.monotonic()
                    if self.watch:
                        self.watch(BuildProgress(built, len(units), pace.seconds_left(unfinished)))
                    elif now - last_report >= _SECONDS_BETWEEN_REPORTS:
                        last_report = now
                        self._report(f"built {built} of {len(units)} in {now - start:.0f} s")
                    for future in wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done:
                        del running[future]
                        # A kernel that does not compile is a result that someone is waiting for.
                        queue.extendleft(future.result())
            except BaseException:
                processes.cancel()
                raise
        if self.watch:
            self.watch(BuildProgress(len(units), len(units), 0))
        self._report(f"built {len(units)} of {len(units)} in {time.monotonic() - start:.0f} s")

    def build_batch(self, batch: Batch, processes: ProcessGroup) -> list[Batch]:
        """Builds units of one recipe in one compile. Returns the smaller batches to try if that fails."""
        # Another run that shares the cache may have got there first.
        batch = list(filter(self._is_missing, batch))
        if not batch:
            return []
        compiler = batch[0].compiler.name
        try:
            if compiler in self._hopeless:
                raise MachineTrouble(self._hopeless[compiler])
            return self._build_or_split(batch, processes)
        except TookTooMuchMemory:
            self._report(f"a batch of {len(batch)} takes too much memory, and is built in halves")
            return _halves(batch)
        except MachineTrouble as trouble:
            if isinstance(trouble, Killed) and len(batch) > 1:
                self._report(f"{trouble}. Its batch of {len(batch)} is built in halves")
                return _halves(batch)
            self._fail(batch, str(trouble))
            return []

    def _build_or_split(self, batch: Batch, processes: ProcessGroup) -> list[Batch]:
        model = batch[0]
        try:
            compilation, rivals = _compile_steadily(model, batch, processes)
        except TookTooLong:
            raise self._stuck(model, processes) from None
        if compilation.exit_code == 0:
            self._store(batch, compilation, rivals)
            return []
        if len(batch) > 1:
            blamed = [unit for unit in batch if unit.file_name in compilation.log]
            if blamed:
                return [[unit for unit in batch if unit not in blamed], *([unit] for unit in blamed)]
            # If the includes alone fail, no smaller batch can do better.
            try:
                compilation, _ = _compile_steadily(model, [], processes)
            except TookTooLong:
                return _halves(batch)
            if compilation.exit_code == 0:
                return _halves(batch)
        for unit in batch:
            # A failure leaves this file behind, with the prelude and this kernel alone.
            alone = FILE_OF_SIDE[unit.compiler.side]
            log = compilation.log.replace(unit.file_name, alone).replace(SOURCE_FILE, alone)
            error = first_error(log, compilation.exit_code)
            self._remember(unit, BuildError(error, asked_from=asked_from(log, unit.kernel.users_folders)))
        return []

    def _stuck(self, model: Unit, processes: ProcessGroup) -> MachineTrouble:
        """One kernel may be the cause. But if the compiler is, each further try costs the whole timeout."""
        name = model.compiler.name
        cause = f"{name} did not end within {processes.most_seconds:g} s, the --compile-timeout"
        try:
            compile_batch(model, [], processes)
        except TookTooLong:
            self._hopeless[name] = cause
        return Killed(cause)

    def _store(self, batch: Batch, compilation: Compilation, rivals: list[str]) -> None:
        model, outputs = batch[0], compilation.outputs
        fingerprint = model.compiler.tools.dependencies.fingerprint(compilation.reads, rivals)
        try:
            files = {suffix: self._cache.add_file(content, suffix) for suffix, content in outputs.items()}
            files[READS] = self._cache.add_reads(model.recipe, compilation.reads)
            self._fingerprints[model.recipe, files[READS]] = fingerprint
            ptx = outputs.get(".ptx", b"").decode(errors="replace")
            in_module = EntryPoints(ptx)
            for unit in batch:
                entry_points = in_module.of(unit.kernel.symbol)
                if unit.kernel.has_one_source:
                    entry_points |= in_module.every()
                facts = read_facts(outputs[unit.compiler.outputs[0]], facts_tag(unit.kernel))
                if MAIN in entry_points:
                    facts |= read_resources(compilation.log, entry_points[MAIN].name)
                if unit.kernel.has_one_source:
                    facts |= read_unknown_kernels(ptx, compilation.log, entry_points.values())
                self._cache.put(make_key(unit.key, fingerprint), Entry(files, facts, entry_points))
        except OSError as error:
            cause = self._hopeless[model.compiler.name] = self._cannot_store(error)
            raise MachineTrouble(cause) from None

    def _cannot_store(self, error: OSError) -> str:
        return f"cannot write to the kernel cache in {self._cache.folder}: {error.strerror}"

    def _fail(self, units: Iterable[Unit], trouble: str) -> None:
        for unit in units:
            self._remember(unit, BuildError(trouble, is_the_machines=True))

    def _remember(self, unit: Unit, error: BuildError) -> None:
        self._errors[unit.key] = error
        # For the other workers. If they cannot read it there, they meet the error themselves.
        with suppress(OSError):
            self._cache.put_error(unit.key, self._run, error)


def _compile_steadily(model: Unit, batch: Batch, processes: ProcessGroup) -> tuple[Compilation, list[str]]:
    """A compile that read each file as the run first saw it, and the rivals of those files."""
    dependencies = model.compiler.tools.dependencies
    snapshot = dependencies.snapshot
    for _ in range(_TRIES_ON_MOVING_FILES):
        start = time.time_ns()
        compilation = compile_batch(model, batch, processes)
        rivals, read = _rivals(model, compilation.reads), list(map(dependencies.path, compilation.reads))
        # A compiler that fails may not say what it read.
        suspects = [*read, *(snapshot.paths if compilation.exit_code else ())]
        touched = snapshot.touched_since(start, [*suspects, *map(dependencies.path, rivals)])
        touched += [
            path for path, digest in zip(read, snapshot.digests(read), strict=True) if digest == ABSENT
        ]
        if edited := next(filter(snapshot.is_edited, suspects), None):
            raise MachineTrouble(f"{edited} changed during the run, which tests the files as it found them")
        if not touched:
            return compilation, rivals
    raise MachineTrouble(f"{touched[0]} kept changing while {model.compiler.name} read it")


def _rivals(unit: Unit, names: list[str]) -> list[str]:
    tools = unit.compiler.tools
    return tools.dependencies.rivals(
        names, [*tools.include_path, *tools.added_include_path, *unit.own_folders]
    )


def _halves(batch: Batch) -> list[Batch]:
    return [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
