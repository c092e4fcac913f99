"""Evaluates a fusion's tree, and carries every rounding error of the kernel along with the values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from conformance.elements import Element, f32
from conformance.fusions import INPUTS, OUTPUTS, TOP_K, Node, Op
from conformance.reference.accumulation import ErrorRate
from conformance.reference.activations import STEEPEST_SLOPE, activate, activation_error
from conformance.reference.casts import Values, round_to, smallest_step, unit_roundoff
from conformance.reference.expectation import Expectation
from conformance.reference.sums import Sum

_ROUNDOFF = unit_roundoff(f32)
# The PTX ISA bounds lg2.approx by this absolute error near 1, and ex2.approx by about this relative one.
_APPROXIMATION = 2.0**-22


@dataclass(frozen=True, eq=False)
class Traced:
    """A value that the kernel holds in f32, and how far the kernel's may lie from it.

    Where the error is 0, every step that led here was exact, in any order and fused or not.
    """

    value: Values
    errors: Values
    """The worst error and the typical one, along a further axis in front."""

    @classmethod
    def exactly(cls, value: Values | float) -> "Traced":
        return cls(np.array(value, np.float64, ndmin=3), np.zeros((2, 1, 1, 1)))

    def rounded(self) -> "Traced":
        """After one rounding to f32."""
        is_exact = (self.errors[0] == 0) & (round_to(f32, self.value) == self.value)
        rounding = _ROUNDOFF * (np.abs(self.value) + self.errors) + smallest_step(f32)
        return Traced(self.value, np.where(is_exact, 0, self.errors + rounding))

    def __add__(self, other: "Traced") -> "Traced":
        return Traced(self.value + other.value, self.errors + other.errors).rounded()

    def __neg__(self) -> "Traced":
        return Traced(-self.value, self.errors)

    def __mul__(self, other: "Traced") -> "Traced":
        errors = self.errors * (np.abs(other.value) + other.errors) + other.errors * np.abs(self.value)
        return Traced(self.value * other.value, errors).rounded()

    def spread(self, shape: tuple[int, ...]) -> "Traced":
        return Traced(np.broadcast_to(self.value, shape), np.broadcast_to(self.errors, (2, *shape)))

    def summed(self, axis: int) -> "Traced":
        """In any order. It is exact if all terms are multiples of the last place of their largest sum."""
        sizes = np.abs(self.value).sum(axis, keepdims=True)
        last_place = 2.0 ** (np.ceil(np.log2(np.maximum(sizes, 2.0**-100))) - f32.precision)
        errors = self.errors.sum(axis + 1, keepdims=True)
        is_exact = (errors[0] == 0) & (self.value % last_place == 0).all(axis, keepdims=True)
        rounding = ((1 + _ROUNDOFF) ** self.value.shape[axis] - 1) * (sizes + errors)
        return Traced(self.value.sum(axis, keepdims=True), np.where(is_exact, 0, errors + rounding))

    def largest(self, axes: tuple[int, ...]) -> "Traced":
        value, worst = self.value.max(axes, keepdims=True), self.errors[0]
        above = (self.value + worst).max(axes, keepdims=True) - value
        below = value - (self.value - worst).max(axes, keepdims=True)
        return Traced(value, np.maximum(above, below)[None].repeat(2, axis=0))

    def expectation(self, element: Element, checks_noise: bool = False) -> Expectation:
        whole = self.spread(self.value.shape)
        worst, typical = whole.errors
        if not worst.any():
            return Expectation(element, self.value)
        return Expectation(element, self.value, worst, typical if checks_noise else None)


@dataclass(frozen=True, eq=False)
class Fused:
    """A tree applied to a sum. It gives the expectation of D, and of every tensor that the tree writes."""

    tree: Node
    output: Element
    sum: Sum
    inputs: Mapping[str, Values | float]
    """By the tensors' names, and `c`, `alpha` and `beta`."""
    shape: tuple[int, ...]
    rate: ErrorRate | None = None
    """Of the accumulator. None if its sums are exact."""

    @cached_property
    def expectations(self) -> dict[str, Expectation]:
        """D comes first."""
        written = dict[str, Expectation]()
        d = self._evaluate(self.tree, self._accumulator, written)
        return {"D": self._of_matrix(d, self.output, self.tree)} | written

    def shows_every_term(self, expectation: Expectation) -> bool:
        """Whether some output would reject a kernel that dropped the sum, or any tensor of the tree."""
        if not (self.sum.has_terms and self.inputs["alpha"]):
            return True
        # With a beta of 0, the factors of C rightly change nothing.
        tensors = self.tree.having(*INPUTS) if self.inputs["beta"] or not self.tree.having(Op.BETA) else []
        faulty = [replace(self, inputs={**self.inputs, node.tensor: 0.0}) for node in tensors]
        faulty.append(replace(self, tree=_without_sum(self.tree), inputs={**self.inputs, "nothing": 0.0}))
        return all(
            any(
                self.expectations[name].rejects(each.rounded).any()
                for name, each in wrong.expectations.items()
            )
            for wrong in faulty
        )

    @cached_property
    def _accumulator(self) -> Traced:
        if self.rate is None:
            return Traced.exactly(self.sum.value).rounded()
        errors = np.array([each.share * each.partial_sums for each in self.sum.errors(self.rate)])
        return Traced(self.sum.value, errors).rounded()

    def _of_matrix(self, traced: Traced, element: Element, node: Node) -> Expectation:
        return traced.spread(self.shape).expectation(element, self.rate is not None and node.op not in TOP_K)

    def _evaluate(self, node: Node, accumulator: Traced, written: dict[str, Expectation]) -> Traced:
        op, given = node.op, [self._evaluate(each, accumulator, written) for each in node.arguments]
        if op is Op.ACCUMULATOR:
            return accumulator
        if not given:
            return Traced.exactly(self.inputs[node.tensor or op.value])
        if op in OUTPUTS:
            assert node.element
            if op is Op.STORE:
                written[node.tensor] = self._of_matrix(given[0], node.element, node)
            else:
                written[node.tensor] = _reduced(op, given[0].spread(self.shape)).expectation(node.element)
            return given[0]
        if op in TOP_K:
            return _softmax_of_largest(given[0].spread(self.shape), TOP_K[op])
        return _computed(op, *given)


