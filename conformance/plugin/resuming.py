"""`--resume`: which results of an earlier run still stand."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.reporting.junit import Result, Status, read_junit
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.testgen.registry import families, family_of
from conformance.toolchain.cache import make_key
from conformance.toolchain.compilers import ShimCompiler

_PREFIX = "input_"
# The other inputs are options, and go by their flags.
_DIFFERENCES = {
    "headers": "other CUTLASS headers",
    "tools": "other compilers or toolkit headers",
    "harness": "another release of conformance",
    "known_issues": "other known issues",
    "problems": "other shapes in --problems",
}


@dataclass(frozen=True)
class EarlierRun:
    """The JUnit file that `--resume` names. Its verdicts stand only if this run has the same inputs."""

    path: str
    run_properties: dict[str, str]
    results: dict[str, Result]
    """By name, those that have a verdict."""

    @classmethod
    def read(cls, path: Path) -> "EarlierRun":
        file = read_junit(path)
        if "format" not in file.run_properties:
            raise UsageError(f"--resume: {path} is no JUnit file of a conformance run.")
        if file.results and f"{_PREFIX}headers" not in file.run_properties:
            raise UsageError(f"--resume: {path} does not record its headers, tools and options.")
        # A failure of no kind is an exception in the harness. A worker that started late may have seen other
        # headers than the run's first.
        verdicts = [
            result
            for result in file.results
            if (result.status is not Status.FAILED or "failure" in result.properties)
            and result.setup.cutlass_headers == file.run_properties[f"{_PREFIX}headers"]
        ]
        # Of a case that came twice, the worse.
        verdicts.sort(key=lambda result: -result.status.rank)
        return cls(str(path), file.run_properties, {result.name: result for result in verdicts})

    def as_plain_data(self) -> list[Any]:
        """For xdist's workers, which may be on other hosts."""
        results = [(r.name, r.status.value, r.text, r.properties) for r in self.results.values()]
        return [self.path, self.run_properties, results]

    @classmethod
    def from_plain_data(cls, path: str, run_properties: dict[str, str], results: list[Any]) -> "EarlierRun":
        return cls(
            path,
            run_properties,
            {name: Result(name, Status(status), *rest) for name, status, *rest in results},
        )

    def check(self, run_properties: Mapping[str, str]) -> None:
        """Refuses to go on from a run that was not this one."""
        # A run that was ended before its first result has recorded nothing.
        differences = [
            _difference(name, self.run_properties[name], now)
            for name, now in run_properties.items()
            if self.run_properties.get(name, now) != now and name != "cases"
        ]
        if differences:
            raise UsageError(f"--resume: {self.path} is from a run with {'; '.join(differences)}.")

    def result_of(self, case: Case) -> Result | None:
        """A kernel that its name does not determine runs again: its own files may have changed."""
        return self.results.get(case.name) if family_of(case.kernel).is_determined_by_name else None


def _difference(label: str, was: str, now: str) -> str:
    name = label.removeprefix(_PREFIX)
    if name == "selection":
        return "another selection of cases"
    what = "the device" if name == "device" else f"--{name.replace('_', '-')}"
    return _DIFFERENCES.get(name, f"{what} {was}, not {now}")


def inputs_of(environment: Environment) -> dict[str, str]:
    """All that a shipped kernel's verdict depends on, as properties of the run for JUnit."""
    settings, device = environment.settings, environment.device
    issues = [[getattr(issue, field.name) for field in fields(issue)] for issue in environment.issues]
    driver = f" with a driver for CUDA {device.driver_cuda}" if device and device.is_gpu else ""
    inputs = {
        "headers": environment.tools.headers_digest,
        "tools": _tools_digest(environment),
        "harness": _harness_digest(),
        "device": device.name + driver if device else "none",
        "known_issues": make_key(json.dumps(issues, default=_spelled))[:16],
        "problems": make_key(repr(environment.shapes))[:16],
        "compilers": ",".join(settings.compilers),
        "kernel_timeout": f"{settings.kernel_timeout:g}",
        "data_seed": str(settings.data_seed),
        **{
            name: str(getattr(settings, name) or "none")
            for name in ("level", "target", "sanitize", "random_problems")
        },
    }
    return {_PREFIX + name: value for name, value in inputs.items()}


def _spelled(value: object) -> object:
    """Returns a value as text that is the same in every process, which the order of a set is not."""
    return sorted(map(str, value)) if isinstance(value, frozenset) else repr(value)


def _tools_digest(environment: Environment) -> str:
    tools = environment.tools
    compilers = list(map(environment.compiler, (ShimCompiler.name, *environment.settings.compilers)))
    programs = [name for compiler in compilers for name in compiler.programs]
    identities = [word for compiler in compilers for word in compiler.identity(None)]
    return make_key(tools.dependencies.fingerprint(programs, ()), tools.toolkit_headers_digest, *identities)[
        :16
    ]


def _harness_digest() -> str:
    """Other code may give a case other problems. A family from outside the package counts too."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    homes = dict.fromkeys(family.file("suites.py").parent for family in families())
    outside = (file for home in homes if not home.is_relative_to(package) for file in sorted(home.iterdir()))
    for file in chain(sorted(package.rglob("*")), outside):
        if file.suffix in (".py", ".j2", ".cuh") and file.parent.name != "suites":
            digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
