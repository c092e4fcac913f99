"""What instructions act on: the registers and the memories of one launch."""
