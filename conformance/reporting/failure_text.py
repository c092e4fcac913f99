"""A failure as a few aligned lines, and the files that it points to."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from conformance.execution.device import Device
from conformance.kernels.source import FILE_OF_SIDE, render
from conformance.reporting import reproducer
from conformance.reporting.junit import LABEL_WIDTH
from conformance.reporting.rerun import rerun_command
from conformance.running.attempts import Evidence
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.running.locating import CODE_BEHIND, ON_THE_CPU, locate
from conformance.testgen.cases import Case
from conformance.toolchain.diagnostics import PLACE
from conformance.verdict import Failure, FailureKind

_PTX = "kernel.ptx"


def explain_failure(
    failure: Failure, run: CaseRun, environment: Environment, node: str
) -> tuple[str, Evidence | None]:
    """Shrinks and locates a failure that `run` raised. Returns its text and its smallest problem."""
    evidence = run.smallest_evidence(failure)
    located = locate(failure, run, environment, evidence)
    return format_failure(failure, run.case, environment, evidence, node, located, run.device), evidence


def format_failure(
    failure: Failure,
    case: Case,
    environment: Environment,
    evidence: Evidence | None,
    node: str,
    located: Mapping[str, str] | None = None,
    ran_on: Device | None = None,
) -> str:
    """`node` is pytest's id of the case, from the working folder. `located` has what `locate` found."""
    details, located = {}, located or {}
    for label, text in failure.details.items():
        details[label] = text
        if (behind := CODE_BEHIND.get(label, "")) in located:
            details[behind] = located[behind]
    if evidence and evidence.trial.description != details.get("problem"):
        details["smallest"] = f"{evidence.trial.description}\n{evidence.failure.headline}"
    details |= located
    if ON_THE_CPU in located and "instruction" in located:
        # The hint says how to find the instruction, and the CPU has found it.
        details.pop("hint", None)
    folder = Path(os.path.relpath(environment.settings.reports / "failures" / case.name))
    written = _write_files(case, environment, evidence, folder, "instruction" in details)
    if failure.kind is FailureKind.COMPILE:
        details = _file_of_the_error(failure.headline, folder, environment) | details
    details |= written
    details["rerun"] = rerun_command(case, environment, node, ran_on)
    lines = [str(failure)]
    for label, text in details.items():
        for number, line in enumerate(text.splitlines()):
            lines.append(f"{'' if number else label:<{LABEL_WIDTH}}{line}")
    return "\n".join(lines)


def _file_of_the_error(headline: str, folder: Path, environment: Environment) -> dict[str, str]:
    """A headline is the same on every machine, so it has only the end of a path that is not the user's."""
    if not (place := PLACE.match(headline)) or Path(place[1]).is_absolute():
        return {}
    tools = environment.tools
    options = (folder / place[1], tools.cutlass.include / place[1], Path(tools.dependencies.path(place[1])))
    found = next((each for each in options if each.is_file()), None)
    return {"file": f"{os.path.normpath(found)}:{place[2] or place[3]}"} if found else {}


def _write_files(
    case: Case, environment: Environment, evidence: Evidence | None, folder: Path, has_ptx_lines: bool
) -> dict[str, str]:
    details = {"source": str(folder / FILE_OF_SIDE["host" if case.kernel.has_one_source else "device"])}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for of_an_earlier_failure in (reproducer.PROGRAM, reproducer.ARRAYS, _PTX):
            (folder / of_an_earlier_failure).unlink(missing_ok=True)
        for side, file in FILE_OF_SIDE.items():
            (folder / file).write_text(str(render(case.kernel, side)))
        if has_ptx_lines:
            # The CPU executor gives places as lines of this file.
            binary = environment.builder.get(environment.binary_of(case))
            details["ptx"] = str(shutil.copyfile(binary.files[".ptx"], folder / _PTX))
        if evidence:
            reproducer.write_arrays(evidence, folder)
            # Its command should work from any folder, but nvcc lets a shell expand the paths that it gets.
            place = folder if {"$", "`"} & set(str(folder.resolve())) else folder.resolve()
            details["reproducer"] = reproducer.write_program(evidence, case, environment, place)
    except OSError as error:
        # The finding matters more than its attachment.
        return {"source": f"not written to {folder}: {error.strerror}"}
    return details
