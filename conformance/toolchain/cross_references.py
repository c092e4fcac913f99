"""A traced compile as a command: `python cross_references.py COMPILER ARGUMENT...`.

With `--xref`, the front end of nvcc and NVRTC writes a record for each mention of a name. It reads a
template's text again for each instantiation, so the records that follow a batch's includes show which lines
its kernels used, also lines that only choose a type. They take hundreds of megabytes, so this process boils
them down to `batch.uses`: by each kernel's file, the lines that it was the first to use.
"""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

USES, GCOV_NOTES = ".uses", ".gcno"
ANY_KERNEL = ""
"""Stands for the last kernel's file. The bodies of all kernels' functions are instantiated behind it."""

REREAD = "reread"
"""In place of a kernel's file: the lines that were read more than once. A function's first reading takes in
both sides of an `if constexpr`, and may be put off until the function is used.
"""

_DECLARES = (b"D", b"d")
_Place = tuple[bytes, bytes]


def _uses(records: Path) -> Iterator[tuple[bytes, set[_Place]]]:
    """Each kernel's file with its lines. What the includes declare counts once a kernel mentions it."""
    declared, used = defaultdict[bytes, list[_Place]](list), set[_Place]()
    kernel, since_its_last_line = b"", set[_Place]()
    seen, reread = set[tuple[_Place, bytes]](), set[_Place]()
    with records.open("rb") as lines:
        for line in lines:
            # A symbol, its name, the kind of mention, and the file, line and column.
            start, kind, file, number, column = line.rsplit(b"\t", 4)
            symbol, place = start[: start.index(b"\t")], (file, number)
            if file.startswith(b"kernel-"):
                used |= since_its_last_line
                since_its_last_line = set()
                if file != kernel:
                    yield kernel, used
                    kernel, used = file, set()
            if kernel:
                since_its_last_line.add(place)
                since_its_last_line.update(declared.get(symbol, ()))
                if (place, column) in seen:
                    reread.add(place)
            elif kind in _DECLARES:
                declared[symbol].append(place)
            seen.add((place, column))
    yield kernel, used
    yield ANY_KERNEL.encode(), since_its_last_line
    yield REREAD.encode(), reread


def _condense(folder: Path) -> None:
    uses = defaultdict[str, defaultdict[str, set[int]]](lambda: defaultdict(set))
    for records in folder.glob("*.xref"):
        for kernel, places in _uses(records):
            for file, number in places:
                uses[kernel.decode()][file.decode(errors="surrogateescape")].add(int(number))
    (folder / f"batch{USES}").write_text(json.dumps(uses, default=sorted, sort_keys=True))
    # Each version of g++ has its own idea of what to call it.
    for notes in folder.glob(f"*{GCOV_NOTES}"):
        notes.replace(folder / f"batch{GCOV_NOTES}")


def main(*command: str) -> int:
    if exit_code := subprocess.call(command):
        return exit_code if exit_code > 0 else 128 - exit_code
    _condense(Path())
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
