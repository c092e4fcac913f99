"""CUTLASS 3.x's dense GEMM, for Hopper and Blackwell."""
