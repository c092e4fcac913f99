"""The names that CUTLASS's users already have: the profiler's, and those of its C++ and Python tests."""
