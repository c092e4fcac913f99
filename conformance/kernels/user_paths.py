"""Where a user's header and include folders are."""

import inspect
import os
import re
from pathlib import Path

from conformance.errors import UsageError


def beside_the_suite(path: str | os.PathLike[str]) -> Path:
    """Returns the absolute path. A relative one starts at the file that declares the kernel."""
    frame = inspect.currentframe()
    while frame and (
        frame.f_code.co_filename.startswith("<")
        # The description that is under construction, and the helpers that it calls.
        or frame.f_globals["__name__"].startswith("conformance.kernels.")
    ):
        frame = frame.f_back
    given = Path(frame.f_code.co_filename if frame else "").parent / Path(path).expanduser()
    # A compiler looks for a header's includes beside the path that it was given, also if that is a link.
    found = given.resolve() if given.is_dir() else given.parent.resolve() / given.name
    # nvcc hands its paths to a shell, and splits them at commas.
    for spelling in map(str, (found, found.resolve())):
        if unsafe := re.search(r"[\"'`$\\,\x00-\x1f]", spelling):
            raise UsageError(f"the compilers cannot be given a path with {unsafe[0]!r} in it: {spelling!r}.")
    return found


def check_readable(header: Path) -> None:
    try:
        header.open("rb").close()
    except OSError as error:
        raise UsageError(f"cannot read the header {header}: {error.strerror}.") from None
