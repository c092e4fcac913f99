"""The FP8 GEMM with f32 scales for blocks of A and B."""
