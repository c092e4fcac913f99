"""For test files in the style of CUTLASS's own Python tests. docs/porting.md has the imports to change."""

from conformance.porting import cutlass_cppgen
from conformance.porting.conv2d import add_test, conv2d_few_channel_problemsizes, get_conv_problems
from conformance.porting.gemm import Layout, LayoutCombination, add_test_gemm, device_cc

__all__ = [
    "Layout",
    "LayoutCombination",
    "add_test",
    "add_test_gemm",
    "conv2d_few_channel_problemsizes",
    "cutlass_cppgen",
    "device_cc",
    "get_conv_problems",
]
