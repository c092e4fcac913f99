"""Builds cases with instruments, runs them on the CPU, and gathers the lines that each one reached."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.execution import traces
from conformance.execution.ptx.syntax.locations import Locations
from conformance.reach.outline import Statement
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.running.forks import in_forks
from conformance.testgen.cases import Case
from conformance.toolchain.cache import READS, make_key
from conformance.toolchain.compilation import Unit
from conformance.toolchain.cross_references import ANY_KERNEL, REREAD
from conformance.toolchain.instruments import GCOV_NOTES, USES, tracing
from conformance.toolchain.source_files import is_of_cutlass, source_name
from conformance.toolchain.toolkit import HostCompiler
from conformance.verdict import CannotRun, Failure, KnownFailure, MachineTrouble, NotOffered

_source_name = cache(source_name)


class Lines(dict[str, set[int]]):
    """Line numbers by header, as `source_name` calls it."""

    def add(self, other: "Lines") -> None:
        for header, numbers in other.items():
            self.setdefault(header, set()).update(numbers)

    def meets(self, header: str, numbers: Iterable[int]) -> bool:
        return not self.get(header, set()).isdisjoint(numbers)


@dataclass
class Reach:
    """What one case, or several together, did with CUTLASS's headers and with a user's own."""

    included: set[str] = field(default_factory=set)
    used: Lines = field(default_factory=Lines)
    """Instantiated, or named by what was. That covers lines which leave no code."""
    reread: Lines = field(default_factory=Lines)
    """Those of `used` that show which side of an `if constexpr` was taken."""
    compiled: Lines = field(default_factory=Lines)
    """Those that left instructions, in a kernel or in the host code."""
    executed: Lines = field(default_factory=Lines)

    def add(self, other: "Reach") -> None:
        self.included |= other.included
        self.used.add(other.used)
        self.reread.add(other.reread)
        self.compiled.add(other.compiled)
        self.executed.add(other.executed)

    def is_instantiated(self, header: str, scope: Statement) -> bool:
        """For a class or a function. Its head does not show it, being read also when a rival is chosen."""
        return self.used.meets(header, scope.body_lines if scope.body else scope.own_lines)


@dataclass
class Trace:
    """One traced case."""

    own: Reach = field(default_factory=Reach)
    of_its_batch: Reach = field(default_factory=Reach)
    """What is known only of all the kernels that were built with it. They are of the same selection."""
    cut_short: str = ""
    """Why it did not run all its problems. Empty for a pass."""
    is_at_fault: bool = False
    """Whether that was a failure or trouble, and so not to be expected."""


def trace(cases: Sequence[Case], environment: Environment) -> Iterator[tuple[Case, Trace]]:
    """Yields the cases as they finish. With `--run-on none` they are only built."""
    gcov = _find_gcov(environment.tools.host_compiler)
    traced = environment.on_the_cpu(tracing(make_key(*sorted(case.name for case in cases))))
    traced.build_ahead(cases)
    # The slowest first, so that all cores end together.
    by_cost = sorted(cases, key=lambda case: -case.kernel.arch)
    yield from in_forks(lambda case: _Tracer(case, traced, gcov).trace(), by_cost)


def _find_gcov(compiler: HostCompiler) -> str:
    """Each version of gcov reads only its own compiler's files."""
    name = compiler.path.name.replace("g++", "gcov") if "g++" in compiler.path.name else "gcov"
    found = shutil.which(name, path=f"{compiler.path.parent}{os.pathsep}{os.environ.get('PATH', '')}")
    if not found:
        raise UsageError(f"tracing host code needs {name}, which comes with GCC and was not found.")
    return found


