"""CUTLASS 2.x's `arch::Mma`: one instruction of the tensor cores, alone."""
