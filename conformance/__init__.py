"""Conformance tests for CUTLASS kernels.

Suite files and programs import from here: `Suite`, `sweep`, `gemm`, `select`, `Family`, `register_family`,
the kernel class of every shipped family, such as `Gemm` and `Conv2d`, and the parts of a `UserKernel`. Each
is loaded when it is first asked for, because the process that runs kernels imports this package too and needs
none of them. `__init__.pyi` gives their types, and docs/api.md describes them.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "Family": "testgen.family",
    "Scalar": "kernels.families.user_kernel.parts",
    "Size": "kernels.families.user_kernel.parts",
    "Suite": "testgen.suite",
    "Tensor": "kernels.families.user_kernel.parts",
    "gemm": "dispatch.arrays",
    "register_family": "testgen.registry",
    "rounded": "testgen.families.user_kernel.evaluation",
    "select": "dispatch.selection",
    "sweep": "testgen.suite",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    if name == "__all__":
        return sorted([*_MODULES, *_kernel_types()])
    # Python also asks here before it imports a submodule, and those are in lower case.
    if name[:1].isupper() and name in _kernel_types():
        return _kernel_types()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__getattr__("__all__")]


def _kernel_types() -> dict[str, Any]:
    types: dict[str, Any] = import_module(f"{__name__}.testgen.registry").shipped_kernel_types()
    return types
