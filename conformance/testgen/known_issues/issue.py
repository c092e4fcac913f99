"""Confirmed faults, the cases that have them, and the problems that each one takes out of those cases."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from packaging.specifiers import SpecifierSet

from conformance.kernels.kernel import COMPILERS, Kernel
from conformance.testgen.known_issues.scopes import FieldConditions, NamePatterns
from conformance.testgen.problem import Problem
from conformance.testgen.registry import parse_kernel
from conformance.verdict import FailureKind


@dataclass(frozen=True)
class Circumstances:
    """The tools and the device of one case, to which a known issue can be limited."""

    compiler: str
    gpu_names: tuple[str, ...]
    """Such as "NVIDIA H200", each of its words, and "sm90"; or "cpu"."""
    cuda: str
    cutlass: str


@dataclass(frozen=True)
class KnownIssue:
    """A fault that is expected, so that it neither turns every night red nor goes out of sight.

    With `problems`, the kernels in its scope skip that class of problems and run the rest. Its witness goes
    on running them and must fail, so a fix is noticed. docs/known-issues.md describes the fields.
    """

    id: str
    scopes: tuple[NamePatterns | FieldConditions, ...]
    """A kernel has the issue if it is in any of them."""
    failures: frozenset[FailureKind]
    reason: str
    link: str = ""
    problems: str | None = None
    witness_name: str | None = None
    gpus: tuple[str, ...] = ("*",)
    compilers: tuple[str, ...] = COMPILERS
    cuda: SpecifierSet = field(default_factory=SpecifierSet)
    cutlass: SpecifierSet = field(default_factory=SpecifierSet)
    is_retired: bool = False
    """Whether a user's file says that it is mended. It then holds nowhere, and its witness must pass."""

    @cached_property
    def witness(self) -> Kernel | None:
        """The kernel whose dedicated case must go on failing. With none, every case that it touches must."""
        return parse_kernel(self.witness_name) if self.witness_name else None

    @property
    def is_users(self) -> bool:
        return all(isinstance(scope, NamePatterns) for scope in self.scopes)

    def touches(self, kernel: Kernel, compiler: str = "nvcc") -> bool:
        return any(scope.has(kernel, compiler) for scope in self.scopes)

    def holds(self, kernel: Kernel, given: Circumstances) -> bool:
        """Whether the kernel has it with these tools and on this device."""
        versions = ((self.cuda, given.cuda), (self.cutlass, given.cutlass))
        return (
            not self.is_retired
            and given.compiler in self.compilers
            and self.touches(kernel, given.compiler)
            and any(fnmatchcase(name.lower(), pattern) for name in given.gpu_names for pattern in self.gpus)
            and all(not wanted or wanted.contains(version) for wanted, version in versions)
        )

    def covers(self, problem: Problem) -> bool:
        return self.problems in problem.classes
