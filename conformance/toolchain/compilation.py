"""One run of one compiler over a batch of kernels, in a folder of its own."""

import shutil
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conformance.arch import Target
from conformance.kernels.kernel import Kernel
from conformance.kernels.source import Source, render
from conformance.toolchain.cache import make_key
from conformance.toolchain.compilers import SOURCE_FILE, Compiler
from conformance.toolchain.diagnostics import outside_cause
from conformance.toolchain.processes import ProcessGroup
from conformance.toolchain.tools import CUTLASS_ROOT
from conformance.verdict import MachineTrouble

# Below 4 GB by what a compiler can take between two looks at it.
_MOST_BYTES_FOR_A_BATCH = 3.7e9
_LEAST_FREE_BYTES = 256 << 10


class Killed(MachineTrouble):
    """A compiler was ended from outside or ran out of memory. A smaller batch may get through."""


@dataclass(frozen=True)
class Unit:
    """One kernel for one compiler: what the cache has an entry for."""

    kernel: Kernel
    compiler: Compiler
    target: Target | None

    @cached_property
    def source(self) -> Source:
        return render(self.kernel, self.compiler.side)

    @cached_property
    def recipe(self) -> str:
        """What units must have in common to share a compile. They then read the same headers too."""
        return make_key(self.source.prelude, *self.own_options, *self.compiler.identity(self.target))

    @cached_property
    def key(self) -> str:
        """All that its binary depends on, but for the content of headers and tools."""
        return make_key(self.recipe, self.source.body)

    @property
    def own_folders(self) -> list[str]:
        of_cutlass = (f"{CUTLASS_ROOT}/../{folder}" for folder in self.kernel.folders_of_cutlass)
        return [*map(str, self.kernel.include_folders), *of_cutlass]

    @property
    def own_options(self) -> list[str]:
        return [*(f"-I{folder}" for folder in self.own_folders), *self.kernel.flags_for(self.compiler.name)]

    @property
    def file_name(self) -> str:
        """What diagnostics call this unit's part of a batch."""
        return f"kernel-{self.key[:12]}.cu"


Batch = list[Unit]


@dataclass(frozen=True)
class Compilation:
    """What one run of a compiler left: its messages, its output files by suffix, and what it read."""

    exit_code: int
    log: str
    outputs: dict[str, bytes]
    reads: list[str]
    """The headers and programs that it used, as `Dependencies` names them. A failure may list only some."""


def compile_batch(model: Unit, batch: Batch, processes: ProcessGroup) -> Compilation:
    """Compile `batch` after the prelude, and with the compiler and target, of `model`.

    An exit code other than 0 is about the code. Any other cause raises MachineTrouble.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
            return _compile_in(Path(folder), model, batch, processes)
    except OSError as error:
        place = error.filename or "the temporary folder"
        raise MachineTrouble(f"cannot build, because of {place}: {error.strerror}") from None


def _compile_in(folder: Path, model: Unit, batch: Batch, processes: ProcessGroup) -> Compilation:
    compiler, prelude = model.compiler, model.source.prelude
    # Numbered as in each kernel's source alone, which is the file that a failure leaves behind.
    first_line = prelude.count("\n") + 1
    bodies = (f'#line {first_line} "{unit.file_name}"\n{unit.source.body}' for unit in batch)
    source = folder / SOURCE_FILE
    source.write_text(prelude + "".join(bodies))
    compiler.tools.link_roots(folder)
    command = [*compiler.command(model.target), *model.own_options]
    exit_code, output = processes.run(command, folder, _MOST_BYTES_FOR_A_BATCH if len(batch) > 1 else None)
    log, headers = compiler.log_and_headers(folder, output)
    cause = outside_cause(log, exit_code) if exit_code else None
    # Also after a success: not every step of a compiler notices that its output was cut short.
    if _is_full(folder) or (cause and cause.is_about_space):
        raise MachineTrouble(f"the temporary folder {folder.parent} is full. TMPDIR names another")
    if cause:
        raise Killed(f"{compiler.name} could not finish: {cause.text}")
    if exit_code == 0 and not any(name.startswith(CUTLASS_ROOT) for name in headers):
        raise MachineTrouble(f"{compiler.name} {compiler.version} does not say which headers it read")
    outputs = {
        suffix: source.with_suffix(suffix).read_bytes() for suffix in compiler.outputs if not exit_code
    }
    return Compilation(exit_code, log, outputs, sorted({*headers, *compiler.programs}))


def _is_full(folder: Path) -> bool:
    usage = shutil.disk_usage(folder)
    # Some file systems give no size at all.
    return usage.total > 0 and usage.free < _LEAST_FREE_BYTES
