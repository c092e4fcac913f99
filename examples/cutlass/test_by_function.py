"""CUTLASS's own examples, tested unedited through a launch function. Run with: pytest -p conformance.plugin

Most have such a function already. For the others, a file beside this one includes the example and adds one.
"""

from importlib.resources import files

import numpy as np

from conformance import Scalar, Size, Suite, Tensor, UserKernel

EXAMPLES = files("cutlass_library") / "source" / "examples"


def blas(number, arch, function, element, tile, reference, arguments, batch="", **more):
    """The matrices are column-major, so each is described and computed as its transpose."""
    tensors = {"a": "k m", "b": "n k", "c": "n m"} | more.pop("axes", {})
    matrices = {
        name: Tensor(element, f"{batch} {axes}", strides=f"stride_{name} " * bool(batch) + f"ld{name}")
        for name, axes in tensors.items()
        if name in arguments.split()
    }
    (header,) = EXAMPLES.glob(f"{number}_*/*.cu")
    inputs = {name: Scalar(element) for name in ("alpha", "beta") if name in arguments.split()} | matrices
    return UserKernel(
        arch=arch,
        header=header,
        function=function,
        label=f"example_{number}",
        sizes={name: Size(tile=size) for name, size in tile.items()},
        inputs={name: each for name, each in inputs.items() if name != "c" or "beta" in inputs},
        outputs={"c": matrices["c"]},
        arguments=arguments,
        reference=reference,
        **more,
    )


def gemm(alpha, a, b, beta, c):
    return alpha * (b @ a) + beta * c


def lower_half_of_a_square(alpha, a, beta, c):
    return np.where(np.triu(np.ones(c.shape, bool)), alpha * (a.T @ a) + beta * c, c)


def grouped_convolution(x, w):
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(0, 1))
    return np.einsum("pqgcrs,gkrsc->pqgk", windows, w)


def softmax_of_the_largest_two(a, b, alpha):
    logits = alpha * (a @ b.T)
    best = np.sort(logits)[:, -2:]
    weights = np.exp(logits - best[:, 1:]) / np.exp(best - best[:, 1:]).sum(axis=1, keepdims=True)
    return np.where(logits >= best[:, :1], weights, 0)


SIMT, GEMM = {"m": 128, "n": 128, "k": 8}, "m n k alpha a lda b ldb beta c ldc"
BATCHED = "m n k alpha a lda stride_a b ldb stride_b c ldc stride_c beta batch"

suite = Suite(
    blas("00", 70, "CutlassSgemmNN", "f32", SIMT, gemm, GEMM),
    blas("01", 70, "cutlass_hgemm_nn", "f16", SIMT, gemm, GEMM, compute="f16"),
    blas("05", 70, "cutlass_strided_batched_sgemm", "f32", SIMT | {"batch": 1}, gemm, BATCHED, batch="batch"),
    blas(
        "31", 80, "CutlassSsyrkNN", "f64", {"n": 32, "k": 16}, lower_half_of_a_square,
        "n k alpha a lda beta c ldc", axes={"a": "k n", "c": "n n"},
    ),
    blas(
        "32", 80, "CutlassStrmmNN", "f64", {"m": 64, "n": 64}, lambda alpha, a, b: alpha * (b @ np.triu(a)),
        "m n alpha a lda b ldb c ldc", axes={"a": "m m", "b": "n m"},
    ),
    UserKernel(
        arch=80,
        header="grouped_convolution.cu",
        include=[EXAMPLES],
        function="in_groups",
        label="example_42",
        sizes={
            "height": Size(tile=4),
            "width": Size(tile=8),
            "groups": Size(least=2),
            "channels": Size(tile=64, multiple=8),
            "filters": Size(tile=64, multiple=64),
        },
        inputs={
            "x": Tensor("f16", "height+2 width+2 groups channels"),
            "w": Tensor("f16", "groups filters 3 3 channels"),
        },
        outputs={"y": Tensor("f32", "height width groups filters")},
        reference=grouped_convolution,
    ),
    UserKernel(
        arch=90,
        header="top_k.cu",
        include=[EXAMPLES],
        defines=["NDEBUG"],
        function="top_k",
        label="example_61",
        sizes={"m": Size(tile=64), "n": Size(tile=64, multiple=8, most=64), "k": Size(tile=128, multiple=8)},
        inputs={"a": Tensor("f16", "m k"), "b": Tensor("f16", "n k"), "alpha": Scalar("f32")},
        outputs={"d": Tensor("f16", "m n")},
        reference=softmax_of_the_largest_two,
    ),
)  # fmt: skip
