"""`python -m benchmarks.baseline NAME...` builds each case alone, as cutlass_cppgen does."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from conformance.arch import Target
from conformance.kernels.source import Source, render
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case, parse_cases
from conformance.toolchain.compilation import Unit
from conformance.toolchain.compilers import ShimCompiler


class TargetedShim(ShimCompiler):
    def flags(self, target: Target | None) -> list[str]:
        return [*super().flags(target), f"-arch={target}"]


class PlainShim(Unit):
    """With the device pass that nvcc makes unless it is kept from it."""

    @cached_property
    def source(self) -> Source:
        return render(self.kernel, "host", plain_kernels=True)


def alone(folder: Path, case: Case) -> Environment:
    """Each case has a cache of its own, so that no two share a shim."""
    settings = Settings(run_on="none", kernel_cache=folder / case.name)
    return Environment(settings, "baseline", report=lambda line: None)


def _build(case: Case) -> None:
    environment = alone(Path(), case)
    # Found once: cutlass_cppgen does not fingerprint its headers at all.
    environment.tools = _SHARED.tools
    binary, _ = environment.units(case)
    environment.builder.get(binary)
    environment.builder.get(PlainShim(case.kernel, TargetedShim(environment.tools), binary.target))


_SHARED = Environment(Settings(run_on="none"), "baseline")

if __name__ == "__main__":
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(_build, (case for name in sys.argv[1:] for case in parse_cases(name))))
