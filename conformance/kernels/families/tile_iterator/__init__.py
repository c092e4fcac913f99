"""A walk over a matrix by CUTLASS's predicated tile iterator."""
