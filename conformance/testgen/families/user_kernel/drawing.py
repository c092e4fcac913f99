"""Draws the inputs of a `UserKernel`: exact ones if its reference allows, which its outputs can hold."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from conformance.elements import Element
from conformance.kernels.families.user_kernel.parts import Scalar, Tensor, names_taken_by
from conformance.reference.casts import Values, limits, round_to, smallest_step
from conformance.reference.expectation import Expectation
from conformance.reference.families.user_kernel import call
from conformance.testgen.families.user_kernel.evaluation import Evaluation, Inputs, Oracle
from conformance.testgen.families.user_kernel.problems import Data, SizedProblem
from conformance.verdict import Failure, FailureKind


class Strength(NamedTuple):
    """How large the drawn values are."""

    largest: int
    """Of the whole numbers. Real values go up to 1."""
    unit: float = 1
    """What a float input's numbers are multiplied by."""
    is_positive: bool = False
    wide_bits: int = 0


class Drawn(NamedTuple):
    inputs: Inputs
    evaluation: Evaluation
    strength: Strength


class NoUsableInputs(Failure):
    """Whatever was drawn, the reference's results could not be checked."""


_STRENGTHS = {
    Data.INTEGERS: (
        Strength(8),
        Strength(4),
        Strength(2),
        Strength(1),
        Strength(2, 2**-3),
        Strength(2, 2**-6),
    ),
    Data.WIDE: tuple(Strength(1, wide_bits=bits) for bits in (50, 44, 24, 20, 17, 14, 11, 9, 8, 7, 6, 5, 4)),
    Data.REAL: (Strength(128), Strength(16, 2**-2), Strength(2, 2**-5)),
    Data.LARGE: (Strength(128, 2**7), Strength(128, 2**5), Strength(16, 2**3), Strength(4, 1)),
}
# Curves are flat far from 0, where they would hide errors.
_FOR_CURVES = (Strength(8, 2**-3), Strength(2, 2**-3), Strength(2, 2**-6))


