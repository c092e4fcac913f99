"""The 2.x GEMM that reads lines of A and B, and writes lines of D, through arrays of indices."""
