"""How the harness finds a kernel's `__global__` functions in a binary that holds many kernels.

A template gives each function a label, and stores its address in a variable that is named after that label.
The PTX then shows which mangled name the variable points to. It works alike under nvcc and NVRTC.
"""

from dataclasses import dataclass

MAIN = "main"
"""The label of the function that a kernel's facts describe."""


@dataclass(frozen=True)
class EntryPoint:
    """One `__global__` function in a binary, and the size of each of its parameters."""

    name: str
    """As the binary has it, mangled."""
    parameter_bytes: tuple[int, ...]


def entry_variable(symbol: str, label: str) -> str:
    return f"{symbol}_entry_point_{label}"
