"""The GEMMs of CUTLASS 2.x that came before `GemmUniversal`: `device::Gemm` and its three relatives."""
