"""CUTLASS's headers at a commit of its repository. Nothing here writes to that repository."""

import os
import subprocess
import tarfile
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePosixPath

from conformance.errors import UsageError
from conformance.toolchain.headers import UTILITIES, Cutlass


class GitError(UsageError):
    """git's own words."""


def git(folder: Path, *arguments: str, accepts: tuple[int, ...] = (0,)) -> bytes:
    # Under a git hook, these would point every command at the hook's repository.
    own = {
        name: value
        for name, value in os.environ.items()
        if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        finished = subprocess.run(command, capture_output=True, env=own | {"LC_ALL": "C"}, check=False)
    except OSError as error:
        raise UsageError(f"cannot run git: {error.strerror}.") from None
    if finished.returncode not in accepts:
        raise GitError(
            f"git {arguments[0]}: {(finished.stderr or finished.stdout).decode(errors='replace').strip()}"
        )
    return finished.stdout


def git_text(folder: Path, *arguments: str, accepts: tuple[int, ...] = (0,)) -> str:
    return os.fsdecode(git(folder, *arguments, accepts=accepts)).strip()


@dataclass(frozen=True)
class Repository:
    """The one that tracks a tree of CUTLASS's headers. A project may vendor them anywhere in it."""

    top: Path
    include: str
    """The include folder's path from `top`."""

    @classmethod
    def of(cls, cutlass: Cutlass) -> "Repository":
        try:
            git(cutlass.include, "ls-files", "--error-unmatch", "cutlass")
            top = Path(git_text(cutlass.include, "rev-parse", "--show-toplevel"))
        except GitError as error:
            cause = f" ({error})" if "dubious ownership" in str(error) else ""
            raise UsageError(
                f"no git repository tracks the headers in {cutlass.include}{cause}. "
                "Point --cutlass at a checkout of CUTLASS."
            ) from None
        return cls(top, os.path.relpath(cutlass.include, top))

    @property
    def folders(self) -> list[str]:
        """All that a shipped kernel reads."""
        utilities = os.path.normpath(PurePosixPath(self.include, UTILITIES))
        return [self.include, *[utilities] * (not utilities.startswith(".."))]

    def commit(self, revision: str) -> str:
        try:
            return git_text(self.top, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitError:
            raise UsageError(
                f"{revision!r} is no commit of the repository in {self.top}. A shallow clone may lack it."
            ) from None

    def export(self, commit: str, folder: Path) -> Path:
        """Writes that commit's headers under `folder`, and returns their include folder."""
        for path in self.folders:
            if git(self.top, "ls-tree", commit, "--", path):
                # As a tree of its own, to which the repository's export-ignore does not apply.
                archive = git(self.top, "archive", f"{commit}:{'' if path == '.' else path}")
                with tarfile.open(fileobj=BytesIO(archive)) as files:
                    files.extractall(folder / path, filter="data")
        return folder / self.include
