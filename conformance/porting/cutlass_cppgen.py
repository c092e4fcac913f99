"""Stands in for the parts of CUTLASS's `cutlass_cppgen` that its test files use.

The real one writes a cache into the working folder as it is imported, and without PyTorch it has every test
skipped. The enumerations here are `cutlass_library`'s own, which is imported only when one is asked for.
"""

from importlib import import_module
from types import SimpleNamespace
from typing import Any

from conformance.elements import ELEMENTS, Element
from conformance.porting.methods import spelled
from conformance.porting.plans import Gemm

_ENUMERATIONS = ("DataType", "EpilogueScheduleType", "KernelScheduleType", "LayoutType", "OpcodeClass")


def set_log_level(level: int) -> None:
    """It has no effect, because nothing here logs."""


def _testable_type(data_type: Any) -> Element | None:
    """The files skip a type that their reference cannot hold. Ours needs no PyTorch."""
    return ELEMENTS.get(str(spelled(data_type)))


op = SimpleNamespace(Gemm=Gemm)
swizzle = SimpleNamespace(
    ThreadblockSwizzleStreamK="streamk", **{f"IdentitySwizzle{width}": width for width in (1, 2, 4, 8)}
)
utils = SimpleNamespace(datatypes=SimpleNamespace(torch_type=_testable_type))


def __getattr__(name: str) -> Any:
    if name in _ENUMERATIONS:
        return getattr(import_module("cutlass_library"), name)
    raise AttributeError(f"conformance's stand-in for cutlass_cppgen has no {name}. See docs/porting.md.")
