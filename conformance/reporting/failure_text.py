"""A failure as a few aligned lines, and the source file that it points to."""

import os
import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path

from conformance.environment import Settings
from conformance.kernels.source import render
from conformance.testgen.cases import Case
from conformance.verdict import Failure, FailureKind

_LABEL_WIDTH = 12
_TEXT_WIDTH = 96


def format_failure(failure: Failure, case: Case, settings: Settings) -> str:
    details = failure.details | {
        "source": _write_source(case, settings.reports),
        "rerun": _rerun(case, settings),
    }
    lines = [str(failure)]
    for label, text in details.items():
        for number, line in enumerate(text.splitlines()):
            lines.append(f"{'' if number else label:<{_LABEL_WIDTH}}{line}")
    return "\n".join(lines)


def describe_other_failures(others: Sequence[Failure], problems_run: int) -> str:
    """A mismatch gets only its purpose. Any other failure ended the case, and gets its cause too."""
    purposes = [
        other.details.get("purpose", "any") + ("" if other.kind is FailureKind.MISMATCH else f" ({other})")
        for other in others
    ]
    return textwrap.fill(f"{len(others)} more of {problems_run} problems: {'; '.join(purposes)}", _TEXT_WIDTH)


def _write_source(case: Case, reports: Path) -> str:
    folder = reports / "failures" / case.name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "kernel.cu").write_text(str(render(case.kernel, "device")))
        (folder / "shim.cu").write_text(str(render(case.kernel, "host")))
    except OSError as error:
        # The finding matters more than its attachment.
        return f"not written to {folder}: {error.strerror}"
    return os.path.relpath(folder / "kernel.cu")


def _rerun(case: Case, settings: Settings) -> str:
    words = ["conformance", "run", case.name, "--data-seed", str(settings.data_seed)]
    for name in ("run_on", "target", "cutlass", "cuda_home", "kernel_timeout", "sanitize"):
        if (value := getattr(settings, name)) != getattr(Settings, name):
            words.append(f"--{name.replace('_', '-')}={value}")
    return shlex.join([*words, *(f"--known-issues={file}" for file in settings.known_issues)])
