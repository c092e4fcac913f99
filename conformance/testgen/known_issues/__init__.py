"""Confirmed faults of CUTLASS, and the files that list them."""
