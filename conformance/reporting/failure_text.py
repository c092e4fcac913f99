"""A failure as a few aligned lines, and the files that it points to."""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from conformance.kernels.source import FILE_OF_SIDE, render
from conformance.reporting import reproducer
from conformance.running.attempts import Evidence
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.running.locating import CODE_BEHIND, ON_THE_CPU, locate
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.testgen.registry import family_of
from conformance.toolchain.diagnostics import PLACE
from conformance.verdict import Failure, FailureKind

_LABEL_WIDTH = 12
_PTX = "kernel.ptx"


def explain_failure(
    failure: Failure, run: CaseRun, environment: Environment, node: str
) -> tuple[str, Evidence | None]:
    """Shrinks and locates a failure that `run` raised. Returns its text and its smallest problem."""
    evidence = run.smallest_evidence(failure)
    located = locate(failure, run, environment, evidence)
    return format_failure(failure, run.case, environment, evidence, node, located), evidence


def format_failure(
    failure: Failure,
    case: Case,
    environment: Environment,
    evidence: Evidence | None,
    node: str,
    located: Mapping[str, str] | None = None,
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
        # A GPU's advice is to ask the CPU.
        details.pop("hint", None)
    folder = Path(os.path.relpath(environment.settings.reports / "failures" / case.name))
    written = _write_files(case, environment, evidence, folder, "instruction" in details)
    if failure.kind is FailureKind.COMPILE:
        details = _file_of_the_error(failure.headline, folder, environment) | details
    details |= written
    details["rerun"] = _rerun(case, environment.settings, node)
    lines = [str(failure)]
    for label, text in details.items():
        for number, line in enumerate(text.splitlines()):
            lines.append(f"{'' if number else label:<{_LABEL_WIDTH}}{line}")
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
            details["reproducer"] = reproducer.write_program(evidence, case, environment, folder)
    except OSError as error:
        # The finding matters more than its attachment.
        return {"source": f"not written to {folder}: {error.strerror}"}
    return details


def _rerun(case: Case, settings: Settings, node: str) -> str:
    needs_its_suite = not family_of(case.kernel).is_determined_by_name
    words = (
        ["pytest", "-p", "conformance.plugin", node] if needs_its_suite else ["conformance", "run", case.name]
    )
    words += ["--data-seed", str(settings.data_seed)]
    if settings.random_problems:
        words += ["--random-problems", str(settings.random_problems)]
    for name in ("run_on", "target", "cutlass", "cuda_home", "kernel_timeout", "sanitize", "problems"):
        if (value := getattr(settings, name)) != getattr(Settings, name):
            words.append(f"--{name.replace('_', '-')}={value}")
    return shlex.join([*words, *(f"--known-issues={file}" for file in settings.known_issues)])
