"""Decodes an entry, and runs the threads of a launch through it."""
