"""Measures the harness beside CUTLASS's own. docs/figures.md has the method and the results."""
