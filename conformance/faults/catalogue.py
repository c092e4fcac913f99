"""The catalogue of faults, and how one gets into a copy of the headers."""

import re
import shutil
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from conformance.kernels.kernel import Kernel
from conformance.kernels.names import parse_kernel


@dataclass(frozen=True)
class Fault:
    id: str
    group: str
    kernel: Kernel
    """One that runs the faulty code."""
    header: str
    """Relative to include/cutlass."""
    find: str
    put: str
    missed_on_gpu: str = ""
    """Why a GPU may not show it."""
    missed_on_cpu: str = ""

    def plant(self, include: Path, copy: Path) -> bool:
        """Copies `include` to `copy` with the fault in it. False if those headers have no place for it."""
        header = Path("cutlass", self.header)
        clean = (include / header).read_text(errors="replace") if (include / header).is_file() else ""
        faulty = re.sub(self.find, self.put, clean)
        if faulty == clean:
            return False
        # copyfile leaves the copy writable where the original is not.
        shutil.copytree(include, copy, copy_function=shutil.copyfile)
        (copy / header).write_text(faulty)
        return True


@cache
def catalogue() -> tuple[Fault, ...]:
    content = tomllib.loads((files("conformance.faults") / "catalogue.toml").read_text())
    kernels = {label: parse_kernel(name) for label, name in content["kernels"].items()}
    return tuple(
        Fault(id=name, **fields | {"kernel": kernels[fields["kernel"]]})
        for name, fields in content["faults"].items()
    )
