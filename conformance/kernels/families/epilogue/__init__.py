"""A 2.x threadblock epilogue, with no mainloop before it."""
