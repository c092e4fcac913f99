"""The kernel that sums the slices of a parallel split-K."""
