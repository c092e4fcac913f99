"""Run with: pytest -p conformance.plugin"""

from conformance import Size, Suite, Tensor, UserKernel

suite = Suite(
    UserKernel(
        arch=90,
        header="scaled_mm.cuh",
        function="my::scaled_mm",
        defines=["NDEBUG"],
        sizes={"m": Size(tile=64), "n": Size(tile=64, multiple=8), "k": Size(tile=128, multiple=16)},
        inputs={
            "a": Tensor("e4m3", "m k"),
            "b": Tensor("e4m3", "n k"),
            "row": Tensor("f32", "m"),
            "column": Tensor("f32", "n"),
            "bias": Tensor("bf16", "n"),
        },
        outputs={"d": Tensor("bf16", "m n")},
        reference=lambda a, b, row, column, bias: (a @ b.T) * row[:, None] * column + bias,
    )
)
