"""Gives a class of `unittest` the methods that stand for cases."""

import uuid
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import closing
from enum import Enum
from typing import Any
from unittest import SkipTest

from conformance.errors import UsageError, unknown
from conformance.kernels.kernel import Kernel
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.running.options import read_settings
from conformance.testgen.cases import Case
from conformance.verdict import CannotRun, NotOffered


def add_methods(cls: type, kernel: Kernel, compilation_modes: Sequence[str]) -> None:
    """One for each compiler."""
    if not compilation_modes:
        raise UsageError("compilation_modes is empty, so this would test nothing.")
    for mode in [compilation_modes] if isinstance(compilation_modes, str) else compilation_modes:
        if mode.lower() not in kernel.compilers:
            raise unknown("compilation mode", mode, kernel.compilers)
        case = Case(kernel, mode.lower())
        setattr(cls, case.name, _test_method(case))


def spelled(value: Any) -> str | None:
    """Members of cutlass_library's DataType, OpcodeClass and the like have our spellings as their names."""
    return None if value is None else str(value.name if is_cutlass_enum(value) else value).lower()


def is_cutlass_enum(value: Any) -> bool:
    """Our own enumerations are strings."""
    return isinstance(value, Enum) and not isinstance(value, str)


def _test_method(case: Case) -> Callable[[Any], None]:
    def test(self: Any) -> None:
        """Runs only without the plugin, which puts an ordinary case in its place."""
        with closing(Environment(read_settings(Namespace()), uuid.uuid4().hex)) as environment:
            environment.check()
            try:
                CaseRun(case, environment).run()
            except CannotRun as need:
                raise SkipTest(f"compiled, not run: needs {need}") from None
            except NotOffered as cause:
                raise SkipTest(f"not built: {cause}") from None

    vars(test)["conformance_case"] = case
    return test