def _without_sum(node: Node) -> Node:
    if node.op is Op.ACCUMULATOR:
        return Node(Op.AUX, tensor="nothing")
    return replace(node, arguments=tuple(map(_without_sum, node.arguments)))


def _computed(op: Op, first: Traced, *others: Traced) -> Traced:
    if activation := op.activation:
        slope = 1 if activation.is_exact else STEEPEST_SLOPE
        own = activation_error(activation, f32, first.value)
        return Traced(activate(activation, first.value), slope * first.errors + own)
    if op is Op.FMA:
        # Two roundings cover one, and CUTLASS does not promise to fuse them.
        return first * others[0] + others[1]
    return first * others[0] if op is Op.MULTIPLY else first + (others[0] if op is Op.ADD else -others[0])


def _reduced(op: Op, matrix: Traced) -> Traced:
    if op is Op.AMAX:
        return Traced(np.abs(matrix.value), matrix.errors).largest((1, 2))
    axis = 2 if op.varies[0] else 1
    return matrix.summed(axis) if op in (Op.ROW_SUM, Op.COLUMN_SUM) else matrix.largest((axis,))


def _softmax_of_largest(matrix: Traced, count: int) -> Traced:
    """A softmax over the largest of each row, and 0 elsewhere. All that tie with the last one are kept."""
    x, error = matrix.value, matrix.errors[0]

    def last_kept(values: Values) -> Values:
        return np.sort(values, axis=2)[..., -count, None]

    kept = np.sort(x, axis=2)[..., -count:]
    logarithm = np.logaddexp.reduce(kept, axis=2, keepdims=True)
    # Each exponent rounds as it is shifted and turned to base 2, in the logarithm and again in the result.
    own = 8 * _ROUNDOFF * (np.abs(x) + np.abs(kept).max(axis=2, keepdims=True) + 1) + 4 * _APPROXIMATION
    share = np.exp(x - logarithm)
    bound = share * np.expm1(error + error.max(axis=2, keepdims=True) + own) + smallest_step(f32) * 2**24
    # An element is surely kept if fewer than `count` others can exceed it.
    rivals = ((x + error)[..., None, :] > (x - error)[..., None]).sum(axis=-1) - (error > 0)
    is_in, is_out = rivals < count, x + error < last_kept(x - error)
    value = np.select([is_in, is_out], [share, 0], share / 2)
    bound = np.select([is_in, is_out], [bound, 0], share / 2 + bound)
    return Traced(value, bound[None].repeat(2, axis=0))


def sums_along_k(operand: Values, axis: int, output: Element, slices: int) -> Expectation:
    """The sums of A's rows or B's columns in f32. Each of several slices adds to them in `output`."""
    traced = Traced.exactly(operand).spread(operand.shape).summed(axis)
    sizes = np.abs(operand).sum(axis, keepdims=True)
    holds_partials = (sizes < 2**output.precision) & (operand % 1 == 0).all(axis, keepdims=True)
    through_output = np.where(holds_partials, 0, ((1 + unit_roundoff(output)) ** (slices - 1) - 1) * sizes)
    return Traced(traced.value, traced.errors + through_output).expectation(output)
