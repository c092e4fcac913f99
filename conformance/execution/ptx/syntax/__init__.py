"""Turns the text of PTX into typed instructions. It knows the syntax, and what no instruction does."""
