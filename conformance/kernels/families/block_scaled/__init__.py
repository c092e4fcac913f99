"""Blackwell's GEMM with scales that the tensor cores apply: NVFP4 and the MX formats."""
