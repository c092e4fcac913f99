"""Asks `cutlass_library` which kernels the profiler has."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from conformance.errors import UsageError
from conformance.names import generate
from conformance.names.instance import Instance
from conformance.toolchain.headers import find_cutlass


@dataclass(frozen=True)
class Manifest:
    """The kernels that CUTLASS builds for its profiler with CUTLASS_LIBRARY_KERNELS=all, on any GPU."""

    package: Path
    """The folder `cutlass_library`."""
    title: str

    @classmethod
    def of(cls, cutlass: Path | None) -> Self:
        """That of the checkout under test, because names change between releases. Else the installed one."""
        if cutlass:
            headers = find_cutlass(cutlass)
            package = headers.include.parent / "python" / "cutlass_library"
            if (package / "generator.py").is_file():
                return cls(package, f"the manifest of CUTLASS {headers.version} in {headers.include.parent}")
        installed = find_spec("cutlass_library")
        if installed is None or installed.origin is None:
            raise UsageError("the profiler's names need cutlass_library. Run `pip install nvidia-cutlass`.")
        title = f"the manifest of the installed CUTLASS {find_cutlass(None).version}"
        return cls(Path(installed.origin).parent, title)

    def matching(self, patterns: Sequence[str], emits: bool = True) -> Generator[Instance, None, None]:
        """Kernels as the generator makes them. It ends early if every pattern has proved a whole name."""
        lowered = [each.lower() for each in patterns]
        request = {"folder": str(self.package.parent), "patterns": lowered, "emits": emits}
        # No bytecode is written into a checkout, and the script's neighbours are not importable.
        command = [sys.executable, "-B", "-P", generate.__file__]
        with (
            tempfile.TemporaryDirectory() as folder,
            (Path(folder) / "errors").open("w+") as errors,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, cwd=folder, text=True
            ) as child,
        ):
            assert child.stdin
            assert child.stdout
            try:
                json.dump(request, child.stdin)
                child.stdin.close()
                # The generator may print remarks of its own.
                yield from (Instance(*json.loads(line)) for line in child.stdout if line.startswith('["'))
                if child.wait():
                    errors.seek(0)
                    cause = errors.read().strip().rpartition("\n")[2] or f"exit code {child.returncode}"
                    raise UsageError(f"the kernel generator in {self.package} failed: {cause}")
            finally:
                child.kill()
