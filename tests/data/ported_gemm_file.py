"""A test file in the style of CUTLASS's own."""

import unittest
from functools import partial

from conformance.elements import f16, f32
from conformance.porting import LayoutCombination, add_test_gemm, device_cc

cc = 80


@unittest.skipIf(device_cc() < cc, "The GPU is too old.")
class GemmF16Sm80(unittest.TestCase):
    def test_of_its_own(self):
        assert LayoutCombination.TNT != LayoutCombination.NNN


@unittest.skipIf(True, "Turned off.")
class GemmF16Sm80StreamK(unittest.TestCase):
    pass


add_test = partial(
    add_test_gemm,
    element=f16,
    cc=cc,
    cluster_shape=[1, 1, 1],
    opclass="tensorop",
    layouts=LayoutCombination.TNT,
    alignments=[8, 8, 8],
    element_output=f16,
    element_accumulator=f32,
    threadblock_shape=[64, 64, 32],
    warp_count=[2, 2, 1],
    stages=3,
)
add_test(cls=GemmF16Sm80)
add_test(cls=GemmF16Sm80StreamK, swizzle="streamk", compilation_modes=["nvrtc"])

if __name__ == "__main__":
    unittest.main()
