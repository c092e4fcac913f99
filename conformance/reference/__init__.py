"""What is right, in NumPy alone. Nothing here knows how a kernel is described or built.

A result is a `Sum` with an epilogue applied to it. Together they give an `Expectation`, and
`comparison.judge` holds a kernel's outputs to that.
"""
