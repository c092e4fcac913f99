"""Runs the cases that reach a mechanical fault, and keeps a score that no author chose."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from conformance.changes.edits import Edit, Line
from conformance.changes.picking import Picker
from conformance.changes.quick_check import planned_rounds
from conformance.faults.campaign import Outcome
from conformance.faults.mutations import Mutation
from conformance.reach.atlas import shipped_atlas
from conformance.reporting.summary import count_of_cases
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.running.forks import in_forks
from conformance.testgen.cases import Case
from conformance.toolchain.compilation import Batch, compile_batch
from conformance.toolchain.processes import ProcessGroup
from conformance.verdict import CannotRun, Failure, FailureKind, KnownFailure, MachineTrouble, NotOffered

_NO_VERDICT = (CannotRun, KnownFailure, MachineTrouble, NotOffered)
_MODULE_ID = re.compile(rb"[0-9a-f]{8}_8_batch_cu_[0-9a-f]{8}")


@dataclass(frozen=True)
class Result:
    """What became of one mutation."""

    mutation: Mutation
    outcome: Outcome
    detail: str

    def __str__(self) -> str:
        return f"{self.outcome:<24}{self.mutation}\n{'':<24}{self.detail}"


def run_mutations(
    mutations: Sequence[Mutation], cases: Sequence[Case], environment: Environment, quota: int
) -> Iterator[Result]:
    """Yields them as they finish. Each gets the cases that `--changed-from` would plan, up to `quota`."""
    device = environment.device
    assert device
    most = 1 if device.is_gpu and not device.is_shared_gpu else None

    def attempt(mutation: Mutation) -> Result:
        with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
            mutation.plant(environment.tools.cutlass.include, Path(folder, "include"))
            # Nobody will want these binaries again.
            faulty = environment.variant(
                is_quiet=True, cutlass=Path(folder), kernel_cache=Path(folder, "cache")
            )
            with closing(faulty), closing(environment.variant(is_quiet=True)) as clean:
                try:
                    return Result(mutation, *_judge(mutation, cases, clean, faulty, quota))
                except MachineTrouble as trouble:
                    return Result(mutation, Outcome.NOT_RUN, f"trouble with the machine: {trouble}")

    # The slowest first, so that all cores end together.
    picker, include = Picker(cases, environment, shipped_atlas()), environment.tools.cutlass.include
    by_cost = sorted(mutations, key=lambda each: -picker.least_seconds(Line(include, each.header, each.line)))
    return (result for _, result in in_forks(attempt, by_cost, most))


def _judge(
    mutation: Mutation, cases: Sequence[Case], clean: Environment, faulty: Environment, quota: int
) -> tuple[Outcome, str]:
    edit = Edit.of(clean.tools.cutlass.include, faulty.tools.cutlass.include, [mutation.header])
    passed, last_obstacle = list[Case](), "no selected case reaches it"
    for picks in planned_rounds(edit, Picker(cases, clean, shipped_atlas()), quota):
        faulty.build_ahead(picks)
        for case in picks:
            try:
                CaseRun(case, faulty).run()
            except Failure as failure:
                return _after_a_failure(case, failure, clean)
            except _NO_VERDICT as cause:
                last_obstacle = f"{case.name}: {cause}"
            else:
                passed.append(case)
    if not passed:
        return Outcome.NOT_RUN, last_obstacle
    if _has_the_same_code(passed, clean, faulty):
        return Outcome.SAME_CODE, f"in {count_of_cases(len(passed))}"
    line = edit.hunks[0].old[0]
    reaching = shipped_atlas().executing(line.header, line.statements).bit_count()
    return (
        Outcome.MISSED,
        f"by {len(passed)} of the {count_of_cases(reaching)} that reach it, first {passed[0].name}",
    )


def _after_a_failure(case: Case, failure: Failure, clean: Environment) -> tuple[Outcome, str]:
    """It is a catch only if the case passes on the clean headers."""
    if failure.kind is FailureKind.COMPILE:
        return Outcome.DOES_NOT_COMPILE, failure.headline
    try:
        clean.build_ahead([case])
        CaseRun(case, clean).run()
    except Failure as own:
        return Outcome.FAILS_CLEAN, f"{case.name}: {own}"
    except _NO_VERDICT as cause:
        return Outcome.NOT_RUN, f"{case.name} has no verdict on the clean headers: {cause}"
    purpose = failure.details.get("purpose")
    return Outcome.CAUGHT, f"{failure.kind}{f' in {purpose!r}' if purpose else ''} of {case.name}"


def _has_the_same_code(cases: Sequence[Case], clean: Environment, faulty: Environment) -> bool:
    """Builds each batch again from the clean headers, and compares the cubins and then the shims."""
    batches = defaultdict[Path, Batch](list)
    for side in range(2):
        for case in cases:
            unit = faulty.units(case)[side]
            batches[faulty.builder.get(unit).files[unit.compiler.outputs[0]]].append(clean.units(case)[side])
    processes = ProcessGroup(clean.settings.compile_timeout)
    return all(
        _without_module_id(compile_batch(batch[0], batch, processes).outputs.get(file.suffix, b""))
        == _without_module_id(file.read_bytes())
        for file, batch in batches.items()
    )


def _without_module_id(binary: bytes) -> bytes:
    """nvcc makes the names of internal symbols from the source's path, which is another in each build."""
    return _MODULE_ID.sub(b"", binary)
