"""Measures and prunes a kernel cache."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from conformance.toolchain.cache import FOLDERS, Cache

_DAY = 24 * 3600
# Whatever else a user keeps in the folder stays.
_OURS = re.compile(r"[0-9a-f]{32,64}(\.\w+)?")


@dataclass(frozen=True)
class Usage:
    entries: int
    size: int
    idle_days: float
    """Of the entry that was used longest ago."""

    def __str__(self) -> str:
        idle = f", the oldest unused for {self.idle_days:.0f} days" if self.entries else ""
        return f"{self.entries:,} entries in {self.size / 1e6:,.1f} MB{idle}"


def usage(cache: Cache) -> Usage:
    entries = _files(cache, "entries")
    size = sum(path.stat().st_size for folder in FOLDERS for path in _files(cache, folder))
    return Usage(len(entries), size, max(map(_idle_days, entries), default=0))


def prune(cache: Cache, days: float, size: float) -> None:
    """Keeps the entries used within `days`, the latest first, as far as `size` bytes hold their files."""
    kept: set[Path] = set()
    for record in sorted(_files(cache, "entries"), key=_idle_days):
        if (entry := cache.get(record.stem)) and _idle_days(record) < days:
            files = {record, *entry.files.values()} - kept
            size -= sum(path.stat().st_size for path in files)
            if size < 0:
                break
            kept |= files
    for path in (path for folder in FOLDERS for path in _files(cache, folder) if path not in kept):
        # A recipe's mark stays as long as the list of files that it stands for.
        if cache.folder / "files" / path.name not in kept:
            path.unlink(missing_ok=True)
    for recipe in (cache.folder / "recipes").glob("*"):
        with suppress(OSError):
            recipe.rmdir()


def _files(cache: Cache, folder: str) -> list[Path]:
    paths = (cache.folder / folder).glob("*/*" if folder == "recipes" else "*")
    return [path for path in paths if _OURS.fullmatch(path.name)]


def _idle_days(path: Path) -> float:
    return max(0, time.time() - path.stat().st_mtime) / _DAY
