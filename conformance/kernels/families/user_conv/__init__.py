"""Convolutions that users wrote, given as a header and a type in it."""
