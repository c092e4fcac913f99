"""The array that a reference gets in place of NumPy's."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from conformance.reference.casts import Values, round_to
from conformance.reference.tracking.arithmetic import Arithmetic

Rule = Callable[..., Any]
_Rule = TypeVar("_Rule", bound=Rule)

_RULES: dict[str, Rule] = {}
_METHODS = {"sum", "mean", "var", "std", "max", "min", "cumsum", "dot", "clip", "round", "take", "repeat"}
_METHODS |= {"squeeze", "swapaxes", "ravel", "diagonal", "trace", "copy", "argmax", "argmin", "argsort"}
_METHODS |= {"nonzero", "any", "all", "prod", "searchsorted"}
# A constant that the kernel works out itself, as by rsqrtf, can be 2 last places off.
_ROUNDINGS_OF_A_CONSTANT = 4


class Unfollowed(Exception):
    """The reference did something whose error is not known. The message names it."""


def follows(*names: str) -> Callable[[_Rule], _Rule]:
    """Registers the rule for those NumPy functions. It gets the `Arithmetic`, and then their arguments."""

    def register(rule: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


class Tracked(NDArrayOperatorsMixin):
    """Ideal values, each with a bound on how far a right kernel's value can be from it.

    A kernel need not evaluate the reference's formula in the reference's order. So errors are taken relative
    to `reach`, what the value would be if no two terms cancelled. No partial result of any order is larger.

    `fineness` is the power of two that makes each value, and each partial result, a whole number. A value is
    exact in a type of p bits if its reach times its fineness is at most 2**p.

    Integers and booleans keep NumPy's own types and rules. A boolean has an error where it could be either.
    """

    def __init__(self, arithmetic: Arithmetic, value: Any, error: Any, reach: Any, fineness: Any) -> None:
        self.arithmetic, self.value = arithmetic, np.asarray(value)
        self.error, self.reach, self.fineness = (
            part if isinstance(part, np.ndarray) and part.shape == self.shape else np.full(self.shape, part)
            for part in (error, reach, fineness)
        )
        arithmetic.seen.largest_array = max(arithmetic.seen.largest_array, self.value.size)

    @classmethod
    def exactly(cls, arithmetic: Arithmetic, given: Any) -> "Tracked":
        value = np.asarray(given)
        if value.dtype.kind == "c":
            raise Unfollowed("complex numbers")
        value = np.array(value, None if value.dtype.kind in "biu" else np.float64)
        reach = finite_size(value)
        fractions, exponents = np.frexp(reach)
        bits = (fractions * 2.0**53).astype(np.int64)
        fineness = np.where(bits, np.ldexp(1 / np.maximum(1, bits & -bits), 53 - exponents), 0)
        return cls(arithmetic, value, 0.0, reach, fineness)

    @classmethod
    def of(cls, arithmetic: Arithmetic, given: Any) -> "Tracked":
        """An operand as it is, or a constant that the kernel may have had to round."""
        if isinstance(given, Tracked):
            return given
        if isinstance(given, list | tuple) and list(tracked_in(given)):
            stacked: Tracked = _RULES["stack"](arithmetic, given)
            return stacked
        exact = cls.exactly(arithmetic, given)
        return exact if exact.is_integer else exact._converted()

    def as_real(self) -> "Tracked":
        """As an operand of floating-point arithmetic."""
        if not self.is_integer:
            return self
        return Tracked(self.arithmetic, self.value.astype(np.float64), *self.parts[1:])._converted()

    def _converted(self) -> "Tracked":
        fits = round_to(self.arithmetic.compute, self.value) == self.value
        rounding = np.where(fits, 0, _ROUNDINGS_OF_A_CONSTANT * self.arithmetic.roundoff * self.reach)
        return Tracked(self.arithmetic, self.value, self.error + rounding, self.reach, self.fineness)

    def rounded(self, rate: Any, bits: int | None = None) -> "Tracked":
        """After an operation whose error is that share of its reach. With `bits`, it may have been exact."""
        arithmetic, widest = self.arithmetic, self.reach + self.error
        error = np.where(widest > 0, self.error + rate * widest + arithmetic.underflow, self.error)
        if bits and arithmetic.finds_exact_results:
            is_normal = self.fineness * arithmetic.underflow <= 1
            error[(self.error == 0) & is_normal & (self.reach * self.fineness <= 2.0**bits)] = 0
        error[np.abs(self.value) > arithmetic.largest] = np.inf
        # An infinity that was one from the start, as in a mask, stays what it is.
        error[np.isinf(self.value) & np.isfinite(widest)] = 0
        return Tracked(arithmetic, self.value, error, self.reach, self.fineness)

    def plain(self, use: str) -> Values:
        """The values alone, for a use in which an error cannot be carried along."""
        if self.error.any():
            raise Unfollowed(f"{use} on values that may have been rounded")
        return self.value

    def each_part(self, function: Callable[[Values], Any]) -> Any:
        """For a function that only moves elements. One that returns a list gives a list."""
        parts = list(map(function, self.parts))
        if isinstance(parts[0], list | tuple):
            return [Tracked(self.arithmetic, *each) for each in zip(*parts, strict=True)]
        return Tracked(self.arithmetic, *parts)

    @property
    def parts(self) -> tuple[Values, Values, Values, Values]:
        return self.value, self.error, self.reach, self.fineness

    @property
    def is_integer(self) -> bool:
        return self.value.dtype.kind in "biu"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        result = self._apply(name, getattr(ufunc, method), inputs, options)
        if out is None:
            return result
        out[...] = result
        return out

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: dict[str, Any]) -> Any:
        return self._apply(function.__name__, function, inputs, options)

    def _apply(self, name: str, function: Rule, inputs: Any, options: dict[str, Any]) -> Any:
        operands = list(tracked_in((inputs, options)))
        are_integers = all(each.is_integer for each in operands)
        may_be_plain = name not in _RULES or (are_integers and name not in KEEP_THEIR_RULE)
        if may_be_plain and not any(each.error.any() for each in operands):
            # Whole numbers from exact operands are the same in any right kernel.
            result = function(*unwrapped(inputs), **unwrapped(options))
            if _is_whole(result):
                is_data = are_integers and isinstance(result, np.ndarray | np.generic)
                return Tracked.exactly(self.arithmetic, result) if is_data else result
        if name not in _RULES:
            raise Unfollowed(name)
        if unusual := options.keys() & {"out", "where", "initial"}:
            raise Unfollowed(f"{name} with the argument {min(unusual)}")
        with np.errstate(all="ignore"):
            return _RULES[name](self.arithmetic, *inputs, **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Values:
        if not self.is_integer:
            raise Unfollowed(
                "a plain NumPy array in place of its own, as np.vectorize and other libraries make"
            )
        return np.array(self.plain("an index"), dtype)

    def __getitem__(self, index: Any) -> "Tracked":
        index = unwrapped(index, "an index")
        part: Tracked = self.each_part(lambda each: np.asarray(each[index]))
        return part

    def __setitem__(self, index: Any, given: Any) -> None:
        source, index = Tracked.of(self.arithmetic, given), unwrapped(index, "an index")
        source = source.astype(self.value.dtype) if self.is_integer else source.as_real()
        for target, part in zip(self.parts, source.parts, strict=True):
            target[index] = part

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator["Tracked"]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.plain("a condition"))

    def __index__(self) -> int:
        return self.plain("an index")[()].__index__()

    def __int__(self) -> int:
        return int(self.plain("int()"))

    def __float__(self) -> float:
        return float(self.plain("float()"))

    def __repr__(self) -> str:
        return f"Tracked({self.value!r}, error={self.error!r})"

    def astype(self, dtype: Any, **_: Any) -> "Tracked":
        with np.errstate(all="ignore"):
            converted: Tracked = _RULES["astype"](self.arithmetic, self, dtype)
        return converted

    def __getattr__(self, name: str) -> Any:
        """The rest of an ndarray's members."""
        if name in ("ndim", "size", "dtype"):
            return getattr(self.value, name)
        if name in ("T", "mT"):
            return self.each_part(lambda each: getattr(each, name))
        if name in ("reshape", "transpose", "flatten"):
            return lambda *given, **options: self.each_part(
                lambda each: getattr(each, name)(*given, **options)
            )
        if name in ("item", "tolist"):
            return getattr(self.plain(f".{name}()"), name)
        if name in _METHODS:
            return lambda *given, **options: getattr(np, name)(self, *given, **options)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        if self.is_integer and name == "view":
            return lambda *given: self._apply(".view", np.ndarray.view, (self, *given), {})
        raise Unfollowed(f".{name}")


KEEP_THEIR_RULE = set[str]()
"""The functions whose rule serves integers too, because it makes views or changes an operand."""


def _is_whole(result: Any) -> bool:
    if isinstance(result, list | tuple):
        return all(map(_is_whole, result))
    return np.asarray(result).dtype.kind in "biu"


def finite_size(values: Values) -> Values:
    return np.where(np.isfinite(values), np.abs(values, dtype=np.float64), 0)


def tracked_in(given: Any) -> Iterator[Tracked]:
    if isinstance(given, Tracked):
        yield given
    elif isinstance(given, list | tuple | dict):
        for each in given.values() if isinstance(given, dict) else given:
            yield from tracked_in(each)


def unwrapped(given: Any, use: str = "a function") -> Any:
    """`given` with plain values in place of each `Tracked` in it."""
    if isinstance(given, Tracked):
        return given.plain(use)
    if isinstance(given, dict):
        return {name: unwrapped(each, use) for name, each in given.items()}
    if isinstance(given, list | tuple):
        return type(given)(unwrapped(each, use) for each in given)
    return given
