"""`conformance bisect`: the commit of CUTLASS at which a case began to fail."""
