"""What the jobs of a traced case leave in their folder: the lines of PTX that ran, and gcov's counts."""

import ctypes
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_PTX_LINES = "ptx-lines"
# More folders than any path has, so that only the file's name is left.
_STRIP_ALL = "999"


@contextmanager
def loaded_once(library: Path, trace: Path | None) -> Iterator[ctypes.CDLL]:
    """Unloads the library afterwards. One that was built for gcov then adds its counts to the trace."""
    if trace:
        os.environ.update(GCOV_PREFIX=str(trace / library.name), GCOV_PREFIX_STRIP=_STRIP_ALL)
    loaded = ctypes.CDLL(str(library))
    try:
        yield loaded
    finally:
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(loaded._handle))


def gcov_counts(trace: Path, library: Path) -> Path | None:
    return next((trace / library.name).glob("*.gcda"), None)


def note_ptx_lines(trace: Path, lines: Iterable[int]) -> None:
    with (trace / _PTX_LINES).open("a") as file:
        print(*lines, file=file)


def ptx_lines(trace: Path) -> set[int]:
    file = trace / _PTX_LINES
    return set(map(int, set(file.read_text().split()))) if file.is_file() else set()
