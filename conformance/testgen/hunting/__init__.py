"""What the families' `hunting.py` files share: how kernels and problems are drawn at random."""
