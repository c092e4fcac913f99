"""Measures the harness by the planted faults that it catches."""
