"""CUTLASS's own examples, tested unedited by naming a type in each. Run with: pytest -p conformance.plugin"""

from importlib.resources import files

from conformance import Suite, UserConv2d, UserGemm

EXAMPLES = files("cutlass_library") / "source" / "examples"


def example(arch, number, file, type="Gemm", kind=UserGemm, **more):
    (header,) = EXAMPLES.glob(f"{number[:2]}_*/{file}.cu")
    return kind(arch=arch, header=header, type=type, label=f"example_{number}", **more)


def convolution(arch, number, file, type="ImplicitGemm"):
    return example(arch, number, file, type, UserConv2d)


volta_and_turing = Suite(
    example(70, "06", "*"),
    example(70, "07", "*"),
    example(75, "08", "*"),
    convolution(75, "09", "*"),
    example(75, "12", "*"),
)
ampere = Suite(
    example(80, "14", "*"),
    convolution(80, "16", "*"),
    convolution(80, "17", "*"),
    example(80, "27", "*", "Gemm_3xTF32"),
    convolution(80, "28", "*", "ImplicitGemm_3xTF32"),
    example(80, "29", "*", "Gemm_3xTF32"),
    convolution(80, "30", "*"),
    convolution(80, "34", "*"),
    example(80, "36", "*"),
    example(80, "47", "*streamk", "DeviceGemmStreamK"),
)
hopper = Suite(
    example(90, "48", "*"),
    example(90, "49", "*", "ExampleRunner<cutlass::gemm::KernelTmaWarpSpecializedPingpong>::Gemm"),
    example(90, "54", "*"),
    example(90, "55", "*mixed_dtype_gemm", "GemmScaleWithZeroPoint"),
    example(90, "56", "*"),
    example(90, "57", "*"),
    example(90, "62", "*"),
    example(90, "63", "*"),
    example(90, "67", "*with_groupwise_scaling"),
    example(90, "67b", "*with_blockwise_scaling"),
    example(90, "68", "*scaling"),
)
blackwell = Suite(
    example(100, "70", "*fp16_gemm"),
    example(100, "70b", "*fp8_gemm"),
    example(100, "71", "*", "ExampleRunner<>::Gemm"),
    example(100, "72a", "72a*"),
    example(100, "72b", "72b*"),
    example(100, "73", "*"),
    example(100, "74", "*"),
    example(100, "75", "*gemm"),
    example(100, "72c", "72c*"),
    example(120, "79a", "79a*"),
    example(120, "79b", "79b*"),
    example(120, "79c", "79c*"),
    example(100, "81", "*well_gemm_groupwise"),
    example(100, "81b", "*grouped_gemm_blockwise"),
    example(120, "87a", "87a*"),
    example(100, "75b", "*block_scaled", "Gemm1SM"),
    # A group with a K of 0 hangs it: see the findings in the docs.
    example(120, "87c", "87c*", without=["k_zero"]),
)
