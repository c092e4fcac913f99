"""The problems, operands and trials that all families of GEMMs share."""
