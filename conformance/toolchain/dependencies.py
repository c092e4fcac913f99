"""What a binary was built from: the files that its compiler says it read, and the programs that ran."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from conformance.toolchain.cache import make_key
from conformance.toolchain.snapshot import Snapshot

_HAS_INCLUDE = re.compile(rb'__has_include(?:_next)?\s*\(\s*["<]([^">\n]+)')
_LARGEST_HEADER = 4 << 20


def read_makefile_rule(text: str) -> list[str]:
    """The prerequisites in the output of a compiler's -MD."""
    words = re.findall(r"(?:\\[ #]|\S)+", text.replace("\\\n", " ").partition(": ")[2], re.ASCII)
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


@dataclass(frozen=True)
class Dependencies:
    """Turns the names of files into a fingerprint of their content.

    A name is an absolute path, or starts with one of `roots`. So an entry serves any copy of CUTLASS or of
    the toolkit in which the files that it was built from are the same.
    """

    roots: Mapping[str, Path]
    snapshot: Snapshot

    def path(self, name: str) -> str:
        root, _, rest = name.partition("/")
        return f"{self.roots[root]}/{rest}" if root in self.roots else name

    def is_named(self, name: str) -> bool:
        """False for the source that we wrote, and for the headers that a compiler has built in."""
        return name.startswith("/") or name.partition("/")[0] in self.roots

    def fingerprint(self, names: Sequence[str], rivals: Sequence[str]) -> str:
        return make_key(*names, *self.snapshot.digests(map(self.path, names)), *rivals)

    def rivals(self, names: Sequence[str], include_path: Iterable[str]) -> list[str]:
        """The other files that an #include could have meant.

        Compilers do not say where they looked in vain. But a new file can change a build only if it takes
        the place of one that was read, or answers a __has_include. So its path ends as one of those does,
        and starts in a folder of the include path or beside a file that was read.
        """
        endings: dict[str, set[str]] = defaultdict(set)
        paths = list(map(self.path, names))
        for name, path, digest in zip(names, paths, self.snapshot.digests(paths), strict=True):
            parts = [part for part in name.split("/") if part]
            for ending in (
                *("/".join(parts[start:]) for start in range(len(parts))),
                *_asked_for(path, digest),
            ):
                endings[ending.partition("/")[0]].add(ending)
        found = set[str]()
        for folder in {*include_path, *(name.rpartition("/")[0] for name in names)}:
            with suppress(OSError):
                starts = endings.keys() & {".", "..", *os.listdir(self.path(folder))}
                found.update(f"{folder}/{ending}" for start in starts for ending in endings[start])
        return sorted(name for name in found.difference(names) if os.path.isfile(self.path(name)))


@cache
def _asked_for(path: str, digest: str) -> list[str]:
    """The files whose existence a header tests. `digest` only keeps an edited header from the old answer."""
    try:
        content = Path(path).read_bytes() if os.path.getsize(path) <= _LARGEST_HEADER else b""
    except OSError:
        return []
    return list(map(os.fsdecode, _HAS_INCLUDE.findall(content)))
