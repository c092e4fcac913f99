"""A sandbox whose child runs under compute-sanitizer, and the reading of that tool's log."""

import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from conformance.execution.device import Device
from conformance.execution.sandbox import Sandbox
from conformance.verdict import Failure, FailureKind

TOOLS = {
    "memcheck": FailureKind.OUT_OF_BOUNDS,
    "racecheck": FailureKind.RACE,
    "initcheck": FailureKind.OUT_OF_BOUNDS,
    "synccheck": FailureKind.RACE,
}
_OPTIONS = (
    "--show-backtrace=no",
    "--demangle=simple",
    "--print-limit=4",
    "--target-processes=application-only",
    # The driver's errors fail the case by themselves.
    "--report-api-errors=no",
    # The harness reads back guards that it leaves unwritten for initcheck.
    "--check-api-memory-access=no",
    # Each worker's sanitizer takes a port.
    "--max-connections=1000",
    "--launch-timeout=300",
)
_EXIT_SECONDS = 120
_SHOWN_LINES, _SHOWN_COLUMNS = 12, 160


class SanitizedSandbox(Sandbox):
    """The tool sums up only when its process ends, so each case has a child of its own."""

    def __init__(self, device: Device, program: Path, tool: str) -> None:
        super().__init__(device)
        self._program, self._tool = program, tool
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self._used = False

    def end_case(self) -> list[Failure]:
        self._let_the_tool_finish()
        used, self._used = self._used, False
        return read_log(self._tool, Path(self._log.name).read_text(errors="replace")) if used else []

    def _command(self) -> list[str]:
        self._used = True
        self._log.truncate(0)
        tool = [str(self._program), f"--tool={self._tool}", f"--log-file={self._log.name}", *_OPTIONS]
        return [*tool, *super()._command(), *["unguarded"] * (self._tool == "initcheck")]

    def _discard(self, cause: BaseException) -> None:
        if isinstance(cause, Failure) and cause.kind is not FailureKind.TIMEOUT:
            self._let_the_tool_finish()
        self.close()

    def _let_the_tool_finish(self) -> None:
        if self._child:
            process, channel = self._child
            with suppress(ConnectionError, subprocess.TimeoutExpired):
                channel.send(None)
                process.wait(_EXIT_SECONDS)
        self.close()


def read_log(tool: str, log: str) -> list[Failure]:
    """Nothing, only if the tool says that it ran to its end and found nothing."""
    lines = [text for line in log.splitlines() if (text := line.lstrip("=").strip())]
    lines = [line for line in lines if line != "COMPUTE-SANITIZER"]
    details = {tool: "\n".join(line[:_SHOWN_COLUMNS] for line in lines[:_SHOWN_LINES]) or "an empty log"}
    summary = re.search(r"(?:ERROR|RACECHECK) SUMMARY: ((\d+) .*)", log)
    # What the tool says about itself starts so, and what it says about a race goes on with its kind.
    if not summary or (lines and re.match(r"(Internal .*)?Error: (?!Race|Potential)", lines[0])):
        return [Failure(FailureKind.VACUOUS, f"{tool} did not check the kernel to its end", details)]
    if summary[2] == "0":
        return []
    kind = FailureKind.FAULT if "misaligned" in details[tool] else TOOLS[tool]
    return [Failure(kind, f"{tool} reports {summary[1]}", details)]
