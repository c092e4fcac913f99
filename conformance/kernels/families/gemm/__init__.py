"""CUTLASS 2.x's `GemmUniversal`, and the mainloop and epilogue that other 2.x families share with it."""
