"""Calls a kernel's plan in its host shim, and lets the plan call back.

The interface is the struct `Harness` in kernels/templates/harness.cuh. It is read from there, so that C++ and
Python cannot come to differ.
"""

import ctypes
import re
import threading
from dataclasses import dataclass
from functools import cache, partial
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


class _Harness:
    """The struct of callbacks that a plan gets. Making it costs as much as a plan, so a thread keeps one."""

    def __init__(self) -> None:
        self._answers: object = None
        self._errors = list[Exception]()
        self._callbacks = [call.prototype(partial(self._answer, call)) for call in interface()]
        addresses = (ctypes.cast(each, ctypes.c_void_p).value for each in self._callbacks)
        self._struct = (ctypes.c_void_p * len(self._callbacks))(*addresses)

    def serve(self, plan: Any, answers: object) -> bytes | None:
        """Runs the plan, and returns its cause if it refuses. Raises what an answer raised."""
        self._answers, self._errors = answers, []
        refusal: bytes | None = plan(self._struct)
        if self._errors:
            raise self._errors[0]
        return refusal

    def _answer(self, call: Call, *given: Any) -> Any:
        try:
            values = [each.decode() if type(each) is bytes else each for each in given]
            return getattr(self._answers, call.name)(**dict(zip(call.parameters, values, strict=True)))
        except Exception as error:
            # ctypes would print it and carry on. 1 is a value that the shim can divide by.
            self._errors.append(error)
            return 1


_OF_THE_THREAD = threading.local()


def call_plan(
    library: Path, symbol: str, answers: object, function: str = "", trace: Path | None = None
) -> None:
    """Runs the plan. Each call that it makes goes to the method of `answers` that has its name.

    If the plan calls a user's `function`, the library is unloaded afterwards. That code may keep a workspace
    in a static variable, and the next problem has other memory. So is a library that is traced.
    """
    if not hasattr(_OF_THE_THREAD, "harness"):
        _OF_THE_THREAD.harness = _Harness()
    harness: _Harness = _OF_THE_THREAD.harness
    if function or trace:
        with loaded_once(library, trace) as loaded:
            refusal = harness.serve(_plan_in(loaded, symbol), answers)
    else:
        refusal = harness.serve(_plan_function(library, symbol), answers)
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
