"""Uses what CUTLASS's own test files use, with only the imports changed."""

import logging
import unittest
from functools import partial

from conformance.porting import (
    LayoutCombination,
    add_test,
    add_test_gemm,
    cutlass_cppgen,
    device_cc,
    get_conv_problems,
)

cutlass_cppgen.set_log_level(logging.ERROR)
bf16, f32 = cutlass_cppgen.DataType.bf16, cutlass_cppgen.DataType.f32


@unittest.skipIf(device_cc() < 50, "The GPU is too old.")
@unittest.skipIf(cutlass_cppgen.utils.datatypes.torch_type(bf16) is None, "The reference lacks the type.")
class Products(unittest.TestCase):
    pass


add_product = partial(
    add_test_gemm,
    cls=Products,
    element=bf16,
    element_accumulator=f32,
    opclass=cutlass_cppgen.OpcodeClass.TensorOp,
    layouts=LayoutCombination.NTT,
    alignments=[8, 8, 8],
    threadblock_shape=[128, 64, 64],
    compilation_modes=["nvrtc"],
)
add_product(cc=80, stages=4, swizzle=cutlass_cppgen.swizzle.ThreadblockSwizzleStreamK)
add_product(
    cluster_shape=[1, 2, 1],
    kernel_schedule=cutlass_cppgen.KernelScheduleType.TmaWarpSpecializedCooperative,
    epilogue_schedule=cutlass_cppgen.EpilogueScheduleType.TmaWarpSpecializedCooperative,
)


class Convolutions(unittest.TestCase):
    pass


problems = get_conv_problems()
add_test(
    Convolutions, 80, "wgrad", problems, bf16, f32, f32, "tensor_op", [64, 64, 32], [2, 2, 1], [16, 8, 16], 4
)
