"""Which headers a kernel may include, from the text alone. It follows both sides of every `#if`."""

import os
import re
from functools import cache
from pathlib import Path

from conformance.kernels.kernel import Kernel
from conformance.kernels.source import render
from conformance.reach.outline import read_header
from conformance.testgen.registry import family_of

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)


class Includes:
    """For one tree of CUTLASS's headers."""

    def __init__(self, include: Path) -> None:
        self._include = include
        self._by_kind: dict[object, set[Path]] = {}
        self._named_in = cache(lambda path: _INCLUDE.findall(read_header(path)))

    def has(self, kernel: Kernel, header: str) -> bool:
        # Rendering thousands of kernels would take a minute, and those of one kind differ little in this.
        kind = (
            (type(kernel), kernel.api, kernel.arch)
            if family_of(kernel).is_determined_by_name
            else kernel.name
        )
        if kind not in self._by_kind:
            self._by_kind[kind] = self._closure(kernel)
        return self._include / header in self._by_kind[kind]

    def _closure(self, kernel: Kernel) -> set[Path]:
        source = render(kernel, "host").prelude + render(kernel, "device").prelude
        of_cutlass = (self._include.parent / folder for folder in kernel.folders_of_cutlass)
        folders, found = [self._include, *kernel.include_folders, *of_cutlass], set[Path]()
        wanted = [(self._include, name) for name in _INCLUDE.findall(source)]
        while wanted:
            beside, name = wanted.pop()
            options = (Path(os.path.normpath(each / name)) for each in (*folders, beside))
            path = next((each for each in options if each in found or each.is_file()), None)
            if path and path not in found:
                found.add(path)
                wanted += [(path.parent, name) for name in self._named_in(path)]
        return found
