"""Hopper's GEMM whose narrow weights are converted, and perhaps scaled, on their way to the tensor cores."""
