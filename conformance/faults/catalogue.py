"""The catalogue of faults, and how one gets into a copy of the headers."""

import re
import shutil
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from conformance.kernels.kernel import Kernel
from conformance.testgen.registry import families, parse_kernel


@dataclass(frozen=True)
class Fault:
    """A bug to plant in a copy of CUTLASS's headers, so as to see whether an ordinary case catches it.

    Each match of the regular expression `find` in `header` becomes `put`. docs/faults.md has the fields.
    """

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

    @property
    def is_race(self) -> bool:
        """Whether it breaks a rule of synchronisation, which a GPU shows only if its timing allows."""
        return self.group.endswith("races")

    def plant(self, include: Path, copy: Path) -> bool:
        """Copies `include` to `copy` with the fault in it. False if those headers have no place for it."""
        header = Path("cutlass", self.header)
        clean = (include / header).read_text(errors="replace") if (include / header).is_file() else ""
        faulty = re.sub(self.find, self.put, clean)
        if faulty == clean:
            return False
        copy_with(include, copy, header, faulty)
        return True


def copy_with(include: Path, copy: Path, header: Path, text: str) -> None:
    """Copies the headers, and gives one of them another text."""
    # copyfile leaves the copy writable where the original is not.
    shutil.copytree(include, copy, copy_function=shutil.copyfile)
    (copy / header).write_text(text, "utf-8", "surrogateescape")
    (copy.parent / "tools").symlink_to(include.parent / "tools")


def catalogue() -> tuple[Fault, ...]:
    """From the `faults.toml` of every family."""
    files = dict.fromkeys(family.file("faults.toml") for family in families())
    return tuple(fault for file in files if file.is_file() for fault in _read(file))


@cache
def _read(file: Path) -> list[Fault]:
    content = tomllib.loads(file.read_text(encoding="utf-8"))
    kernels = {label: parse_kernel(name) for label, name in content["kernels"].items()}
    return [
        Fault(id=name, **fields | {"kernel": kernels[fields["kernel"]]})
        for name, fields in content["faults"].items()
    ]
