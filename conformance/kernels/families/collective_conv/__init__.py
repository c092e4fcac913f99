"""Hopper's convolutions of the 3.x API, whose pixels TMA gathers in its im2col mode."""
