"""Run with: pytest -p conformance.plugin --problems=shapes.csv"""

import numpy as np

from conformance import Suite, UserCollectiveGemm, UserGemm


def relu6(product, c, alpha, beta):
    return np.clip(alpha * product + beta * c, 0, 6)


ampere = Suite(
    UserGemm(arch=80, header="my_gemm.cuh", type="my::Linear"),
    UserGemm(arch=80, header="my_gemm.cuh", type="my::Clamped", reference=relu6),
)
hopper = Suite(
    UserCollectiveGemm(arch=90, header="my_hopper_gemm.cuh", type="my::hopper::Clamped", reference=relu6)
)
