"""Finds the CUDA toolkit and the host compiler, and asks them what they are."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conformance.errors import UsageError
from conformance.toolchain import nvrtc
from conformance.toolchain.headers import content_digest, files_under

INSTALL_HINT = "Run `pip install 'cuda-toolkit[nvcc,nvrtc,cccl,cudart]<13.2'`, or give --cuda-home=DIR."

# The toolkit's own headers that kernels reach. Libraries such as cuBLAS share the folder, and do not count.
# Nor does crt/nvfunctional, which the wheels lack: they and the full toolkit share a cache.
_HEADER_PATTERNS = (
    "cuda.h",
    "cuda_runtime*",
    "cuda_fp*",
    "cuda_bf16*",
    "cuComplex.h",
    "vector_*",
    "crt/*.h*",
)


def _ask(*command: str | Path) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise UsageError(f"{command[0]} does not work: {error}") from None


@dataclass(frozen=True)
class Toolkit:
    """One CUDA installation. Both compilers and their headers come from it."""

    home: Path

    @property
    def nvcc(self) -> Path:
        return self.home / "bin" / "nvcc"

    @cached_property
    def sanitizer(self) -> Path:
        found = shutil.which("compute-sanitizer", path=f"{self.home / 'bin'}{os.pathsep}{os.environ['PATH']}")
        if not found:
            raise UsageError(
                f"compute-sanitizer is neither in {self.home / 'bin'} nor on PATH. "
                "It is part of NVIDIA's full CUDA toolkit."
            )
        return Path(found)

    @cached_property
    def include_folders(self) -> list[Path]:
        include = self._find("cuda_runtime.h", "targets/*/include", "include").parent
        return [include, *include.glob("cccl")]

    @cached_property
    def runtime_library(self) -> Path:
        return self._find_library("libcudart_static.a")

    @cached_property
    def nvrtc_library(self) -> Path:
        return self._find_library("libnvrtc.so*")

    @cached_property
    def nvcc_version(self) -> str:
        match = re.search(r", V([\d.]+)", _ask(self.nvcc, "--version"))
        if not match:
            raise UsageError(f"{self.nvcc} --version does not answer as nvcc does. {INSTALL_HINT}")
        return match[1]

    @cached_property
    def nvrtc_version(self) -> str:
        try:
            return nvrtc.Nvrtc(self.nvrtc_library).full_version()
        except OSError as error:
            raise UsageError(f"NVRTC does not load: {error}. {INSTALL_HINT}") from None

    @cached_property
    def capabilities(self) -> list[int]:
        """The compute capabilities that it compiles for, oldest first."""
        return sorted(map(int, re.findall(r"sm_(\d+)", _ask(self.nvcc, "--list-gpu-code"))))

    @cached_property
    def header_digest(self) -> str:
        include, libcudacxx = self.include_folders[0], self.include_folders[-1] / "cuda"
        if not libcudacxx.is_dir():
            raise UsageError(f"the CUDA toolkit in {self.home} has no CCCL headers. {INSTALL_HINT}")
        files = [file for pattern in _HEADER_PATTERNS for file in include.glob(pattern) if file.is_file()]
        return content_digest(include, files + files_under(libcudacxx))

    def _find_library(self, pattern: str) -> Path:
        return self._find(pattern, "targets/*/lib", "lib64", "lib", "lib/*-linux-gnu")

    def _find(self, pattern: str, *folders: str) -> Path:
        for folder in folders:
            if found := sorted(self.home.glob(f"{folder}/{pattern}")):
                return found[0]
        raise UsageError(f"the CUDA toolkit in {self.home} has no {pattern.rstrip('*')}. {INSTALL_HINT}")


def find_toolkit(home: Path | None) -> Toolkit:
    """The toolkit in `home`; or else the installed wheels, and then the one of the nvcc on PATH."""
    if home is not None:
        if not (home / "bin" / "nvcc").is_file():
            raise UsageError(
                f"no CUDA compiler: {home} has no bin/nvcc. "
                "Point --cuda-home or CUDA_HOME at a CUDA toolkit, or unset both for the installed wheels."
            )
        return Toolkit(home.resolve())
    for folder in sys.path:
        if wheels := sorted(Path(folder).glob("nvidia/cu*/bin/nvcc")):
            return Toolkit(wheels[-1].parents[1].resolve())
    if on_path := shutil.which("nvcc"):
        # What is on PATH can be a wrapper script, so ask nvcc where it really is.
        steps = subprocess.run([on_path, "--dryrun", "-E", "probe.cu"], capture_output=True, text=True).stderr
        here = re.search(r"_HERE_=(.*)", steps)
        return Toolkit((Path(here[1]) if here else Path(on_path).resolve().parent).resolve().parent)
    raise UsageError(f"no CUDA compiler: nvcc is neither installed as a wheel nor on PATH. {INSTALL_HINT}")


@dataclass(frozen=True)
class HostCompiler:
    path: Path

    @cached_property
    def version(self) -> str:
        return _ask(self.path, "--version").partition("\n")[0]


def find_host_compiler() -> HostCompiler:
    """The C++ compiler behind nvcc: g++, unless nvcc's own variable NVCC_CCBIN names another."""
    wanted = os.environ.get("NVCC_CCBIN") or "g++"
    found = shutil.which("g++", path=wanted) if Path(wanted).is_dir() else shutil.which(wanted)
    if not found:
        raise UsageError(
            f"no host compiler: nvcc needs {wanted}, which was not found. "
            "Install it, on Debian and Ubuntu with `apt-get install g++`."
        )
    return HostCompiler(Path(found))
