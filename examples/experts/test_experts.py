"""Run with: pytest -p conformance.plugin"""

import numpy as np

from conformance import Size, Suite, Tensor, UserKernel


def routed(random, tokens, experts):
    """A few experts get most tokens, and many get none."""
    return random.multinomial(tokens, random.dirichlet(np.full(experts, 0.2)))


def layer(x, weights, counts, gates):
    by_expert = np.split(x, np.cumsum(counts)[:-1])
    sums = [tokens @ matrix.T for tokens, matrix in zip(by_expert, weights, strict=True)]
    return np.concatenate(sums) * gates[:, None]


suite = Suite(
    UserKernel(
        arch=80,
        header="experts.cuh",
        function="my::experts",
        sizes={
            "tokens": Size(tile=32),
            "experts": Size(tile=32, most=64),
            "n": Size(tile=64, multiple=8),
            "k": Size(tile=32, multiple=8),
        },
        inputs={
            "x": Tensor("f16", "tokens k"),
            "weights": Tensor("f16", "experts n k"),
            "counts": Tensor("s32", "experts", values=routed),
            "gates": Tensor("f32", "tokens"),
        },
        outputs={"y": Tensor("f16", "tokens n")},
        reference=layer,
    )
)
