"""CUTLASS 2.x's implicit-GEMM convolutions, in 2-D and 3-D."""
