"""GEMMs whose epilogue does more than combine the product with C."""
