"""A failure as a few aligned lines, and the files that it points to."""

import os
import shlex
import shutil
from pathlib import Path

from conformance.kernels.source import render
from conformance.reporting import reproducer
from conformance.running.attempts import Evidence
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.testgen.registry import family_of
from conformance.verdict import Failure

_LABEL_WIDTH = 12
_PTX = "kernel.ptx"


def format_failure(
    failure: Failure, case: Case, environment: Environment, evidence: Evidence | None, node: str
) -> str:
    """`node` is pytest's id of the case, from the working folder."""
    details = dict(failure.details)
    if evidence and evidence.trial.description != details.get("problem"):
        details["smallest"] = f"{evidence.trial.description}\n{evidence.failure.headline}"
    details |= _write_files(failure, case, environment, evidence)
    details["rerun"] = _rerun(case, environment.settings, node)
    lines = [str(failure)]
    for label, text in details.items():
        for number, line in enumerate(text.splitlines()):
            lines.append(f"{'' if number else label:<{_LABEL_WIDTH}}{line}")
    return "\n".join(lines)


def _write_files(
    failure: Failure, case: Case, environment: Environment, evidence: Evidence | None
) -> dict[str, str]:
    folder = Path(os.path.relpath(environment.settings.reports / "failures" / case.name))
    details = {"source": str(folder / "kernel.cu")}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for of_an_earlier_failure in (reproducer.PROGRAM, reproducer.ARRAYS, _PTX):
            (folder / of_an_earlier_failure).unlink(missing_ok=True)
        (folder / "kernel.cu").write_text(str(render(case.kernel, "device")))
        (folder / "shim.cu").write_text(str(render(case.kernel, "host")))
        if "at" in failure.details:
            # The CPU executor gives places as lines of this file.
            binary = environment.builder.get(environment.units(case)[0])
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
    for name in ("run_on", "target", "cutlass", "cuda_home", "kernel_timeout", "sanitize", "problems"):
        if (value := getattr(settings, name)) != getattr(Settings, name):
            words.append(f"--{name.replace('_', '-')}={value}")
    return shlex.join([*words, *(f"--known-issues={file}" for file in settings.known_issues)])
