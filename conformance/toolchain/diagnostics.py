"""Cuts a compiler's output down to its first real error, and tells the machine's errors from the code's."""

import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from conformance.toolchain.tools import CUTLASS_ROOT
from conformance.verdict import SENT_SIGNALS

PLACE = re.compile(r"(\S.*?)(?:\((\d+)\)|:(\d+)(?::\d+)?): ")
"""The file and the line with which an error starts, as nvcc and as g++ write them."""

_ERROR = re.compile(r"\b(error|fatal)\b\s*(#\d+(-D)?)?\s*:", re.IGNORECASE)
_TRACE = re.compile(r"\s*(detected during|instantiation of|In file included|In instantiation|required from)")
_UNDEFINED = re.compile(r"undefined (?:reference to|symbol:) .?(\w[^'\n]*)")
_INSTANTIATED = re.compile(r" at line (\d+) of (.*)$")
_WIDTH = 300

_NO_SPACE = re.compile(r"No space left on device|Disk quota exceeded")
_NO_MEANS = re.compile(
    r"out of memory|memory exhausted|Cannot allocate memory|Memory allocation failure|bad_alloc|MemoryError"
    r"|File too large|Too many open files|Input/output error|Resource temporarily unavailable|Cannot fork"
    r"|(Killed|Terminated|Hangup|Interrupt|limit exceeded) signal terminated",
    re.IGNORECASE,
)
_SIGNAL = re.compile(r"(?:died due to|terminated with) signal (\d+)")
# Such a line has the code's own words, whatever they are.
_QUOTES_THE_CODE = re.compile(r"^\s|static.assert|#error")


@dataclass(frozen=True)
class OutsideCause:
    text: str
    is_about_space: bool = False


def outside_cause(log: str, exit_code: int) -> OutsideCause | None:
    """Why a compiler failed, if that says nothing about the code."""
    for line in log.splitlines():
        if not _QUOTES_THE_CODE.search(line):
            is_signalled = any(int(number) in SENT_SIGNALS for number in _SIGNAL.findall(line))
            if is_signalled or _NO_SPACE.search(line) or _NO_MEANS.search(line):
                return OutsideCause(_shorten(line), bool(_NO_SPACE.search(line)))
    # A shell between us and the compiler adds 128 to the signal.
    for number in SENT_SIGNALS & {-exit_code, exit_code - 128}:
        return OutsideCause(f"it was killed by {signal.Signals(number).name}")
    return None


def first_error(log: str, exit_code: int) -> str:
    """The first error with its source excerpt, and without the trace of instantiations behind it."""
    if undefined := _UNDEFINED.findall(log):
        return _shorten(_link_error(list(dict.fromkeys(undefined))))
    lines = [line.rstrip() for line in log.splitlines() if line.strip()]
    errors = [index for index, line in enumerate(lines) if _ERROR.search(line)]
    if not errors:
        ending = f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited with code {exit_code}"
        return "\n".join([f"the compiler {ending}", *map(_shorten, lines[-3:])])
    shown = [lines[errors[0]]]
    for line in lines[errors[0] + 1 : errors[0] + 3]:
        if not line[0].isspace() or _TRACE.match(line):
            break
        shown.append(line)
    return "\n".join(map(_shorten, shown))


def asked_from(log: str, folders: Sequence[str]) -> str:
    """If the first error is within a template, the innermost line under `folders` that led to it."""
    lines = dropwhile(lambda line: not _ERROR.search(line), log.splitlines())
    is_own = next(lines, "").startswith(tuple(folders))
    for line in () if is_own else takewhile(lambda line: not _ERROR.search(line), lines):
        if (place := _INSTANTIATED.search(line)) and place[2].startswith(tuple(folders)):
            return f"{place[2]}({place[1]})"
    return ""


def _link_error(names: list[str]) -> str:
    """Only a host shim is linked, and to no CUDA library."""
    if of_cuda := [name for name in names if re.match(r"_*cu(da)?[A-Z]", name)]:
        return f"the host code calls {', '.join(of_cuda)}, which the recorder of CUDA calls lacks"
    return f"the host code uses {', '.join(names)}, which no header defines"


def _shorten(line: str) -> str:
    """The place of an error stays whole, however long its path is."""
    line = line.replace(f"{CUTLASS_ROOT}/", "")
    width = _WIDTH + max(0, len(place[0]) - 100 if (place := PLACE.match(line)) else 0)
    return line if len(line) <= width else f"{line[: width - 100]} ... {line[-95:]}"
