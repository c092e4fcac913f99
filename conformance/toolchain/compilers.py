"""What turns source into files: nvcc, NVRTC, g++, and nvcc again for the host shim."""

import os
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import ClassVar

from conformance.arch import Target
from conformance.kernels.kernel import PLACES_IN_A_BATCH
from conformance.kernels.source import Side
from conformance.toolchain import nvrtc
from conformance.toolchain.dependencies import read_makefile_rule
from conformance.toolchain.tools import CUTLASS_FOLDERS, Tools

SOURCE_FILE = "batch.cu"

_RULE_FILE = "batch.d"
_LIST_HEADERS = ("-MD", "-MF", _RULE_FILE)
# With --keep, a step that fills the disk leaves it full, and so shows why it failed.
_NVCC_FLAGS = ("-std=c++17", "--expt-relaxed-constexpr", "-w", "--keep")
_SECONDS_TO_PREPROCESS = 120


@dataclass(frozen=True)
class Compiler(ABC):
    """One way to turn a batch of sources into files.

    A subclass gives the command and its flags, and `compilation.py` runs it. `identity` goes into the cache's
    key, so it must have everything that can change the output and is no file's content. The class variables
    are rough costs, by which `batching.py` divides the work.
    """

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

    @cached_property
    def programs(self) -> list[str]:
        """The executables and libraries that a build uses, as `Dependencies` names them."""
        return self.tools.host_compiler.programs

    def identity(self, target: Target | None) -> list[str]:
        """What the output depends on, besides the source and the content of headers and programs."""
        return [self.name, self.version, *self.flags(target), *self.programs, *self.tools.added_include_path]

    def log_and_headers(self, folder: Path, output: str) -> tuple[str, list[str]]:
        """After `command` ran in `folder`: its messages, and the headers that it says it read."""
        rule = folder / _RULE_FILE
        return output, self._named(
            read_makefile_rule(os.fsdecode(rule.read_bytes())) if rule.exists() else []
        )

    def _named(self, paths: list[str]) -> list[str]:
        return list(filter(self.tools.dependencies.is_named, map(self.tools.without_nvcc_folder, set(paths))))

    def is_denied(self, header: str, part: str) -> bool:
        """Whether CUTLASS's `header` includes the file `part` for other compilers, and not for this one."""
        return False


class Nvcc(Compiler):
    """Builds device code with nvcc, as a cubin and its PTX."""

    name = "nvcc"

    @property
    def version(self) -> str:
        return self.tools.toolkit.nvcc_version

    def flags(self, target: Target | None) -> list[str]:
        # nvcc's own -MD would preprocess the source a second time, as host code, which a cubin has none of.
        list_headers = f"-Xcompiler={','.join(_LIST_HEADERS)}"
        return [*_NVCC_FLAGS, list_headers, "--cubin", f"-arch={target}", "-Xptxas=-v"]

    def command(self, target: Target | None) -> list[str]:
        tools = self.tools
        paths = [f"-ccbin={tools.host_compiler.path}", *(f"-I{folder}" for folder in CUTLASS_FOLDERS)]
        return [str(tools.toolkit.nvcc), *paths, *self.flags(target), SOURCE_FILE]

    @cached_property
    def programs(self) -> list[str]:
        tools = self.tools
        steps = map(tools.without_nvcc_folder, tools.nvcc_steps.programs)
        return [tools.in_toolkit(tools.toolkit.nvcc), *steps, *tools.host_compiler.programs]

    def identity(self, target: Target | None) -> list[str]:
        added_flags = (os.environ.get(name, "") for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"))
        steps = self.tools.without_nvcc_folder(self.tools.nvcc_steps.commands)
        return [*super().identity(target), *added_flags, steps]


class Nvrtc(Compiler):
    """Builds the same source with NVRTC, in a process of its own."""

    name = "nvrtc"

    @property
    def version(self) -> str:
        return self.tools.toolkit.nvrtc_version

    def flags(self, target: Target | None) -> list[str]:
        # NVRTC has no -MD. With -H its front end prints each header that it opens.
        return ["-std=c++17", "-default-device", "-w", f"-arch={target}", "--ptxas-options=-v", "-Xcudafe=-H"]

    def command(self, target: Target | None) -> list[str]:
        includes = (f"-I{folder}" for folder in self.tools.include_path)
        return [*self.tools.toolkit.nvrtc_command, SOURCE_FILE, *includes, *self.flags(target)]

    @cached_property
    def programs(self) -> list[str]:
        library = self.tools.toolkit.nvrtc_library
        return list(map(self.tools.in_toolkit, [library, *sorted(library.parent.glob(nvrtc.BUILTINS))]))

    def log_and_headers(self, folder: Path, output: str) -> tuple[str, list[str]]:
        printed, _, log = output.partition(nvrtc.LOG_FOLLOWS)
        lines = [line.lstrip(" ") for line in printed.split("\n")]
        # If it died, its last words are among the headers.
        last_words = "\n".join(line for line in lines[-3:] if not self.tools.dependencies.is_named(line))
        return log or last_words, self._named(lines)

    def is_denied(self, header: str, part: str) -> bool:
        usual, ours = (_included_by(self.tools, header, *macros) for macros in ((), ("-D__CUDACC_RTC__",)))
        return bool(ours) and part in usual - ours


@cache
def _included_by(tools: Tools, header: str, *macros: str) -> frozenset[str]:
    """File names, from the preprocessor. With an error there are none, and the build reports it."""
    include = tools.cutlass.include
    options = ["-xc++", "-std=c++17", "-M", "-MG", "-nostdinc", f"-I{include}", *macros]
    command = [str(tools.host_compiler.path), *options, str(include / header)]
    try:
        listing = subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=_SECONDS_TO_PREPROCESS)
    except (OSError, subprocess.SubprocessError):
        return frozenset()
    return frozenset(Path(name).name for name in read_makefile_rule(os.fsdecode(listing)))