class _Tracer:
    def __init__(self, case: Case, environment: Environment, gcov: str) -> None:
        self._case, self._environment, self._gcov, self._trace = case, environment, gcov, Trace()

    def trace(self) -> Trace:
        case, environment = self._case, self._environment
        with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
            environment.trace = Path(folder)
            self._run()
            # A build that failed has said so in the run.
            with suppress(Failure, MachineTrouble):
                if not environment.obstacle(case):
                    for unit in {environment.binary_of(case), environment.units(case)[1]}:
                        self._read(unit, Path(folder))
        self._trace.own.compiled.add(self._trace.own.executed)
        return self._trace

    def _run(self) -> None:
        try:
            CaseRun(self._case, self._environment).run()
        except (Failure, MachineTrouble) as cause:
            self._trace.cut_short, self._trace.is_at_fault = str(cause), True
        except CannotRun as need:
            self._trace.cut_short = f"compiled, not run: needs {need}"
        except NotOffered as cause:
            self._trace.cut_short = f"not built: {cause}"
        except KnownFailure:
            self._trace.cut_short = "failed as a known issue"

    def _read(self, unit: Unit, folder: Path) -> None:
        entry, own, shared = self._environment.builder.get(unit), self._trace.own, self._trace.of_its_batch
        files = entry.files
        own.included.update(filter(self._counts, map(_source_name, _read_json(files[READS]))))
        uses = _read_json(files[USES])
        is_alone = uses.keys() <= {unit.file_name, ANY_KERNEL, REREAD}
        parts = {
            unit.file_name: own.used,
            ANY_KERNEL: (own if is_alone else shared).used,
            REREAD: shared.reread,
        }
        for part, lines in parts.items():
            lines.add(self._lines(uses.get(part, {}).items()))
        if ".ptx" in files and unit.compiler.name == self._case.compiler:
            locations = _locations(files[".ptx"])
            instructions = locations.instructions_of(each.name for each in entry.entry_points.values())
            for lines, ptx_lines in ((own.compiled, instructions), (own.executed, traces.ptx_lines(folder))):
                lines.add(self._lines((file, [number]) for file, number in locations.behind(ptx_lines)))
        if GCOV_NOTES in files:
            counts = traces.gcov_counts(folder, files.get(".so") or files[".native"])
            host = self._gcov_lines(files[GCOV_NOTES], counts, folder)
            shared.compiled.add(self._lines(host.items()))
            own.executed.add(self._lines((file, filter(ran.get, ran)) for file, ran in host.items()))

    def _gcov_lines(self, notes: Path, counts: Path | None, folder: Path) -> dict[str, dict[int, bool]]:
        """By file and line, whether it ran."""
        stem = folder / notes.stem
        for file in filter(None, (notes, counts)):
            stem.with_suffix(file.suffix).symlink_to(file)
        command = [self._gcov, "--json-format", "--stdout", str(stem.with_suffix(GCOV_NOTES))]
        finished = subprocess.run(command, capture_output=True, cwd=folder, check=False)
        if finished.returncode:
            raise UsageError(
                f"{self._gcov} does not work: {finished.stderr.decode(errors='replace').strip()}"
            )
        lines = dict[str, dict[int, bool]]()
        for source in json.loads(finished.stdout)["files"]:
            ran = lines.setdefault(source["file"], {})
            for line in source["lines"]:
                ran[line["line_number"]] = ran.get(line["line_number"]) or line["count"] > 0
        return lines

    def _lines(self, by_spelling: Iterable[tuple[str, Iterable[int]]]) -> Lines:
        lines = Lines()
        for spelling, numbers in by_spelling:
            if self._counts(name := _source_name(spelling)):
                lines.setdefault(name, set()).update(numbers)
        return lines

    def _counts(self, name: str) -> bool:
        return is_of_cutlass(name) or name.startswith(self._case.kernel.users_folders)


@lru_cache(maxsize=4)
def _read_json(file: Path) -> Any:
    return json.loads(file.read_bytes())


@lru_cache(maxsize=2)
def _locations(ptx: Path) -> Locations:
    return Locations(ptx.read_text())
