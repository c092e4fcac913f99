"""Functions that move, copy or make elements, and so change no error."""

from functools import partial
from typing import Any

import numpy as np

from conformance.reference.tracking.arithmetic import Arithmetic
from conformance.reference.tracking.tracked import KEEP_THEIR_RULE, Tracked, Unfollowed, follows, unwrapped

# Where they add elements, those are zeros, which have no error, no reach and no fineness.
_OF_ONE: tuple[Any, ...] = (
    *(np.reshape, np.ravel, np.transpose, np.swapaxes, np.moveaxis, np.matrix_transpose, np.copy),
    *(np.expand_dims, np.squeeze, np.broadcast_to, np.atleast_1d, np.atleast_2d, np.atleast_3d),
    *(np.flip, np.fliplr, np.flipud, np.roll, np.rot90, np.repeat, np.tile, np.take, np.take_along_axis),
    *(np.split, np.array_split, np.hsplit, np.vsplit, np.unstack, np.delete, np.real),
    *(np.diagonal, np.diag, np.tril, np.triu, np.lib.stride_tricks.sliding_window_view),
)
_OF_SEVERAL: tuple[Any, ...] = (np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack)


def _move(function: Any, arithmetic: Arithmetic, moved: Any, *given: Any, **options: Any) -> Any:
    given, options = unwrapped((given, options), "an index")
    if not isinstance(moved, Tracked):
        return function(moved, *given, **options)
    return moved.each_part(lambda part: function(part, *given, **options))


def _join(function: Any, arithmetic: Arithmetic, pieces: Any, *given: Any, **options: Any) -> Tracked:
    tracked = [Tracked.of(arithmetic, each) for each in pieces]
    if not all(each.is_integer for each in tracked):
        tracked = [each.as_real() for each in tracked]
    by_part = zip(*(each.parts for each in tracked), strict=True)
    return Tracked(arithmetic, *(function(parts, *given, **options) for parts in by_part))


for _functions, _rule in ((_OF_ONE, _move), (_OF_SEVERAL, _join)):
    for _function in _functions:
        follows(_function.__name__)(partial(_rule, _function))
        KEEP_THEIR_RULE.add(_function.__name__)


for _function in (np.shape, np.ndim, np.size):
    follows(_function.__name__)(lambda _, a, *axis, measure=_function: measure(a.value, *axis))


@follows("pad")
def pad(
    arithmetic: Arithmetic, array: Tracked, pad_width: Any, mode: str = "constant", **options: Any
) -> Any:
    if mode in ("edge", "reflect", "symmetric", "wrap") and not options:
        return _move(np.pad, arithmetic, array, pad_width, mode)
    if mode != "constant":
        raise Unfollowed(f"pad with the mode {mode}")
    padded = Tracked.of(arithmetic, np.pad(np.zeros(array.shape), pad_width, **options))
    padded[np.pad(np.ones(array.shape, np.bool_), pad_width)] = array.ravel()
    return padded


@follows("put_along_axis")
def put_along_axis(arithmetic: Arithmetic, arr: Any, indices: Any, values: Any, axis: int) -> None:
    if not isinstance(arr, Tracked):
        raise Unfollowed("put_along_axis into a plain array")
    index = list(np.indices(np.shape(indices), sparse=True))
    index[axis] = indices
    arr[tuple(index)] = values


KEEP_THEIR_RULE.add("put_along_axis")


@follows("sort")
def sort(arithmetic: Arithmetic, a: Tracked, axis: int = -1, **_: Any) -> Tracked:
    """No value of a rank moves further than the furthest of all values does."""
    widest = (np.max(part, axis, keepdims=True) for part in a.parts[1:])
    return Tracked(arithmetic, np.sort(a.value, axis), *widest)


def _like(make: Any, arithmetic: Arithmetic, model: Tracked, *given: Any, **options: Any) -> Tracked:
    return Tracked.of(arithmetic, make(model.value, *given, **options))


for _name, _function in {
    "zeros": np.zeros_like,
    "empty": np.zeros_like,
    "ones": np.ones_like,
    "full": np.full_like,
}.items():
    follows(f"{_name}_like")(partial(_like, _function))
    KEEP_THEIR_RULE.add(f"{_name}_like")
