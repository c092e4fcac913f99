"""`conformance hunt`: random kernels on random problems, for as long as there is time."""