class ShimCompiler(Nvcc):
    """Builds the host code that both compilers' cases share, with stand-ins in place of the CUDA runtime."""

    name = "shim"
    side = "host"
    outputs: ClassVar[tuple[str, ...]] = (".so",)
    largest_batch = 6 * PLACES_IN_A_BATCH
    seconds_to_start, seconds_for_each = 12, 0.3
    has_target = False

    def flags(self, target: Target | None) -> list[str]:
        # An integer division by zero traps on x86, and gives 0 on Arm. With these it traps on both.
        traps = "-fsanitize=integer-divide-by-zero,-fsanitize-undefined-trap-on-error"
        host = f"-Xcompiler=-fPIC,-fvisibility=hidden,-O0,-ffunction-sections,-fdata-sections,{traps}"
        no_runtime = ("-cudart=none", "-cudadevrt=none", "-nodlink")
        # A CUDA call with no stand-in fails the link, unless no plan can reach it. -Bsymbolic keeps the
        # stand-ins in use in a process that has loaded the real runtime.
        linker = "-Xlinker=-s,--no-undefined,--gc-sections,-Bsymbolic"
        return [*_NVCC_FLAGS, *_LIST_HEADERS, "--shared", host, *no_runtime, linker, "-o", "batch.so"]


class WholeCompiler(ShimCompiler):
    """Builds host code together with the kernels that it launches. The result is both shim and binary."""

    name = "nvcc"
    outputs = (*Nvcc.outputs, *ShimCompiler.outputs)
    largest_batch = PLACES_IN_A_BATCH
    has_target = True

    def flags(self, target: Target | None) -> list[str]:
        for_target = f"-gencode=arch={str(target).replace('sm_', 'compute_')},code={target}"
        # A unique symbol would keep the library from being unloaded between problems.
        return [*super().flags(target), for_target, "-Xptxas=-v", "-Xcompiler=-fno-gnu-unique"]


class PlainCxx(Compiler):
    """Builds device code that is also plain C++."""

    name = "host"
    outputs: ClassVar[tuple[str, ...]] = (".native",)
    largest_batch = 48
    seconds_to_start, seconds_for_each = 2, 0.5
    has_target = False

    @property
    def version(self) -> str:
        return self.tools.host_compiler.version

    def flags(self, target: Target | None) -> list[str]:
        # CUTLASS names device functions that it never declares here, and reads arrays through other types.
        lenient = ["-fpermissive", "-fno-strict-aliasing", "-w"]
        return [
            "-xc++",
            "-std=c++17",
            "-O1",
            *lenient,
            *_LIST_HEADERS,
            "-shared",
            "-fPIC",
            "-o",
            "batch.native",
        ]

    def command(self, target: Target | None) -> list[str]:
        includes = (f"-I{folder}" for folder in self.tools.include_path)
        return [str(self.tools.host_compiler.path), *includes, *self.flags(target), SOURCE_FILE]


KERNEL_COMPILERS: dict[str, type[Compiler]] = {
    compiler.name: compiler for compiler in (Nvcc, Nvrtc, PlainCxx)
}
