"""What turns source into files: nvcc, NVRTC, g++, and nvcc again for the host shim."""

import os
import subprocess
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar

from conformance.arch import Target
from conformance.kernels.kernel import PLACES_IN_A_BATCH
from conformance.kernels.source import Side
from conformance.toolchain import nvrtc
from conformance.toolchain.headers import Cutlass
from conformance.toolchain.toolkit import HostCompiler, Toolkit

SOURCE_FILE = "batch.cu"

_NVCC_FLAGS = ("-std=c++17", "--expt-relaxed-constexpr", "-w")


@dataclass(frozen=True)
class Tools:
    cutlass: Cutlass
    toolkit: Toolkit
    host_compiler: HostCompiler

    @property
    def include_flags(self) -> list[str]:
        """For a compiler that does not find the toolkit's headers itself."""
        return [f"-I{folder}" for folder in (self.cutlass.include, *self.toolkit.include_folders)]


@dataclass(frozen=True)
class Compiler(ABC):
    name: ClassVar[str]
    side: ClassVar[Side] = "device"
    outputs: ClassVar[tuple[str, ...]] = (".cubin", ".ptx")
    """The first holds the facts."""
    largest_batch: ClassVar[int] = PLACES_IN_A_BATCH
    seconds_to_start: ClassVar[float] = 6
    seconds_for_each: ClassVar[float] = 2
    has_target: ClassVar[bool] = True
    """Without one, what it builds runs on the host's processor."""

    tools: Tools

    @property
    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def flags(self, target: Target | None) -> list[str]:
        """The options that shape the output. They hold no paths, so a cache can move."""

    @abstractmethod
    def command(self, target: Target | None) -> list[str]:
        """Compiles SOURCE_FILE in the working folder, and leaves `outputs` beside it."""

    def identity(self, target: Target | None) -> list[str]:
        """Everything but the source that the output depends on."""
        headers = [self.tools.cutlass.digest, self.tools.toolkit.header_digest]
        return [self.name, self.version, *headers, *self.flags(target)]

    def translation_unit(self, code: str) -> str:
        return code

    def is_denied(self, header: str, part: str) -> bool:
        """Whether CUTLASS's `header` includes the file `part` for other compilers, and not for this one."""
        return False


class Nvcc(Compiler):
    name = "nvcc"

    @property
    def version(self) -> str:
        return self.tools.toolkit.nvcc_version

    def flags(self, target: Target | None) -> list[str]:
        return [*_NVCC_FLAGS, "--cubin", f"-arch={target}", "-Xptxas=-v", "--keep"]

    def command(self, target: Target | None) -> list[str]:
        tools = self.tools
        paths = [f"-ccbin={tools.host_compiler.path}", f"-I{tools.cutlass.include}"]
        return [str(tools.toolkit.nvcc), *paths, *self.flags(target), SOURCE_FILE]

    def identity(self, target: Target | None) -> list[str]:
        added_flags = (os.environ.get(name, "") for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"))
        return [*super().identity(target), *added_flags]


class Nvrtc(Compiler):
    name = "nvrtc"

    @property
    def version(self) -> str:
        return self.tools.toolkit.nvrtc_version

    def flags(self, target: Target | None) -> list[str]:
        return ["-std=c++17", "-default-device", "-w", f"-arch={target}", "--ptxas-options=-v"]

    def command(self, target: Target | None) -> list[str]:
        script = [sys.executable, "-I", nvrtc.__file__, str(self.tools.toolkit.nvrtc_library)]
        return [*script, SOURCE_FILE, *self.tools.include_flags, *self.flags(target)]

    def is_denied(self, header: str, part: str) -> bool:
        usual, ours = (_included_by(self.tools, header, *macros) for macros in ((), ("-D__CUDACC_RTC__",)))
        return bool(ours) and part in usual - ours


@cache
def _included_by(tools: Tools, header: str, *macros: str) -> frozenset[str]:
    """File names, from the preprocessor. With an error there are none, and the build reports it."""
    include = tools.cutlass.include
    options = ["-xc++", "-std=c++17", "-M", "-MG", "-nostdinc", f"-I{include}", *macros]
    listing = subprocess.run(
        [tools.host_compiler.path, *options, include / header], capture_output=True, text=True
    )
    return frozenset(Path(word).name for word in listing.stdout.split() if not listing.returncode)


class ShimCompiler(Nvcc):
    """Builds the host code that both compilers' cases share. It has no target."""

    name = "shim"
    side = "host"
    outputs = (".so",)
    largest_batch = 6 * PLACES_IN_A_BATCH
    seconds_to_start, seconds_for_each = 12, 0.3
    has_target = False

    def flags(self, target: Target | None) -> list[str]:
        host = "-Xcompiler=-fPIC,-fvisibility=hidden,-O0"
        return [*_NVCC_FLAGS, "--shared", host, "-Xlinker=-s", "-o", "batch.so"]

    def command(self, target: Target | None) -> list[str]:
        return [*super().command(target), f"-L{self.tools.toolkit.runtime_library.parent}"]

    def identity(self, target: Target | None) -> list[str]:
        return [*super().identity(target), self.tools.host_compiler.version]

    def translation_unit(self, code: str) -> str:
        # nvcc always makes a device pass too. Giving it nothing saves a third of the time.
        return f"#ifndef __CUDA_ARCH__\n{code}\n#endif\n"


class PlainCxx(Compiler):
    """Builds device code that is also plain C++."""

    name = "host"
    outputs = (".native",)
    largest_batch = 48
    seconds_to_start, seconds_for_each = 2, 0.5
    has_target = False

    @property
    def version(self) -> str:
        return self.tools.host_compiler.version

    def flags(self, target: Target | None) -> list[str]:
        # CUTLASS names device functions that it never declares here, and reads arrays through other types.
        lenient = ["-fpermissive", "-fno-strict-aliasing", "-w"]
        return ["-xc++", "-std=c++17", "-O1", *lenient, "-shared", "-fPIC", "-o", "batch.native"]

    def command(self, target: Target | None) -> list[str]:
        return [
            str(self.tools.host_compiler.path),
            *self.tools.include_flags,
            *self.flags(target),
            SOURCE_FILE,
        ]


KERNEL_COMPILERS: dict[str, type[Compiler]] = {
    compiler.name: compiler for compiler in (Nvcc, Nvrtc, PlainCxx)
}
