"""A CUTLASS of one line, and kernels on it that the real compilers build in a moment."""

import os
import shlex
from dataclasses import dataclass, replace
from types import SimpleNamespace

from conformance.arch import Target
from conformance.kernels.entry_points import MAIN, entry_variable
from conformance.kernels.source import Source
from conformance.toolchain.builder import Builder
from conformance.toolchain.cache import Cache
from conformance.toolchain.compilation import Unit
from conformance.toolchain.headers import find_cutlass
from conformance.toolchain.toolkit import find_host_compiler, find_toolkit
from conformance.toolchain.tools import Tools

TOOLKIT = find_toolkit(None)


@dataclass(frozen=True)
class TinyUnit(Unit):
    statement: str = "*out = kValue;"
    header: str = "cutlass/cutlass.h"

    @property
    def source(self):
        body = f'extern "C" __global__ void {self.kernel.symbol}(int* out) {{ {self.statement} }}\n'
        pointer = entry_variable(self.kernel.symbol, MAIN)
        body += f'extern "C" {{ __device__ auto {pointer} = &{self.kernel.symbol}; }}\n'
        return Source(f'#include "{self.header}"\n', body)


class Project:
    """Each unit has tools of its own, as in a new run."""

    def __init__(self, folder, compiler, toolkit=TOOLKIT):
        self.folder, self.compiler, self.toolkit, self.progress = folder, compiler, toolkit, []
        self.header = self.write("include/cutlass/cutlass.h", "constexpr int kValue = 1111;\n")

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def unit(self, name="tiny", include=(), **changes):
        tools = Tools(find_cutlass(self.folder), self.toolkit, find_host_compiler())
        folders = [self.folder / each for each in include]
        kernel = SimpleNamespace(
            name=name,
            symbol=name,
            build_weight=1,
            build_effort=1,
            include_folders=folders,
            folders_of_cutlass=(),
            has_one_source=False,
            users_folders=(),
            flags_for=lambda compiler: (),
        )
        return replace(TinyUnit(kernel, self.compiler(tools), Target(80)), **changes)

    def builder(self, run="one", **options):
        return Builder(Cache(self.folder / "cache"), run, self.progress.append, **options)

    def ptx(self, **changes):
        """What a new run would test."""
        return self.builder(os.urandom(8).hex()).get(self.unit(**changes)).files[".ptx"].read_text()

    @property
    def builds(self):
        return sum(line.startswith("building") for line in self.progress)


def toolkit_with(home, **before):
    """The installed toolkit by links, in which each named program first runs a line of shell."""
    for folder in ("", "bin"):
        (home / folder).mkdir(exist_ok=True)
        for path in (TOOLKIT.home / folder).iterdir():
            if path.name not in ("bin", *before) and not (home / folder / path.name).exists():
                (home / folder / path.name).symlink_to(path)
    for name, line in before.items():
        real = shlex.quote(str(TOOLKIT.home / "bin" / name))
        (home / "bin" / name).write_text(f'#!/bin/sh\n{line}\nexec {real} "$@"\n')
        (home / "bin" / name).chmod(0o755)
    return find_toolkit(home)
