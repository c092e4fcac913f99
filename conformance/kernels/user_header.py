"""A user's header: where it is, and which of the user's other files it depends on."""

import hashlib
import inspect
import os
import re
from collections.abc import Sequence
from pathlib import Path

from conformance.errors import UsageError

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)


def beside_the_suite(path: str | os.PathLike[str]) -> Path:
    """A relative path starts at the file that declares the kernel."""
    frame = inspect.currentframe()
    while frame and (
        frame.f_code.co_filename.startswith("<")
        or frame.f_globals["__name__"].startswith("conformance.kernels.")
    ):
        frame = frame.f_back
    found = Path(frame.f_code.co_filename if frame else "").parent.joinpath(Path(path).expanduser()).resolve()
    # nvcc hands its paths to a shell, and splits them at commas.
    if unsafe := re.search(r"[\"'`$\\,\x00-\x1f]", str(found)):
        raise UsageError(f"the compilers cannot be given a path with {unsafe[0]!r} in it: {str(found)!r}.")
    return found


def digest_with_includes(header: Path, folders: Sequence[Path]) -> str:
    """It follows every #include that names a file beside its own or in `folders`, under any condition."""
    digest, pending, seen = hashlib.sha256(repr(folders).encode()), [header], {header}
    for file in pending:
        try:
            content = file.read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read the header {file}: {error.strerror}.") from None
        digest.update(hashlib.sha256(content).digest())
        for name in _INCLUDE.findall(content):
            for included in ((folder / os.fsdecode(name)).resolve() for folder in (file.parent, *folders)):
                if included.is_file() and included not in seen:
                    seen.add(included)
                    pending.append(included)
    return digest.hexdigest()
