"""The command that repeats one failed case, from any working folder."""

import os
import shlex
from pathlib import Path

from conformance.execution.device import HOST, Device
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.testgen.registry import family_of

# The other settings choose cases, or say how much is told about a failure. Paths are absolute already.
_SETTINGS = (
    *("run_on", "target", "cutlass", "cuda_home", "kernel_cache"),
    *("kernel_timeout", "compile_timeout", "sanitize", "problems", "random_problems"),
)
# The compilers read these themselves.
_VARIABLES = ("NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "CPLUS_INCLUDE_PATH")


def rerun_command(case: Case, environment: Environment, node: str, ran_on: Device | None) -> str:
    """`node` is pytest's id of the case, from the working folder."""
    settings, defaults = environment.settings, Settings()
    values = {name: getattr(settings, name) for name in _SETTINGS}
    # Left to `auto`, another machine would choose another device and target, where the fault may hide.
    if ran_on and ran_on != HOST:
        values["run_on"] = "gpu" if ran_on.is_gpu else "cpu"
    if environment.device and environment.device.is_gpu:
        values["target"] = environment.units(case)[0].target
    file, _, name = node.rpartition("::")
    if _needs_its_suite(case, Path(file)):
        words = ["pytest", "-p", "conformance.plugin", f"{Path(file).resolve()}::{name}"]
        values["level"] = settings.level
    else:
        words = ["conformance", "run", case.name]
    words += ["--data-seed", str(settings.data_seed)]
    words += [
        f"--{name.replace('_', '-')}={value}"
        for name, value in values.items()
        if value != getattr(defaults, name)
    ]
    words += [f"--known-issues={file}" for file in settings.known_issues]
    variables = [f"{name}={shlex.quote(value)}" for name in _VARIABLES if (value := os.environ.get(name))]
    return " ".join([*variables, shlex.join(words)])


def _needs_its_suite(case: Case, suite: Path) -> bool:
    """A family from outside the package may be registered in a `conftest.py`, which only pytest reads."""
    family = family_of(case.kernel)
    is_shipped = type(family).__module__.startswith("conformance.")
    return not family.is_determined_by_name or (not is_shipped and suite.is_file())
