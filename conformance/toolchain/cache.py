"""The kernel cache: small entries named by their inputs, which point to files named by their content.

An entry's inputs include the headers that the compiler read, which are known only after the build. So the
cache also keeps, for each recipe (a compiler, its flags and a prelude), the lists of files that it has been
seen to read. A lookup tries each list against the files as they are now.

Every write is a rename and every read is verified, so readers need no lock, and damage is only a miss.
"""

import hashlib
import json
import os
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from conformance.errors import UsageError
from conformance.kernels.entry_points import EntryPoint
from conformance.toolchain.snapshot import content_digest

FORMAT = 3
FOLDERS = ("entries", "files", "recipes", "programs", "errors", "locks")
READS = ".reads"

_SMALLEST_PROGRAM = 1 << 20
# A file system's clock can be this coarse, and a second write within one tick would leave no trace.
_SETTLED_SECONDS = 2
_DAMAGED = (OSError, ValueError, KeyError, TypeError)


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "conformance"


def make_key(*inputs: str) -> str:
    return hashlib.sha256(json.dumps([FORMAT, *inputs]).encode()).hexdigest()


@dataclass(frozen=True)
class Entry:
    """What the cache holds for one kernel and one compiler."""

    files: dict[str, Path]
    """By suffix. The kernels of one batch share them."""
    read_from_binary: dict[str, int]
    """The facts that the template compiled in, and the registers and spills that ptxas reported."""
    entry_points: dict[str, EntryPoint] = field(default_factory=dict)
    """By label. Only a binary for a GPU has any."""


@dataclass(frozen=True)
class BuildError:
    """Why a kernel did not build."""

    text: str
    is_the_machines: bool = False
    """Whether it is trouble with the machine, which says nothing about the kernel."""
    asked_from: str = ""
    """For an error within CUTLASS, the line of the user's that led to it."""


class Cache:
    """A folder of built kernels, which any number of processes may share.

    An entry is a small JSON file, named by a digest of all that went into the build. It points to binaries
    that are named by their content, so the kernels of a batch share theirs. An entry that is damaged, or
    whose files are, counts as missing and is built again.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._verified: set[tuple[Path, int, int]] = set()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot keep the kernel cache in {folder}: {error.strerror}.") from None

    def get(self, key: str) -> Entry | None:
        try:
            record = self._read_record("entries", key)
            files = {Path(name).suffix: self.folder / "files" / name for name in record["files"]}
            entry_points = {
                label: EntryPoint(name, tuple(sizes)) for label, name, sizes in record["entry_points"]
            }
            return (
                Entry(files, record["facts"], entry_points)
                if all(map(self._is_whole, files.values()))
                else None
            )
        except _DAMAGED:
            return None

    def note_use(self, key: str) -> None:
        """Marks an entry as just used, for pruning. A cache that is read-only serves all the same."""
        with suppress(OSError):
            os.utime(self.folder / "entries" / f"{key}.json")

    def put(self, key: str, entry: Entry) -> None:
        names = [path.name for path in entry.files.values()]
        entry_points = [
            (label, each.name, each.parameter_bytes) for label, each in entry.entry_points.items()
        ]
        record = {"files": names, "facts": entry.read_from_binary, "entry_points": entry_points}
        self._write_record("entries", key, record)

    def add_file(self, content: bytes, suffix: str) -> Path:
        path = self.folder / "files" / (hashlib.sha256(content).hexdigest() + suffix)
        self._write(path, content)
        return path

    def add_reads(self, recipe: str, names: list[str]) -> Path:
        path = self.add_file(json.dumps(names).encode(), READS)
        self._write(self.folder / "recipes" / recipe / path.name, b"")
        return path

    def reads_of(self, recipe: str) -> list[Path]:
        """The files that `add_reads` made for it."""
        try:
            marks = sorted((self.folder / "recipes" / recipe).glob(f"*{READS}"))
        except OSError:
            return []
        return [self.folder / "files" / mark.name for mark in marks]

    def names_in(self, reads: Path) -> list[str] | None:
        try:
            return json.loads(reads.read_bytes()) if self._is_whole(reads) else None
        except _DAMAGED:
            return None

    def digest_of(self, path: str) -> str:
        """The digest of a file. The compilers are 300 MB, so theirs are kept until the file is touched."""
        status = Path(path).stat()
        if status.st_size < _SMALLEST_PROGRAM or time.time() - status.st_ctime < _SETTLED_SECONDS:
            return content_digest(path)
        key = make_key(path, str((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)))
        with suppress(*_DAMAGED):
            return str(self._read_record("programs", key)["digest"])
        digest = content_digest(path)
        with suppress(OSError):
            self._write_record("programs", key, {"digest": digest})
        return digest

    def get_error(self, key: str, run: str) -> BuildError | None:
        """An error counts only in the run that met it: a full disk must not outlive its cause."""
        try:
            record = self._read_record("errors", key)
            return BuildError(**record["error"]) if record["run"] == run else None
        except _DAMAGED:
            return None

    def put_error(self, key: str, run: str, error: BuildError) -> None:
        self._write_record("errors", key, {"run": run, "error": vars(error)})

    def check_writable(self) -> None:
        """Raises the OSError that storing a build would meet."""
        self.add_file(uuid.uuid4().bytes, ".draft").unlink(missing_ok=True)

    def lock(self, key: str) -> FileLock:
        """Spares duplicate work. The system releases it when its holder dies."""
        return FileLock(self.folder / "locks" / key)

    def _read_record(self, kind: str, key: str) -> Any:
        return json.loads((self.folder / kind / f"{key}.json").read_bytes())

    def _write_record(self, kind: str, key: str, record: dict[str, Any]) -> None:
        self._write(self.folder / kind / f"{key}.json", json.dumps(record).encode())

    def _is_whole(self, path: Path) -> bool:
        status = path.stat()
        version = (path, status.st_size, status.st_mtime_ns)
        if version not in self._verified and content_digest(str(path)) == path.stem:
            self._verified.add(version)
        return version in self._verified

    @staticmethod
    def _write(path: Path, content: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{uuid.uuid4().hex}.draft")
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
