"""Traces a failure to lines of C++, by running its problem on the CPU with line information."""

from collections.abc import Iterator
from contextlib import closing

from conformance.execution.ptx.syntax.instruction import PLACE_IN_PTX
from conformance.execution.ptx.syntax.locations import Chain, Locations
from conformance.kernels.source import render
from conformance.running.attempts import Evidence
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.testgen.problem import Problem
from conformance.toolchain.instruments import PLAIN, WITH_LINES, Kit
from conformance.toolchain.source_files import GENERATED, source_name, source_path
from conformance.verdict import CannotRun, Failure, FailureKind, KnownFailure, MachineTrouble, NotOffered

ON_THE_CPU = "on the CPU"
CODE_BEHIND = {"at": "code", "against": "other code"}
"""For each detail that has a place in the PTX, the detail that gives its source."""

_OF_A_RUN = {
    FailureKind.MISMATCH,
    FailureKind.OUT_OF_BOUNDS,
    FailureKind.RACE,
    FailureKind.FAULT,
    FailureKind.TIMEOUT,
}
_LONGEST_LINE = 100
# The count of multiprocessors decides which tiles each block of a persistent or stream-K kernel takes.
_UNSEEN_BY_THE_CPU = (
    "Suspect what the CPU does not have: ptxas, weak ordering between blocks,\n"
    "the tensor cores' own rounding, or a grid that is sized for this GPU's multiprocessors"
)


def locate(
    failure: Failure, run: CaseRun, environment: Environment, smallest: Evidence | None
) -> dict[str, str]:
    """Further details for a failure that `run` raised. They never change the verdict.

    The binary under test has no line information, so a twin is built with it. The CPU finds the instruction,
    also for a failure on a GPU, and the twin's PTX says where that comes from.
    """
    was_on_gpu = run.device is not None and run.device.is_gpu and failure.kind in _OF_A_RUN
    if not (was_on_gpu or "at" in failure.details) or not environment.settings.locate:
        return {}
    label = ON_THE_CPU if was_on_gpu else CODE_BEHIND["at"]
    if environment.failures_located >= environment.settings.locate:
        return {label: f"not sought, since --locate is {environment.settings.locate}. The rerun seeks it"}
    environment.failures_located += 1
    # On the CPU it is the problem that the failure speaks of, so that the instruction is the same.
    evidence = smallest if was_on_gpu else run.first_evidence(failure)
    problem = evidence.problem if evidence else None
    try:
        if was_on_gpu:
            return _after_a_gpu(failure, run.case, environment, problem)
        return _with_lines(failure, run.case, environment, problem)
    except CannotRun as need:
        return {label: f"not found: that problem needs {need}"}
    except (MachineTrouble, NotOffered, KnownFailure) as cause:
        return {label: f"not found: {cause}"}


def _after_a_gpu(
    failure: Failure, case: Case, environment: Environment, problem: Problem | None
) -> dict[str, str]:
    again, _ = _on_the_cpu(case, environment, problem, PLAIN)
    if not again:
        what = "that problem" if problem else "the case"
        return {ON_THE_CPU: f"{what} passes. {_UNSEEN_BY_THE_CPU}"}
    if "did not end within" in again.headline and failure.kind is not FailureKind.TIMEOUT:
        return {ON_THE_CPU: "not found: that problem takes the CPU too long"}
    found = {ON_THE_CPU: str(again)}
    if "at" in again.details:
        code = _with_lines(again, case, environment, problem)
        found["instruction"] = f"{again.details['instruction']}\nin {again.details['in']}"
        found[CODE_BEHIND["at"]] = code.pop(CODE_BEHIND["at"])
        found |= {label: again.details[label] for label in ("against", "waiting") if label in again.details}
        found |= code
    return found


def _with_lines(
    failure: Failure, case: Case, environment: Environment, problem: Problem | None
) -> dict[str, str]:
    again, ptx = _on_the_cpu(case, environment, problem, WITH_LINES)
    if not (again and again.kind is failure.kind and "at" in again.details):
        return {CODE_BEHIND["at"]: f"not found: with line information, the result is {again or 'a pass'}"}
    locations, code = Locations(ptx), {}
    for label, behind in CODE_BEHIND.items():
        if place := PLACE_IN_PTX.search(again.details.get(label, "")):
            lines = _quote(locations.chain(int(place[1])), case, environment)
            code[behind] = "\n".join(lines) or "not found: the compiler gives that instruction no line"
    return code


def _on_the_cpu(
    case: Case, environment: Environment, problem: Problem | None, kit: Kit
) -> tuple[Failure | None, str]:
    """How the problem fails there, and the PTX that ran. With no problem, the whole case runs."""
    with closing(environment.on_the_cpu(kit, is_quiet=True)) as twin:
        run = CaseRun(case, twin)
        try:
            run.run_alone(problem) if problem else run.run()
        except Failure as failure:
            has_ptx = "at" in failure.details
            return failure, twin.builder.get(twin.binary_of(case)).files[
                ".ptx"
            ].read_text() if has_ptx else ""
    return None, ""


def _quote(chain: Chain, case: Case, environment: Environment) -> Iterator[str]:
    for depth, (file, number) in enumerate(chain):
        if (name := source_name(file)) == GENERATED:
            text = str(render(case.kernel, "host" if case.kernel.has_one_source else "device"))
        else:
            path = source_path(name, environment.tools)
            text = path.read_text(errors="replace") if path.is_file() else ""
        line = "".join(text.split("\n")[number - 1 : number]).strip()
        shown = line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 4]} ..."
        yield f"{'from ' * bool(depth)}{name}:{number}:  {shown}".rstrip()
