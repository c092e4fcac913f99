"""The keys and the preference of GEMMs in the operation table."""

from dataclasses import dataclass

from conformance.activations import Activation
from conformance.elements import Element
from conformance.kernels.keys import FunctionalKey, Preference
from conformance.kernels.multipliers import Math
from conformance.layouts import Layouts


@dataclass(frozen=True, kw_only=True)
class ProductKey(FunctionalKey):
    """What the keys of GEMMs and convolutions share."""

    a: Element
    b: Element
    output: Element
    accumulator: Element
    compute: Element
    math: Math = Math.DEFAULT
    narrows_to: Element | None = None
    """f32 operands give other results once they are rounded to tf32."""
    activation: Activation = Activation.IDENTITY


@dataclass(frozen=True, kw_only=True)
class GemmKey(ProductKey):
    source: Element | None
    layouts: Layouts
    conjugate: tuple[bool, bool] = (False, False)


@dataclass(frozen=True, order=True)
class GemmPreference(Preference):
    capability: int
    alignment: tuple[int, int, int]
