"""Measures the harness beside CUTLASS's own. docs/speed.md has the method and the results."""
