"""Drawing values that can show an error, and laying them out in guarded buffers."""
