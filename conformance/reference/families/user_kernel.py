"""Runs a user's NumPy function on arrays that carry their errors, or on plain ones under a stated bound."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from conformance.reference.families.user_gemm import raised_by_user
from conformance.reference.tracking import Arithmetic, Tracked, Unfollowed
from conformance.reference.tracking.tracked import tracked_in
from conformance.verdict import Failure, FailureKind

_MAKERS = {"zeros": np.zeros, "empty": np.zeros, "ones": np.ones, "full": np.full}
_CONVERTERS = ("array", "asarray", "asanyarray", "ascontiguousarray")


def call(what: str, function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """Calls one of the user's functions. `what` names it in a failure."""
    try:
        with np.errstate(all="ignore"):
            return function(**arguments)
    except Exception as error:
        # NumPy may wrap what an array raised in an error of its own.
        if isinstance(unfollowed := error.__cause__ or error, Unfollowed):
            raise _cannot_follow(unfollowed, error) from None
        raise raised_by_user(what, error) from None


def call_tracking(function: Callable[..., Any], arguments: Mapping[str, Any], arithmetic: Arithmetic) -> Any:
    with _numpy_replaced(function, _TrackingNumpy(arithmetic)):
        return call("the reference", function, arguments)


def _cannot_follow(unfollowed: BaseException, raised: Exception) -> Failure:
    details = raised_by_user("", raised).details | {
        "instead": "Write that step with other operations, or state how far each output may be off:\n"
        "bound=1e-3, or a function such as bound=lambda y: 1e-5 * abs(y). See docs/launch-functions.md."
    }
    headline = f"the reference uses {unfollowed}, and the harness cannot follow errors through that"
    return Failure(FailureKind.VACUOUS, headline, details)


class _TrackingNumpy:
    """NumPy, except that its new arrays of floats carry errors too.

    An array can take over a function only if it is one of the arguments. So without this, `out = np.zeros(n)`
    would make a plain array, and `out[0] = x` would lose the error of x.
    """

    def __init__(self, arithmetic: Arithmetic) -> None:
        self._arithmetic = arithmetic

    def __getattr__(self, name: str) -> Any:
        if name in _MAKERS:
            return partial(self._make, _MAKERS[name])
        return partial(self._convert, getattr(np, name)) if name in _CONVERTERS else getattr(np, name)

    def _make(self, maker: Any, *given: Any, **options: Any) -> Any:
        made = maker(*given, **options)
        return made if made.dtype.kind in "biu" else Tracked.of(self._arithmetic, made)

    def _convert(self, converter: Any, given: Any, dtype: Any = None, **options: Any) -> Any:
        if not list(tracked_in(given)):
            return converter(given, dtype, **options)
        tracked = Tracked.of(self._arithmetic, given)
        return tracked.copy() if dtype is None else tracked.astype(dtype)


@contextmanager
def _numpy_replaced(function: Callable[..., Any], stand_in: object) -> Iterator[None]:
    """In the function's own module, so that its helpers there get the stand-in too."""
    plain = inspect.unwrap(getattr(function, "func", function))
    variables = getattr(plain, "__globals__", {})
    names = [name for name, value in variables.items() if value is np]
    variables.update(dict.fromkeys(names, stand_in))
    try:
        yield
    finally:
        variables.update(dict.fromkeys(names, np))
