"""Keeps every core busy with compiles and with cases that are built."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from conformance.hunt.workers import Workers
from conformance.runners.outcome import Outcome
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.toolchain.compilation import Batch, Unit
from conformance.toolchain.processes import ProcessGroup

_BYTES_FOR_A_CASE = 1e9


@dataclass
class _Waiting:
    """A case, and the keys of its units whose compile has not ended."""

    case: Case
    lacks: set[str] = field(default_factory=set)


class Pipeline:
    """Each core does one thing at a time: a compile, or a case. Cases go first, so results come early.

    Only the thread that made it may call its methods.
    """

    def __init__(self, environment: Environment, workers: Workers, cores: int, most_workers: int) -> None:
        self._environment, self._workers = environment, workers
        self._cores, self._most_workers, self._memory = cores, most_workers, _free_memory()
        self._processes = ProcessGroup(environment.settings.compile_timeout)
        self._threads = ThreadPoolExecutor(cores)
        self._waiting, self._ready, self._batches = list[_Waiting](), deque[Case](), deque[Batch]()
        self._compiling = dict[Future[list[Batch]], Batch]()
        self._running = dict[Future[Outcome], Case]()
        self.cut_short = list[Case]()
        """The cases that `close` stopped as they ran."""

    @property
    def wants_cases(self) -> bool:
        """A few compiles wait their turn, so that no core waits for a draw."""
        return len(self._batches) <= self._cores // 8 and len(self._ready) < 16 * self._cores

    @property
    def unfinished(self) -> int:
        return len(self._waiting) + len(self._ready) + len(self._running) + len(self.cut_short)

    @property
    def is_idle(self) -> bool:
        return not (self._batches or self._ready or self._compiling or self._running)

    def add(self, lot: Sequence[Case]) -> None:
        units = dict[str, Unit]()
        for case in lot:
            own = {unit.key: unit for unit in self._environment.units(case)}
            self._waiting.append(_Waiting(case, set(own)))
            units |= own
        self._batches += _packed(list(units.values()))

    def advance(self, patience: float) -> Iterator[tuple[Case, Outcome]]:
        """Starts what there is room for, and waits that many seconds for something to end."""
        self._start()
        pending: list[Future[Outcome] | Future[list[Batch]]] = [*self._running, *self._compiling]
        wait(pending, patience, FIRST_COMPLETED)  # type: ignore[misc]
        for compiled in [each for each in self._compiling if each.done()]:
            batch = self._compiling.pop(compiled)
            with suppress(CancelledError):
                self._note_compile(batch, compiled.result())
        for ran in [each for each in self._running if each.done()]:
            case = self._running.pop(ran)
            try:
                yield case, ran.result()
            except CancelledError:
                self.cut_short.append(case)

    def stop_compiling(self) -> None:
        self._batches.clear()
        self._processes.cancel()

    def close(self) -> list[tuple[Case, Outcome]]:
        """Ends every process. Returns what had come in by then, such as a failure that was being shrunk."""
        self.stop_compiling()
        self._workers.close()
        self._threads.shutdown()
        self._cores = 0
        return list(self.advance(0))

    def _start(self) -> None:
        while len(self._running) + len(self._compiling) < self._cores:
            if self._ready and len(self._running) < self._most_workers and self._fits(_BYTES_FOR_A_CASE):
                case = self._ready.popleft()
                self._running[self._threads.submit(self._workers.run, case)] = case
            elif self._batches and self._fits(_bytes_to_compile(self._batches[0])):
                batch, build = self._batches.popleft(), self._environment.builder.build_batch
                self._compiling[self._threads.submit(build, batch, self._processes)] = batch
            else:
                return

    def _fits(self, size: float) -> bool:
        taken = sum(map(_bytes_to_compile, self._compiling.values())) + _BYTES_FOR_A_CASE * len(self._running)
        return not taken or taken + size <= self._memory

    def _note_compile(self, batch: Batch, retries: list[Batch]) -> None:
        """A unit that did not compile has ended too. Its case finds the error, and reports it."""
        self._batches.extendleft(filter(None, reversed(retries)))
        ended = {unit.key for unit in batch} - {unit.key for retry in retries for unit in retry}
        for each in self._waiting:
            each.lacks -= ended
        self._ready += [each.case for each in self._waiting if not each.lacks]
        self._waiting = [each for each in self._waiting if each.lacks]


def _packed(units: Sequence[Unit]) -> list[Batch]:
    """As few batches as hold them. Other lots keep the other cores busy. The shims, which all need, lead."""
    by_recipe = defaultdict[str, list[Batch]](list)
    for unit in sorted(units, key=lambda unit: (unit.compiler.side != "host", -unit.kernel.build_weight)):
        batches, room = by_recipe[unit.recipe], unit.compiler.largest_batch - unit.kernel.build_weight
        batch = next((each for each in batches if sum(u.kernel.build_weight for u in each) <= room), [])
        if not batch:
            batches.append(batch)
        batch.append(unit)
    return [batch for batches in by_recipe.values() for batch in batches]


def _bytes_to_compile(batch: Batch) -> float:
    kernel = batch[0].kernel
    return 1.5e9 if kernel.api == 2 else 4e9 if kernel.arch < 100 else 6e9


def _free_memory() -> float:
    """A container's limit does not show in the host's figures."""
    free = psutil.virtual_memory().available
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            free = min(free, int(Path("/sys/fs/cgroup", limit).read_text()))
    return free
