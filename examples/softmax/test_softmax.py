"""Run with: pytest -p conformance.plugin"""

import numpy as np

from conformance import Size, Suite, Tensor, UserKernel


def softmax(x, scales):
    logits = x * scales[:, None]
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


suite = Suite(
    UserKernel(
        arch=80,
        header="softmax.cuh",
        function="my::softmax",
        sizes={"rows": Size(), "columns": Size(tile=128)},
        inputs={"x": Tensor("f16", "rows columns", strides="ldx"), "scales": Tensor("f32", "rows")},
        outputs={"y": Tensor("f16", "rows columns")},
        reference=softmax,
    )
)