@dataclass(frozen=True)
class Drawing:
    """The inputs of one problem."""

    oracle: Oracle
    problem: SizedProblem
    random: np.random.Generator

    def draw(self) -> Drawn:
        """The strongest inputs with an exact result, or else the strongest with a finite bound."""
        wants_exact, flaw = self.problem.data in (Data.INTEGERS, Data.WIDE), ""
        # Some references are defined only for positive values, and an unsigned output holds no others.
        for is_positive in (False, True):
            bounded = None
            for drawn in self._attempts(is_positive, wants_exact):
                if cause := _flaw_in(drawn.evaluation.expectations):
                    flaw = flaw or cause
                elif drawn.evaluation.is_exact or drawn.evaluation.seen.is_curved or not wants_exact:
                    return drawn
                else:
                    bounded = bounded or drawn
            if bounded:
                return bounded
        sizes = " ".join(f"{name}={value}" for name, value in self.oracle.sizes.items())
        advice = "Give the inputs `values` that the kernel is meant for, or a size a `least`."
        raise NoUsableInputs(
            FailureKind.VACUOUS, f"with {sizes}, {flaw} for all inputs tried", {"instead": advice}
        )

    def _attempts(self, is_positive: bool, wants_exact: bool) -> Iterator[Drawn]:
        def attempt(strength: Strength) -> Drawn:
            strength = strength._replace(is_positive=is_positive)
            inputs = self.inputs(strength, {})
            return Drawn(inputs, self.oracle.evaluate(inputs, wants_exact), strength)

        wide = self.oracle.kernel.inputs.get(self.problem.wide_input)
        most_bits = max(4, wide.element.precision) if wide else 0
        for drawn in map(
            attempt, (each for each in _STRENGTHS[self.problem.data] if each.wide_bits <= most_bits)
        ):
            if wants_exact and drawn.evaluation.seen.is_curved:
                yield from map(attempt, _FOR_CURVES)
                return
            yield drawn

    def inputs(self, strength: Strength, kept: Inputs) -> Inputs:
        inputs, fixed = dict[str, Values](), dict(self.problem.scalars)
        for name, tensor in self.oracle.kernel.inputs.items():
            if name in kept:
                values = kept[name]
            elif name in fixed:
                values = round_to(tensor.element, np.array(float(fixed[name])))
            elif tensor.values is None:
                values = self._drawn(tensor, strength, strength.wide_bits * (name == self.problem.wide_input))
            else:
                values = self._made(name, tensor, inputs)
            inputs[name] = np.asarray(values, np.int64 if tensor.element.is_integer else np.float64)
        return inputs

    def _drawn(self, tensor: Tensor, strength: Strength, wide_bits: int) -> Values:
        element, shape = tensor.element, tensor.shape(self.oracle.sizes)
        lowest, highest = limits(element)
        is_real = self.problem.data in (Data.REAL, Data.LARGE) and not element.is_integer
        if is_real:
            # Below 1, FP6 and FP4 have next to no values.
            sizes: Values = self.random.uniform(0.25 * (not shape), 1, shape) * (
                highest if element.bits < 8 else 1
            )
        else:
            # Values with no sign need two sizes, or they would all be equal. A scalar of 1 would not show.
            least = 2 if not shape and strength.largest > 1 else 1
            largest = max(
                2**wide_bits if wide_bits else strength.largest,
                2 if strength.is_positive or not lowest else 1,
            )
            sizes = 1.0 * self.random.integers(least, int(min(largest, highest)), shape, endpoint=True)
        signs = 1 if strength.is_positive or not lowest else self.random.choice([-1, 1], shape)
        values = np.asarray(signs * sizes * self._unit(tensor, strength), np.float64)
        return round_to(element, values.clip(max(lowest, -highest), highest))

    def _unit(self, tensor: Tensor, strength: Strength) -> float:
        """Tensor cores may flush subnormal operands."""
        element = tensor.element
        if element.is_integer or (isinstance(tensor, Scalar) and strength.unit > 1):
            return 1
        return max(strength.unit, smallest_step(element) * 2 ** (element.precision - 1))

    def _made(self, name: str, tensor: Tensor, earlier: Inputs) -> Values:
        shape, given = tensor.shape(self.oracle.sizes), tensor.values
        if callable(given):
            copies = {each: values.copy() for each, values in earlier.items()}
            offered = {"random": self.random, "shape": shape, **self.oracle.sizes, **copies}
            given = call(
                f"the values of {name}",
                given,
                {each: offered[each] for each in names_taken_by(given, offered)},
            )
        try:
            values = np.broadcast_to(np.asarray(given, np.float64), shape)
        except (TypeError, ValueError):
            what = f"the shape {given.shape}" if isinstance(given, np.ndarray) else f"{given!r:.60}"
            raise Failure(
                FailureKind.VACUOUS, f"the values of {name} must be numbers of the shape {shape}, not {what}"
            ) from None
        return _held_by(tensor.element, name, values)


def _held_by(element: Element, name: str, values: Values) -> Values:
    with np.errstate(all="ignore"):
        stored = round_to(element, values)
    if element.is_integer and (changed := stored != values).any():
        raise Failure(
            FailureKind.VACUOUS,
            f"the values of {name} have {values[changed][0]:g}, which {element} does not hold",
        )
    return stored


def _flaw_in(expectations: Mapping[str, Expectation]) -> str | None:
    """An output starts as NaN, and saturation hides errors. An infinity that no rounding made is a value."""
    for name, each in expectations.items():
        # A quantiser scales its largest value to the very limit, which float64 may then pass.
        lowest, highest = (limit * (1 + 2**-20) for limit in limits(each.element))
        if np.isnan(each.ideal).any():
            return f"the reference gives NaN in {name}"
        if each.bound is not None and not np.isfinite(each.bound).all():
            return f"no bound holds for {name}, as where a divisor can be 0"
        finite = each.ideal[np.isfinite(each.ideal) | (each.element.bits <= 8) | each.element.is_integer]
        if finite.size and not lowest <= finite.min() <= finite.max() <= highest:
            return f"the reference's {name} leaves the range of {each.element}"
    return None
