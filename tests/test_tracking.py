"""Arrays that carry their errors. Their bounds must hold for real float32 arithmetic, and must be tight."""

import math

import numpy as np
import pytest
import scipy.special

from conformance import rounded
from conformance.elements import f16, f64
from conformance.reference.families.user_kernel import call_tracking
from conformance.reference.tracking import Arithmetic, Tracked
from conformance.verdict import Failure


def _softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _by_rows(a, b):
    out = np.zeros((len(a), len(b)))
    for row, values in enumerate(a):
        out[row] += b @ values
    return out


def _scattered(a, b):
    out = np.zeros_like(a, shape=(3, a.shape[1]))
    np.add.at(out, np.arange(len(a)) % 3, a * b)
    return out


def _routed(a, b):
    best, gates = np.argsort(np.rint(8 * a), axis=1, kind="stable")[:, -20:], np.zeros(a.shape)
    np.put_along_axis(gates, best, _softmax(np.take_along_axis(b, best, 1)), 1)
    return gates


def _tanh_gelu(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


FORMULAS = {
    "product": lambda a, b: a @ b.T,
    "scaled": lambda a, b: (a @ b.T) * a[:, :1] * 0.1 - b[:, 0],
    "einsum": lambda a, b: np.einsum("ik,jk,j->ij", a, b, a[:, 0]),
    "tensordot": lambda a, b: np.tensordot(a, b, axes=(1, 1)) + np.outer(a[:, 0], b[:, 1]),
    "softmax": lambda a, b: _softmax(20 * a * b),
    "masked attention": lambda a, b: _softmax(np.where(np.tri(len(a), dtype=bool), a @ b.T, -np.inf)) @ b,
    "layer norm": lambda a, b: (a - a.mean(1, keepdims=True)) / np.sqrt(a.var(1, keepdims=True) + 1e-5) * b,
    "rms norm": lambda a, b: a * (np.mean(a**2, axis=-1, keepdims=True) + 1e-6) ** -0.5 / np.linalg.norm(b),
    "gelu": lambda a, b: _tanh_gelu(3 * a) + b * (1 + scipy.special.erf(b / math.sqrt(2))),
    "silu": lambda a, b: a / (1 + np.exp(-a)) * scipy.special.expit(b),
    "logarithms": lambda a, b: np.log(np.abs(a) + 1) + np.logaddexp(a, b) + np.abs(b) ** 1.7,
    "rotation": lambda a, b: np.concatenate([a * np.cos(9 * b), -a * np.sin(9 * b)], axis=1),
    "clamps": lambda a, b: np.maximum(a @ b.T, 0).clip(max=2) + np.where(a[:, :1] * b[:, 0] > 0, 1, -1),
    "scan": lambda a, b: np.cumsum(a * b, axis=1)[:, ::-1].reshape(-1, 8).T,
    "loop": _by_rows,
    "scatter": _scattered,
    "segments": lambda a, b: (
        np.add.reduceat(a * b, [0, 5, 6], axis=1)[:3, 0] + np.bincount(np.arange(40) % 3, a[0] * b[0])
    ),
    "routed": _routed,
    "window": lambda a, b: np.lib.stride_tricks.sliding_window_view(np.pad(a, 1), 3, axis=1) @ b[0, :3],
    "largest": lambda a, b: np.sort(a @ b.T)[:, -2:] + np.take_along_axis(a, np.argmax(b, 1)[:, None], 1),
    "stacked": lambda a, b: np.array([row.dot(b[0]) for row in a]) + np.stack([a, b]).sum((0, 2)),
}


def _track(function, *inputs, **traits):
    arithmetic = Arithmetic(**traits)
    return call_tracking(
        function,
        {name: Tracked.of(arithmetic, each) for name, each in zip("ab", inputs, strict=False)},
        arithmetic,
    )


def _operands(seed, shape=(24, 40)):
    return np.random.default_rng(seed).uniform(-1, 1, (2, *shape)).astype(np.float32)


@pytest.mark.parametrize("name", FORMULAS)
def test_float32_stays_within_the_bound_and_float16_does_not(name):
    for seed in range(5):
        a, b = _operands(seed)
        tracked = _track(FORMULAS[name], a, b)
        assert np.allclose(tracked.value, FORMULAS[name](a.astype(float), b.astype(float)), 1e-12, 1e-12)
        assert (np.abs(FORMULAS[name](a, b) - tracked.value) <= tracked.error).all()
        coarse = FORMULAS[name](*(each.astype(np.float16).astype(np.float32) for each in (a, b)))
        assert (np.abs(coarse - tracked.value) > tracked.error).mean() > 0.1


def test_the_bound_covers_other_orders_and_other_formulas():
    a, b = _operands(0, (24, 500))
    scaled = _track(lambda a, b: (a * b).sum(1) * a[:, 0], a, b)
    one_by_one = np.cumsum((a * a[:, :1] * b)[:, ::-1], axis=1, dtype=np.float32)[:, -1]
    assert (np.abs(one_by_one - scaled.value) <= scaled.error).all()

    shifted = a + np.float32(30)
    variance = _track(lambda a: a.var(1), shifted)
    from_moments = (shifted * shifted).mean(1) - shifted.mean(1) ** 2
    assert (np.abs(from_moments - variance.value) <= variance.error).all()


def test_a_result_is_exact_only_if_every_order_is():
    def error(function, *inputs, **traits):
        return _track(function, *map(np.array, inputs), finds_exact_results=True, **traits).error.max()

    assert error(lambda a, b: a @ b * 0.25 + 3, [2.0**10, 1], [2.0**10, 1]) == 0
    # The sum is 1, and float32 loses that if it adds from the left.
    assert error(lambda a: a.sum(), [2.0**24, 1, -(2.0**24)]) > 0
    assert error(lambda a: a * 0.1, [8.0]) > 0
    assert error(lambda a: a / 2, [8.0]) > 0
    wide = ([2.0**11 + 1, 1], [1.0, 1])
    assert error(lambda a, b: a @ b, *wide) == 0 < error(lambda a, b: a @ b, *wide, multiplies_tf32=True)
    long = ([128.0, 1], [128.0, 1])
    assert error(lambda a, b: a @ b, *long) == 0 < error(lambda a, b: a @ b, *long, sums_fp8_coarsely=True)
    assert error(lambda a, b: a @ b, *long, sums_in_f16=True) > 0


def test_the_bound_follows_the_compute_type_and_stated_roundings():
    a, b = _operands(1).astype(np.float16)
    for compute, kind in ((f16, np.float16), (f64, np.float64)):
        tracked = _track(lambda a, b: (a * b).sum(1), a, b, compute=compute)
        summed = np.cumsum(a.astype(kind) * b.astype(kind), axis=1, dtype=kind)[:, -1]
        assert (np.abs(summed - tracked.value) <= tracked.error).all()
    assert tracked.error.max() < 1e-12

    in_two_steps = (a.astype(np.float32) @ b.T.astype(np.float32)).astype(np.float16).astype(np.float32) * 3
    unaware = _track(lambda a, b: a @ b.T * 3, a, b)
    assert (np.abs(in_two_steps - unaware.value) > unaware.error).any()
    for aware in (lambda a, b: rounded(a @ b.T, "f16") * 3, lambda a, b: (a @ b.T).astype(np.float16) * 3):
        tracked = _track(aware, a, b)
        assert (np.abs(in_two_steps - tracked.value) <= tracked.error).all()


def test_a_step_allows_either_side_only_where_the_error_reaches_it():
    quantised = _track(lambda a: np.rint(a / 3).astype(np.int8), np.array([4.5, 4.0, -9.0]))
    assert (quantised.value.tolist(), quantised.error.tolist()) == ([2, 1, -3], [1, 0, 0])


def test_integers_keep_their_own_rules_and_views_share_their_errors():
    unpacked = _track(lambda a: np.stack([a & 15, a >> 4], -1).reshape(-1) - 8, np.array([0x21, 0xF0]))
    assert (unpacked.value.tolist(), unpacked.error.any()) == ([-7, -6, -8, 7], False)

    def through_a_view(a):
        out = np.zeros(2)
        out[1:][0] = a[0] / 3
        return out

    assert (_track(through_a_view, np.ones(1)).error > 0).tolist() == [False, True]
    assert type(np.zeros(1)) is np.ndarray


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda a: np.linalg.inv(a), "uses inv"),
        (lambda a: np.fft.rfft(a), "uses rfft"),
        (lambda a: np.arccos(a), "uses arccos"),
        (lambda a: np.argmax(a / 3), "uses argmax"),
        (lambda a: np.vectorize(math.erf)(a), "a plain NumPy array"),
        (lambda a: a[a / 3 > 1 / 3], "an index on values that may have been rounded"),
        (lambda a: a.view(np.int64), r"uses \.view"),
        (lambda a: a * 1j, "complex numbers"),
    ],
)
def test_what_cannot_be_followed_is_named_with_its_line(function, named):
    with pytest.raises(Failure, match=named) as caught:
        _track(function, np.eye(2))
    assert "test_tracking.py" in caught.value.details["traceback"]
    assert "bound=" in caught.value.details["instead"]


def test_the_peak_size_is_seen():
    arithmetic = Arithmetic()
    _ = Tracked.of(arithmetic, np.ones((5, 1))) * np.ones(7)
    assert (arithmetic.seen.largest_array, arithmetic.seen.is_curved) == (35, False)
