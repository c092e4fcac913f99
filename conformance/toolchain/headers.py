"""Finds CUTLASS's headers, and says which version and commit they are."""

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from packaging.version import Version

from conformance.errors import UsageError

UNKNOWN = "unknown"
OLDEST_CUTLASS, NEWEST_CUTLASS = Version("3.8"), Version("4.7")

UTILITIES = "../tools/util/include"
"""From CUTLASS's include folder. A few of its headers include one from there."""

# The standard library's headers have no suffix.
_HEADER_SUFFIXES = {"", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".ipp", ".tpp", ".def"}
_GIT_SECONDS = 20


def headers_under(folder: Path) -> list[str]:
    """Sorted relative paths. It follows links, as a compiler does, and passes over what is hidden."""

    def walk(path: str, prefix: str, above: frozenset[str]) -> list[str]:
        found, real = list[str](), os.path.realpath(path)
        with suppress(OSError):
            for entry in () if real in above else list(os.scandir(path)):
                if entry.name.startswith("."):
                    continue
                if os.path.isdir(entry):
                    found += walk(entry.path, f"{prefix}{entry.name}/", above | {real})
                elif os.path.splitext(entry.name)[1] in _HEADER_SUFFIXES and os.path.isfile(entry):
                    found.append(prefix + entry.name)
        return found

    return sorted(walk(str(folder), "", frozenset()))


@dataclass(frozen=True)
class Cutlass:
    """The tree of CUTLASS's headers that is under test."""

    include: Path

    @cached_property
    def version(self) -> str:
        header = self.include / "cutlass" / "version.h"
        text = header.read_text(errors="replace") if header.is_file() else ""
        return ".".join(re.findall(r"#define CUTLASS_(?:MAJOR|MINOR|PATCH) (\d+)", text)) or UNKNOWN

    @cached_property
    def release(self) -> Version:
        """A vendored tree may have left out version.h, and then counts as the newest."""
        return NEWEST_CUTLASS if self.version == UNKNOWN else Version(self.version)

    def check_version(self) -> None:
        # Before 3.4 there was no version.h, and this header came with 3.8.
        is_ancient = self.version == UNKNOWN and not (self.include / "cutlass" / "exmy_base.h").is_file()
        if is_ancient or self.release < OLDEST_CUTLASS:
            which = "the CUTLASS" if is_ancient else f"CUTLASS {self.version}"
            raise UsageError(
                f"{which} in {self.include} is too old. The oldest that works is {OLDEST_CUTLASS}."
            )

    @cached_property
    def commit(self) -> str | None:
        """Of the repository that tracks these headers, with `-dirty` if they differ from it."""
        try:
            # A wheel's headers may well lie in some project's folder, and are no part of that project.
            self._git("ls-files", "--error-unmatch", "cutlass")
            return self._git("rev-parse", "HEAD") + "-dirty" * bool(self._git("status", "--porcelain", "."))
        except (OSError, subprocess.SubprocessError):
            return None

    def _git(self, *arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(self.include), *arguments]
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=_GIT_SECONDS)
        return output.decode(errors="replace").strip()


def find_cutlass(folder: Path | None) -> Cutlass:
    """The headers in `folder`, or else those of the installed nvidia-cutlass package."""
    if folder is None:
        package = find_spec("cutlass_library")
        if package is None or package.origin is None:
            raise UsageError(
                "CUTLASS's headers were not found. Run `pip install nvidia-cutlass`, or give --cutlass=DIR."
            )
        folder = Path(package.origin).parent / "source"
    for include in (folder / "include", folder):
        if (include / "cutlass" / "cutlass.h").is_file():
            return Cutlass(include.resolve())
    problem = "has no include/cutlass/cutlass.h" if folder.is_dir() else "is not a folder"
    raise UsageError(
        f"no CUTLASS headers: {folder} {problem}. "
        "Point --cutlass or CUTLASS_PATH at a CUTLASS checkout, or unset both for the installed package."
    )
