"""Calls a kernel's plan in its host shim, and lets the plan call back.

The interface is the struct `Harness` in kernels/templates/harness.cuh. It is read from there, so that C++ and
Python cannot come to differ.
"""

import ctypes
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from conformance.execution.traces import loaded_once
from conformance.verdict import Failure, FailureKind

_MEMBER = re.compile(r"([\w:]+\*?) \(\*(\w+)\)\(([^)]*)\);")
_C_TYPES: dict[str, Any] = {
    "void": None,
    "void*": ctypes.c_void_p,
    "char*": ctypes.c_char_p,
    "int": ctypes.c_int,
    "double": ctypes.c_double,
    "std::int64_t": ctypes.c_int64,
    "std::uint32_t": ctypes.c_uint32,
    "std::uint64_t": ctypes.c_uint64,
}


@dataclass(frozen=True)
class Call:
    name: str
    parameters: tuple[str, ...]
    prototype: Any


def _c_type(spelling: str) -> Any:
    plain = spelling.replace(" const", "")
    return _C_TYPES[plain] if plain in _C_TYPES else ctypes.POINTER(_c_type(plain.removesuffix("*")))


@cache
def _header() -> str:
    return (files("conformance.kernels") / "templates" / "harness.cuh").read_text()


@cache
def interface() -> tuple[Call, ...]:
    """The members of `Harness`, in order."""
    calls = []
    for result, name, declared in _MEMBER.findall(_header()):
        parameters = [each.strip().rsplit(" ", 1) for each in declared.split(",") if each]
        prototype = ctypes.CFUNCTYPE(_c_type(result), *(_c_type(kind) for kind, _ in parameters))
        calls.append(Call(name, tuple(label for _, label in parameters), prototype))
    return tuple(calls)


def call_plan(
    library: Path, symbol: str, answers: object, function: str = "", trace: Path | None = None
) -> None:
    """Runs the plan. Each call that it makes goes to the method of `answers` that has its name.

    If the plan calls a user's `function`, the library is unloaded afterwards. That code may keep a workspace
    in a static variable, and the next problem has other memory. So is a library that is traced.
    """
    errors: list[Exception] = []

    def callback(call: Call) -> Any:
        method = getattr(answers, call.name)

        def guarded(*given: Any) -> Any:
            try:
                values = (each.decode() if isinstance(each, bytes) else each for each in given)
                return method(**dict(zip(call.parameters, values, strict=True)))
            except Exception as error:
                # ctypes would print it and carry on. 1 is a value that the shim can divide by.
                errors.append(error)
                return 1

        return call.prototype(guarded)

    callbacks = list(map(callback, interface()))
    harness = (ctypes.c_void_p * len(callbacks))(
        *(ctypes.cast(each, ctypes.c_void_p).value for each in callbacks)
    )
    if function or trace:
        with loaded_once(library, trace) as loaded:
            refusal = _plan_in(loaded, symbol)(harness)
    else:
        refusal = _plan_function(library, symbol)(harness)
    if errors:
        raise errors[0]
    if refusal:
        cause = refusal.decode(errors="replace")
        if f'kLateFailure = "{cause}"' in _header():
            raise Failure(FailureKind.FAULT, cause)
        raise Failure(FailureKind.REFUSED, f"{function or 'CUTLASS'} refused a legal problem: {cause}")


@cache
def _plan_function(library: Path, symbol: str) -> Any:
    return _plan_in(ctypes.CDLL(str(library)), symbol)


def _plan_in(library: ctypes.CDLL, symbol: str) -> Any:
    function = library[f"{symbol}_plan"]
    function.restype = ctypes.c_char_p
    return function
