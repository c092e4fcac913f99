"""The functions that an epilogue can apply to alpha*A*B + beta*C."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Activation(StrEnum):
    """The function that an epilogue applies last, as a case's name spells it."""

    IDENTITY = "identity"
    RELU = "relu"
    LEAKY_RELU = "leaky_relu"
    GELU = "gelu"
    SILU = "silu"
    SIGMOID = "sigmoid"
    TANH = "tanh"

    @property
    def is_exact(self) -> bool:
        """Whether an exact argument gives an exact result."""
        return self in (Activation.IDENTITY, Activation.RELU, Activation.LEAKY_RELU)


# A power of two, so that the product is exact.
LEAKY_RELU_SLOPE = 0.25

EpilogueFunction = Callable[[Any, Any, Any, Any], Any]
"""D from the product, C, alpha and beta. The arrays have the axes batch, row and column."""


@dataclass(frozen=True)
class CustomEpilogue:
    """A user's NumPy function, which stands for an epilogue that the harness does not know."""

    function: EpilogueFunction
    ulps: float
    """How far the kernel's own evaluation may stray, in units of its compute type's last place."""
