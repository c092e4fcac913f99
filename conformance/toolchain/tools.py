"""The headers and programs of one run, and the names by which the cache knows their files."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from conformance.toolchain.cache import make_key
from conformance.toolchain.dependencies import Dependencies
from conformance.toolchain.headers import UTILITIES, Cutlass, headers_under
from conformance.toolchain.snapshot import Snapshot
from conformance.toolchain.toolkit import HostCompiler, NvccSteps, Toolkit

# JUnit files store a tree's digest, so it must not change with the cache's format.
_TREE_DIGEST_FORMAT = 2

# Compilers reach CUTLASS and the toolkit through links of these names in their working folder. So what they
# report names no place, and a path may hold commas and quotes, which nvcc would not pass on.
CUTLASS_ROOT, TOOLKIT_ROOT = "CUTLASS-headers", "CUDA-toolkit"
# nvcc finds its own headers and programs from its own folder, which a wrapper script may not be in.
_NVCC_ROOT = "nvcc-folder"

CUTLASS_FOLDERS = (CUTLASS_ROOT, f"{CUTLASS_ROOT}/{UTILITIES}")


@dataclass(frozen=True)
class Tools:
    """The CUTLASS tree, the CUDA toolkit and the host compiler of one run.

    Builds reach the first two through links with fixed names in their working folder. So no binary and no key
    holds a path of the machine, and a cache can move to another.
    """

    cutlass: Cutlass
    toolkit: Toolkit
    host_compiler: HostCompiler
    snapshot: Snapshot = field(default_factory=Snapshot, compare=False)

    @cached_property
    def nvcc_steps(self) -> NvccSteps:
        return self.toolkit.nvcc_steps(self.host_compiler)

    @cached_property
    def dependencies(self) -> Dependencies:
        roots = {CUTLASS_ROOT: self.cutlass.include, TOOLKIT_ROOT: self.toolkit.home}
        return Dependencies(roots | {_NVCC_ROOT: self.nvcc_steps.folder}, self.snapshot)

    def link_roots(self, folder: Path) -> None:
        for root in (CUTLASS_ROOT, TOOLKIT_ROOT):
            (folder / root).symlink_to(self.dependencies.roots[root])

    def in_toolkit(self, path: Path) -> str:
        return f"{TOOLKIT_ROOT}/{path.relative_to(self.toolkit.home)}"

    def without_nvcc_folder(self, text: str) -> str:
        return text.replace(f"{self.nvcc_steps.folder}/", f"{_NVCC_ROOT}/")

    @cached_property
    def include_path(self) -> list[str]:
        """For a compiler that does not find the toolkit's headers itself."""
        return [*CUTLASS_FOLDERS, *map(self.in_toolkit, self.toolkit.include_folders)]

    @cached_property
    def added_include_path(self) -> list[str]:
        """What the environment adds for g++, and so for nvcc."""
        values = (os.environ.get(name, "") for name in ("CPATH", "CPLUS_INCLUDE_PATH"))
        return [folder for value in values for folder in value.split(os.pathsep) if folder]

    @cached_property
    def headers_digest(self) -> str:
        """A digest of all of CUTLASS's tree. It tells two trees of one version apart, wherever they lie."""
        return self._digest_under(self.cutlass.include)[:16]

    @cached_property
    def toolkit_headers_digest(self) -> str:
        include = self.toolkit.include_folders[0]
        own = sorted(path.name for path in include.glob("*.h*") if path.is_file())
        return make_key(
            *self.snapshot.digests(f"{include}/{name}" for name in own),
            *map(self._digest_under, (include / "crt", self.toolkit.libcudacxx)),
        )

    def _digest_under(self, folder: Path) -> str:
        names = headers_under(folder)
        digests = self.snapshot.digests(f"{folder}/{name}" for name in names)
        return hashlib.sha256(json.dumps([_TREE_DIGEST_FORMAT, *names, *digests]).encode()).hexdigest()
