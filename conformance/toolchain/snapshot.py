"""The content of headers and tools as one run first saw it, and whether it held still during a compile."""

import hashlib
import os
import stat
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

ABSENT = ""

_Stamps = tuple[int, ...]


def content_digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass
class _Seen:
    first_digest: str
    digest: str
    stamps: _Stamps
    touched_at: int = 0
    """When this process last noticed that the stamps had moved."""


class Snapshot:
    """A run tests one state of its files: the first that it saw.

    A compiler reads them later, and may find an edit that is undone by the time it ends. Content cannot show
    that, so each file also has stamps: the times of change that the system keeps and no program can set.
    Paths stay as the compiler spelled them, since resolving one would hide a link that was moved.
    """

    def __init__(self, read_digest: Callable[[str], str] = content_digest) -> None:
        self._read_digest = read_digest
        self._seen: dict[str, _Seen] = {}
        self._lock = threading.Lock()

    def __getstate__(self) -> tuple[Callable[[str], str], dict[str, _Seen]]:
        """A copy for another process has seen what this one has, so the two test the same files."""
        with self._lock:
            return self._read_digest, dict(self._seen)

    def __setstate__(self, state: tuple[Callable[[str], str], dict[str, _Seen]]) -> None:
        (self._read_digest, self._seen), self._lock = state, threading.Lock()

    def digests(self, paths: Iterable[str]) -> list[str]:
        """Returns the digest of each file, as this run first saw it."""
        stamps = _stamp_reader()
        with self._lock:
            return [(self._seen.get(path) or self._look(path, stamps(path))).first_digest for path in paths]

    @property
    def paths(self) -> list[str]:
        with self._lock:
            return list(self._seen)

    def touched_since(self, start: int, paths: Iterable[str]) -> list[str]:
        """Those that may have been otherwise at some moment from `start`, a `time.time_ns()`, until now."""
        stamps = _stamp_reader()
        with self._lock:
            looks = {path: self._look(path, stamps(path)) for path in paths}
            now = time.time_ns()
            # A stamp from the future comes of a wrong clock, and is no edit.
            return [
                path
                for path, seen in looks.items()
                if any(start <= moment <= now for moment in (seen.touched_at, *seen.stamps))
            ]

    def is_edited(self, path: str) -> bool:
        """Whether the last look found other content than the first."""
        return self._seen[path].digest != self._seen[path].first_digest

    def _look(self, path: str, stamps: _Stamps) -> _Seen:
        seen = self._seen.get(path)
        if seen and seen.stamps == stamps:
            return seen
        try:
            digest = self._read_digest(path)
        except OSError:
            digest = ABSENT
        if seen:
            # A folder's stamp goes away when a file is added to it, which is no change to this one.
            if digest != seen.digest or set(stamps) - set(seen.stamps):
                seen.touched_at = time.time_ns()
            seen.digest, seen.stamps = digest, stamps
        return self._seen.setdefault(path, _Seen(digest, digest, stamps))


def _stamp_reader() -> Callable[[str], _Stamps]:
    """For one pass over many files, which share their folders."""

    @cache
    def stamps(path: str) -> _Stamps:
        """Of the file, and of each link and renamed folder on the way to it."""
        parent = os.path.dirname(path)
        before = () if parent == path else stamps(parent)
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                os.stat(path)  # A loop of links ends here.
                return (*before, status.st_ctime_ns, *stamps(os.path.join(parent, os.readlink(path))))
        except OSError:
            return before
        # A new file in a folder moves both of its times, and says nothing about the others in it.
        if stat.S_ISDIR(status.st_mode) and status.st_ctime_ns == status.st_mtime_ns:
            return before
        return (*before, status.st_ctime_ns)

    return stamps
