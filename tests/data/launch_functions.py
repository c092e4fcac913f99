"""The suite of tests/test_launch_functions.py. Each label says what its kernel is there to show."""

import numpy as np
from scipy import special

from conformance import Scalar, Size, Suite, Tensor, UserKernel

VECTOR = Tensor("f32", "n")


def own(label, function, **changes):
    usual = {
        "header": "launch_functions.cuh",
        "defines": {"GROUP": 16},
        "sizes": {"n": Size(tile=32)},
        "inputs": {"x": VECTOR},
        "outputs": {"y": VECTOR},
        "reference": lambda x: 2 * x,
    }
    return UserKernel(arch=80, label=label, function=function, **usual | changes)


def layer_norm(x, epsilon):
    mean = x.mean(axis=1)
    return {"mean": mean, "y": (x - mean[:, None]) / np.sqrt(x.var(axis=1, keepdims=True) + epsilon)}


def look_up(weights, scales, rows, k):
    codes = weights.reshape(-1, k, 2).swapaxes(1, 2).reshape(-1, k)
    return (codes * np.repeat(scales, 16, axis=1)[:, :k])[rows]


def curves(x):
    size = abs(x) + 0.0625
    growing = [each(x) for each in (np.exp, np.exp2, np.expm1, np.sinh)]
    of_size = [each(size) for each in (np.log, np.log2, np.log10, np.log1p, np.sqrt)]
    bounded = [each(x) for each in (special.erf, special.erfc, special.ndtr, special.expit)]
    others = [np.cbrt(x), np.arctan(x), np.sin(16 * x), np.cos(16 * x)]
    return np.stack([*growing, *of_size, *others, *bounded, size ** np.float32(0.3)], axis=1)


TOTAL = {"inputs": {"x": Tensor("f16", "n")}, "outputs": {"y": Tensor("f32")}, "reference": lambda x: x.sum()}

right = Suite(
    own(
        "right_layer_norm",
        "my::layer_norm<float>",
        sizes={"rows": Size(), "Columns": Size(tile=32, least=8)},
        inputs={"x": Tensor("f32", "rows, Columns", strides="ld"), "epsilon": Scalar("f32", 2**-4)},
        outputs={"y": Tensor("f32", "rows Columns", strides="ld"), "mean": Tensor("f32", "rows")},
        reference=layer_norm,
    ),
    own(
        "right_in_place",
        "my::axpy",
        inputs={"alpha": Scalar("f32"), "x": VECTOR, "y": VECTOR},
        arguments="n alpha x y",
        reference=lambda alpha, x, y: alpha * x + y,
    ),
    own(
        "right_packed",
        "my::look_up",
        sizes={"m": Size(), "pairs": lambda m: m // 2 + 2, "k": Size(tile=32)},
        inputs={
            "weights": Tensor("s4", "pairs 2*k"),
            "scales": Tensor("f32", "2 * pairs, k / 16"),
            "rows": Tensor(
                "s64", "m", values=lambda random, shape, pairs: random.integers(0, 2 * pairs, shape)
            ),
        },
        outputs={"d": Tensor("f32", "m k")},
        workspaces={"scratch": Tensor("u8", "pairs*k")},
        reference=look_up,
    ),
    own(
        "right_fast_curves",
        "my::curves",
        flags="--use_fast_math",
        outputs={"y": Tensor("f32", "n 18")},
        reference=curves,
    ),
    own("right_in_half", "my::total", compute="f16", **TOTAL),
    own("right_stated_bound", "my::arcs", reference=lambda x: np.arccos(x / 16), bound=lambda y: 1e-6 * y),
)
wrong = Suite(
    own("under_nvrtc", "my::twice", defines=["GROUP=16", "WRONG_UNDER_NVRTC"]),
    own(
        "flushed_by_a_flag",
        "my::through_subnormals",
        flags="-O2 --ftz=true",
        reference=lambda x: x / 4,
        bound=1e-4,
    ),
    own("unstated_half", "my::total", **TOTAL),
    own("unfollowed", "my::arcs", reference=lambda x: np.arccos(x / 16)),
    own("huge_bound", "my::twice", bound=100),
    own("ignored", "my::ignores_one", inputs={"x": VECTOR, "unused": VECTOR}),
    own("nothing", "my::nothing"),
    own("declines", "my::declines"),
    own(
        "unwritten",
        "my::first_of_two",
        outputs={"y": VECTOR, "z": Tensor("s32", "n")},
        reference=lambda x: (2 * x, x),
    ),
    own("too_few", "my::first_of_two"),
    own("swapped", "my::twice", arguments="x n y"),
    own("a_template", "my::layer_norm"),
    own("returns_an_int", "my::counts"),
    own("misspelt", "my::twcie"),
)
