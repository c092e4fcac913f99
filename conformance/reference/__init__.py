"""What is right. Nothing here knows how a kernel is described or built.

It computes on the host with NumPy, and takes the narrow types from ml_dtypes. The one exception is
`families/gemm.py`, which can hand a very large product to CuPy on the GPU and then checks it on the host.

A result is a `Sum` with an epilogue applied to it. Together they give an `Expectation`, and
`comparison.judge` holds a kernel's outputs to that.
"""
