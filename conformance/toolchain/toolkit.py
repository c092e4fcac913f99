"""Finds the CUDA toolkit and the host compiler, and asks them what they are."""

import os
import re
import shutil
import string
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from conformance.errors import UsageError
from conformance.toolchain import nvrtc

INSTALL_HINT = (
    "Run `pip install 'cuda-toolkit[nvcc,nvrtc,cccl,cudart,crt,nvvm,curand]>=13.0,<14'`, "
    "or give --cuda-home=DIR."
)
OLDEST_CUDA, NEWEST_CUDA = Version("12.9"), Version("13.5")

_SECONDS_TO_ANSWER = 120


def _ask(*command: str | Path) -> str:
    """Runs a tool, and returns all that it prints."""
    try:
        return subprocess.check_output(
            command, stderr=subprocess.STDOUT, errors="replace", timeout=_SECONDS_TO_ANSWER
        )
    except subprocess.CalledProcessError as error:
        cause = error.output.strip().rpartition("\n")[2] or error
        raise UsageError(f"{command[0]} does not work: {cause}") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"{command[0]} does not work: {error}") from None


@dataclass(frozen=True)
class HostCompiler:
    path: Path

    @cached_property
    def version(self) -> str:
        return _ask(self.path, "--version").partition("\n")[0]

    @cached_property
    def programs(self) -> list[str]:
        """The compiler's executable, and the programs that it starts."""
        steps = (_ask(self.path, f"-print-prog-name={name}").strip() for name in ("cc1plus", "as", "ld"))
        return [str(self.path), *filter(None, map(shutil.which, steps))]


@dataclass(frozen=True)
class NvccSteps:
    """What nvcc says that it would do for a build."""

    folder: Path
    commands: str
    """They have all that nvcc.profile and the environment add."""
    programs: list[str]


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
            return _ask(*self.nvrtc_command).strip()
        except UsageError as error:
            cause = str(error).partition(" does not work: ")[2]
            raise UsageError(f"NVRTC does not load: {cause}. {INSTALL_HINT}") from None

    @property
    def nvrtc_command(self) -> list[str]:
        return [sys.executable, "-I", "-S", nvrtc.__file__, str(self.nvrtc_library)]

    def check_version(self) -> None:
        if Version(self.nvcc_version) < OLDEST_CUDA:
            raise UsageError(
                f"CUDA {self.nvcc_version} in {self.home} is too old. The oldest that works is {OLDEST_CUDA}."
            )

    def nvcc_steps(self, host_compiler: HostCompiler) -> NvccSteps:
        listing = _ask(self.nvcc, "--dryrun", "--keep", "--shared", f"-ccbin={host_compiler.path}", "any.cu")
        variables = dict(re.findall(r"^#\$ (\w+)=(.*)", listing, re.MULTILINE))
        commands = re.findall(r"^#\$ (?!\w+=|rm )(.*)", listing, re.MULTILINE)
        if not (commands and variables.keys() >= {"_HERE_", "PATH"}):
            raise UsageError(f"{self.nvcc} --dryrun does not answer as nvcc does. {INSTALL_HINT}")
        first_words = {re.findall(r'(?:"[^"]*"|\S)+', command)[0].replace('"', "") for command in commands}
        names = (string.Template(word).safe_substitute(variables) for word in first_words)
        programs = [shutil.which(name, path=variables["PATH"]) for name in names]
        programs += [f"{variables['_HERE_']}/nvcc"]
        programs += map(str, Path(variables.get("NVVMIR_LIBRARY_DIR", os.devnull)).glob("*.bc"))
        return NvccSteps(Path(variables["_HERE_"]), "\n".join(commands), sorted(filter(None, programs)))

    @cached_property
    def capabilities(self) -> list[int]:
        """The compute capabilities that it compiles for, oldest first."""
        return sorted(map(int, re.findall(r"sm_(\d+)", _ask(self.nvcc, "--list-gpu-code"))))

    @cached_property
    def libcudacxx(self) -> Path:
        if not (folder := self.include_folders[-1] / "cuda").is_dir():
            raise UsageError(f"the CUDA toolkit in {self.home} has no CCCL headers. {INSTALL_HINT}")
        return folder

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
        steps = _ask(on_path, "--dryrun", "-E", "probe.cu")
        here = re.search(r"_HERE_=(.*)", steps)
        return Toolkit((Path(here[1]) if here else Path(on_path).resolve().parent).resolve().parent)
    raise UsageError(f"no CUDA compiler: nvcc is neither installed as a wheel nor on PATH. {INSTALL_HINT}")


def find_host_compiler() -> HostCompiler:
    """The C++ compiler behind nvcc: g++, unless nvcc's own variable NVCC_CCBIN names another."""
    wanted = os.environ.get("NVCC_CCBIN") or "g++"
    found = shutil.which("g++", path=wanted) if Path(wanted).is_dir() else shutil.which(wanted)
    if not found:
        raise UsageError(
            f"no host compiler: nvcc needs {wanted}, which was not found. "
            "Install it, on Debian and Ubuntu with `apt-get install g++`."
        )
    return HostCompiler(Path(found).absolute())
