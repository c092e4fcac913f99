"""Turns a set of inputs into what a `UserKernel` must write."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conformance.elements import Element
from conformance.kernels.families.user_kernel.kernel import UserKernel
from conformance.kernels.families.user_kernel.parts import Scalar, element_named, names_taken_by
from conformance.reference.casts import Values, round_to
from conformance.reference.expectation import Expectation
from conformance.reference.families.user_kernel import call, call_tracking
from conformance.reference.tracking import Arithmetic, Tracked
from conformance.reference.tracking.arithmetic import Observations
from conformance.reference.tracking.elementwise import narrowed
from conformance.verdict import Failure, FailureKind

Inputs = Mapping[str, Values]


def rounded(values: Any, element: Element | str) -> Any:
    """For a reference: `values` as the kernel has them once it has converted them to that type."""
    with np.errstate(all="ignore"):
        if isinstance(values, Tracked):
            return narrowed(values, element_named(element))
        return round_to(element_named(element), np.asarray(values, np.float64))


@dataclass(frozen=True)
class Evaluation:
    expectations: dict[str, Expectation]
    seen: Observations

    @property
    def is_exact(self) -> bool:
        return all(each.is_exact for each in self.expectations.values())


@dataclass(frozen=True)
class Oracle:
    """A kernel's reference at one set of sizes."""

    kernel: UserKernel
    arithmetic: Arithmetic
    sizes: dict[str, int]

    def evaluate(self, inputs: Inputs, may_be_exact: bool) -> Evaluation:
        if self.kernel.bound is not None:
            return Evaluation(self._under_stated_bound(inputs), Observations(is_curved=True))
        exact = dict[str, Expectation]()
        if may_be_exact:
            results, seen = self._tracked(inputs, finds_exact_results=True)
            exact = {
                name: self._expect(name, each.value) for name, each in results.items() if not each.error.any()
            }
            if len(exact) == len(results):
                return Evaluation(exact, seen)
        results, seen = self._tracked(inputs, finds_exact_results=False)
        bounded = {name: self._expect(name, each.value, each.error) for name, each in results.items()}
        return Evaluation(bounded | exact, seen)

    def plainly(self, inputs: Mapping[str, Any]) -> dict[str, Values]:
        result = call("the reference", self.kernel.reference, self._arguments(self.kernel.reference, inputs))
        return {
            name: self._numbers(name, each) for name, each in self._by_output("reference", result).items()
        }

    def _tracked(self, inputs: Inputs, finds_exact_results: bool) -> tuple[dict[str, Tracked], Observations]:
        arithmetic = replace(self.arithmetic, finds_exact_results=finds_exact_results, seen=Observations())
        arguments = self._arguments(self.kernel.reference, inputs)
        for name, tensor in self.kernel.inputs.items():
            is_index = tensor.element.is_integer and (tensor.values is not None or isinstance(tensor, Scalar))
            if name in arguments and not is_index:
                arguments[name] = Tracked.of(arithmetic, arguments[name])
        results = self._by_output("reference", call_tracking(self.kernel.reference, arguments, arithmetic))
        for name, result in results.items():
            if isinstance(result, Tracked):
                self._numbers(name, result.value)
            else:
                results[name] = Tracked.of(arithmetic, self._numbers(name, result))
        return results, arithmetic.seen

    def _under_stated_bound(self, inputs: Inputs) -> dict[str, Expectation]:
        ideal, stated = self.plainly(inputs), self.kernel.bound
        if callable(stated):
            stated = call("the bound", stated, self._arguments(stated, {**inputs, **ideal}))
        bounds = (
            self._by_output("bound", stated)
            if isinstance(stated, tuple | dict)
            else dict.fromkeys(ideal, stated)
        )
        try:
            full = {
                name: np.broadcast_to(np.asarray(bounds[name], np.float64), each.shape)
                for name, each in ideal.items()
            }
        except (TypeError, ValueError):
            raise _vacuous("the bound must be a number, or an array of the output's shape") from None
        if any((each < 0).any() for each in full.values()):
            raise _vacuous("the bound is negative")
        return {name: self._expect(name, each, full[name]) for name, each in ideal.items()}

    def _arguments(self, function: Any, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Copies, because the function may work in place."""
        offered = {**self.sizes, **inputs}
        return {name: _copy(offered[name]) for name in names_taken_by(function, offered)}

    def _by_output(self, what: str, result: Any) -> dict[str, Any]:
        names = list(self.kernel.outputs)
        if isinstance(result, Mapping) and result.keys() == set(names):
            return {name: result[name] for name in names}
        if (
            isinstance(result, tuple | list)
            and len(result) == len(names)
            and (len(names) > 1 or isinstance(result, tuple))
        ):
            return dict(zip(names, result, strict=True))
        if len(names) == 1 and not isinstance(result, Mapping | tuple):
            return {names[0]: result}
        raise _vacuous(f"the {what} must return {', '.join(names)}: as a tuple in that order, or by name")

    def _numbers(self, name: str, result: Any) -> Values:
        values, shape = np.asarray(result), self.kernel.outputs[name].shape(self.sizes)
        if values.dtype.kind not in "biufV":
            raise _vacuous(f"the reference must return real numbers for {name}, not {result!r:.60}")
        if values.shape != shape:
            raise _vacuous(
                f"the reference returns the shape {values.shape} for {name}, which has the shape {shape}"
            )
        return values

    def _expect(self, name: str, ideal: Values, bound: Values | None = None) -> Expectation:
        """The comparison knows batches of matrices, so all axes before the last two become one."""
        shape = (-1, *(1, 1, *ideal.shape)[-2:])
        is_bounded = bound is not None and bound.any()
        return Expectation(
            self.kernel.outputs[name].element,
            ideal.astype(np.float64).reshape(shape),
            np.reshape(bound, shape) if bound is not None and is_bounded else None,
        )


def _copy(given: Any) -> Any:
    if not isinstance(given, np.ndarray):
        return given
    return given.item() if not given.shape and given.dtype.kind == "i" else given.copy()


def _vacuous(headline: str) -> Failure:
    return Failure(FailureKind.VACUOUS, headline)
