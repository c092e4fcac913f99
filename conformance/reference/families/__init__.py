"""What each family computes. A family that computes the same as another uses that one's module."""
